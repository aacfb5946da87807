// What a call is made of. Its callers differ only in where the request comes from, and in the
// `Receiver` to which the response goes.
import type { IncomingMessage, InformationEvent } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import type { Lease } from "../contracts/executor.js";
import type { Clock } from "../ports/clock.js";
import type { OpenRequest } from "./dial.js";
import type { RawHeaders } from "./headers.js";

/** A lease, and how to treat its address. */
export interface ProxyTarget {
  lease: Lease;
  /** The function, as errors name it. */
  object: string;
  /** For how long failed dials are repeated. */
  dialForMs: number;
}

export interface CallPorts {
  /** Waits for a slot. It is called again after each failed dial. */
  lease: () => Promise<ProxyTarget>;
  open: OpenRequest;
  clock: Clock;
}

/** A body that is not touched until a connection stands, so that it can still go to another pod. */
export interface StreamedBody {
  /** Undefined: the body is sent in chunks, and `headers` must have its `Transfer-Encoding`. */
  length: number | undefined;
  /** Gives the whole body if all of it has arrived. Then `open` is not called. */
  takeWhole?(): Uint8Array | undefined;
  /** Called once at most. */
  open(): Readable;
  /** Called when the pod takes no more of a stream that has not ended. */
  discard(stream: Readable): void;
  /** Called when the stream has ended. */
  trailers?(): RawHeaders;
}

export interface OutgoingRequest {
  method: string;
  /** With its query. */
  path: string;
  /** Without `Connection` and `Content-Length`. */
  headers: RawHeaders;
  body: Uint8Array | StreamedBody | undefined;
}

/**
 * Takes a call's response. A call ends with one of `onEnd`, `onError` and `onUpgrade`, or silently
 * when it is abandoned.
 */
export interface Receiver {
  /** A 1xx response, before the final one. */
  onInformation?(information: InformationEvent): void;
  /** The final status and headers. If this throws, the call fails. */
  onResponse(response: IncomingMessage): void;
  /** Returning false pauses the body until the call is told to `resume`. */
  onData(chunk: Buffer): boolean;
  onEnd(trailers: RawHeaders): void;
  onError(error: unknown): void;
  /**
   * With this method, the request asks to switch protocols. If the pod agrees, the receiver owns
   * the socket, and must release the lease. The call still closes the socket at `maxDurationMs`.
   */
  onUpgrade?(response: IncomingMessage, socket: Socket, lease: Lease): void;
}
