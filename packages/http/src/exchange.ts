import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { CheckOutOptions, ExecutorError } from "@fnexec/core";
import { errorHeadersOf, errorLineOf, statusOf } from "./error-status.js";
import { REQUEST_ID_HEADER } from "./wire-names.js";

const TEXT = "text/plain; charset=utf-8";
const JSON_TYPE = "application/json";
const USABLE_REQUEST_ID = /^[!-~]{1,192}$/;
/** Recorded when the client left before it was answered. It is never sent. */
export const CLIENT_LEFT = 499;

export function requestIdOf(request: IncomingMessage): string {
  const given = request.headers[REQUEST_ID_HEADER];
  return typeof given === "string" && USABLE_REQUEST_ID.test(given) ? given : randomUUID();
}

/**
 * One request and its response. It doubles as the options of `checkOut`, which reads `signal` only
 * when it has to wait: a warm request never pays for an `AbortController`.
 */
export class Exchange implements CheckOutOptions {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly requestId: string;
  fresh = false;
  /** What the client was told, if it was a failure. */
  error: ExecutorError | undefined;
  #departure: AbortController | undefined;

  constructor(request: IncomingMessage, response: ServerResponse) {
    this.request = request;
    this.response = response;
    this.requestId = requestIdOf(request);
  }

  get clientLeft(): boolean {
    const { socket } = this.request;
    return socket.destroyed || socket.writableEnded;
  }

  /** Aborts when the client leaves before the response is complete. */
  get signal(): AbortSignal {
    if (!this.#departure) {
      const departure = (this.#departure = new AbortController());
      const abort = (): void => {
        if (!this.response.writableFinished) departure.abort(new Error("the client left"));
      };
      if (this.clientLeft) abort();
      else this.response.once("close", abort);
    }
    return this.#departure.signal;
  }

  get status(): number {
    return this.response.headersSent ? this.response.statusCode : CLIENT_LEFT;
  }

  /** `extraHeaders` is a flat list of names and values. */
  reply(status: number, body = "", extraHeaders?: string[], type = TEXT): void {
    // prettier-ignore
    const headers = [
      "Content-Length", String(Buffer.byteLength(body)),
      "X-Content-Type-Options", "nosniff",
      "Vary", "Origin",
      "X-Fission-Request-ID", this.requestId,
    ];
    if (body) headers.push("Content-Type", type);
    if (extraHeaders) headers.push(...extraHeaders);
    this.response.writeHead(status, headers).end(body);
  }

  replyJson(value: unknown): void {
    this.reply(200, JSON.stringify(value), undefined, JSON_TYPE);
  }

  /** Answers with a line of text, or with the error's JSON to a client that accepts only that. */
  fail(error: ExecutorError): void {
    if (this.clientLeft) return;
    this.error = error;
    if (this.response.headersSent) return void this.response.destroy();
    const asJson = this.request.headers.accept === JSON_TYPE;
    const body = asJson ? JSON.stringify(error) : errorLineOf(error);
    this.reply(statusOf(error), body, errorHeadersOf(error), asJson ? JSON_TYPE : TEXT);
  }
}
