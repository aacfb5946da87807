import { request } from "node:http";
import { text } from "node:stream/consumers";

/** One POST on a connection of its own. Rejects only if no answer came. */
export function post(
  url: string,
  body: string,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<{ status: number; text: string }> {
  return new Promise((resolve, reject) => {
    request(url, { method: "POST", headers, signal, agent: false }, (response) => {
      text(response).then((text) => resolve({ status: response.statusCode ?? 0, text }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}

/** Whether nothing listens yet, so the request certainly had no effect. */
export function isDialRefused(error: unknown): boolean {
  return (error as NodeJS.ErrnoException | undefined)?.code === "ECONNREFUSED";
}
