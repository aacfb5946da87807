import { request } from "node:http";
import { messageOf, parseAddress } from "@fnexec/core";
import type { Clock } from "@fnexec/core";

const LONGEST_REPLY = 2048;

export interface Post {
  clock: Clock;
  address: string;
  path: string;
  headers: Record<string, string>;
  body: string;
  dialTimeoutMs: number;
  signal: AbortSignal;
}

/** Status 0 means that no connection was made, so nothing was sent. */
export interface Reply {
  status: number;
  text: string;
}

/** One call on a connection of its own: a pod is loaded once. */
export function post({
  clock,
  address,
  path,
  headers,
  body,
  dialTimeoutMs,
  signal,
}: Post): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const options = {
      ...parseAddress(address),
      method: "POST",
      path,
      headers,
      signal,
      agent: false,
    };
    const call = request(options, (response) => {
      let text = "";
      response.setEncoding("utf8");
      response.on("data", (chunk: string) => (text = (text + chunk).slice(0, LONGEST_REPLY)));
      response.on("end", () => resolve({ status: response.statusCode ?? 500, text: text.trim() }));
      response.on("error", reject);
    });
    let isConnected = false;
    const timer = clock.setTimer(
      () => call.destroy(new Error(`no answer from ${address}`)),
      dialTimeoutMs,
    );
    call.on("socket", (socket) =>
      socket.once("connect", () => ((isConnected = true), timer.cancel())),
    );
    call.on("close", () => timer.cancel());
    call.on("error", (error) => {
      if (signal.aborted) reject(signal.reason);
      else if (isConnected) reject(error);
      else resolve({ status: 0, text: messageOf(error) });
    });
    call.end(body);
  });
}
