import type {
  ClientRequest,
  IncomingMessage,
  OutgoingHttpHeaders,
  RequestOptions,
} from "node:http";
import { Readable } from "node:stream";
import type { ReadableStream as NodeReadableStream } from "node:stream/web";
import type { Clock } from "../ports/clock.js";
import { parseAddress } from "../ports/pod-network.js";

const REPEATABLE = new Set(["GET", "HEAD", "OPTIONS"]);

/** The request did not reach the function, so it can be sent again. */
export class DialError extends Error {
  /** The connection was an idle one that the other side had closed; the address may be fine. */
  constructor(
    message: string,
    readonly wasStale = false,
  ) {
    super(message);
  }
}

export interface Exchange {
  /** `http.request`, with an agent. */
  open: (options: RequestOptions) => ClientRequest;
  clock: Clock;
  address: string;
  dialTimeoutMs: number;
  /** For `renewingAgent`. */
  round: number | undefined;
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body: Uint8Array | ReadableStream | undefined;
  /** Ends the exchange, also after the response has begun. */
  signal: AbortSignal;
}

/** Sends one request. The body is not touched until a connection stands. */
export function exchange({
  open,
  clock,
  address,
  dialTimeoutMs,
  body,
  signal,
  ...head
}: Exchange): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const request = open({ ...parseAddress(address), ...head, signal }).once("response", resolve);
    let isConnected = false;
    const send = (): void => {
      isConnected = true;
      if (!(body instanceof ReadableStream)) return void request.end(body);
      const source = Readable.fromWeb(body as NodeReadableStream);
      source.once("error", (error) => request.destroy(error));
      request.once("close", () => source.destroy());
      request.flushHeaders();
      source.pipe(request);
    };
    request.once("socket", (socket) => {
      if (!socket.connecting) return send();
      const timer = clock.setTimer(
        () => request.destroy(new Error(`no answer within ${dialTimeoutMs} ms`)),
        dialTimeoutMs,
      );
      socket.once("connect", () => (timer.cancel(), send()));
      request.once("close", () => timer.cancel());
    });
    request.on("error", (error: NodeJS.ErrnoException) => {
      const wasStale =
        request.reusedSocket && error.code === "ECONNRESET" && REPEATABLE.has(head.method) && !body;
      if (signal.aborted) reject(signal.reason);
      else reject(isConnected && !wasStale ? error : new DialError(error.message, wasStale));
    });
    request.once("upgrade", (_response, socket) => {
      socket.destroy();
      reject(new Error("the function switched protocols; use acquire for that"));
    });
  });
}
