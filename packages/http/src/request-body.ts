import type { IncomingMessage } from "node:http";

export const NO_BODY = Buffer.alloc(0);

/** Why there is no body to hand over. */
export type BodyFailure = "too_large" | "cut_off";

/**
 * Calls back once. What exceeds the limit is read and dropped, so that the client gets to see the
 * refusal. It takes a callback since a promise is a measurable share of a warm request.
 */
export function readBody(
  request: IncomingMessage,
  limitBytes: number,
  done: (body: Buffer | BodyFailure) => void,
): void {
  if (Number(request.headers["content-length"]) > limitBytes) return done("too_large");
  const chunks: Buffer[] = [];
  let bytes = 0;
  let settled = false;
  const settle = (body: Buffer | BodyFailure): void => {
    if (settled) return;
    settled = true;
    done(body);
  };
  request.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= limitBytes) chunks.push(chunk);
    else settle("too_large");
  });
  request.on("end", () => settle(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)));
  request.on("error", () => settle("cut_off"));
}
