import { abortable } from "@fnexec/core";
import { StreamFailure } from "./http2-connection.js";
import type { Http2Connection } from "./http2-connection.js";
import type { Incoming, Outgoing } from "./messages.js";

/** A server that refuses every stream must not be asked without end. */
const MAX_ATTEMPTS = 5;

/** Resolves to nothing if the server, or a proxy before it, speaks only HTTP/1.1. */
export type OpenHttp2 = (signal: AbortSignal) => Promise<Http2Connection | undefined>;

/** Puts requests on as few HTTP/2 connections as the server's limit on streams allows. */
export class Http2Pool {
  readonly #open: OpenHttp2;
  /** Oldest first, so that later ones fall idle when there is less to carry. */
  readonly #connections = new Set<Http2Connection>();
  /** One connection is opened at a time, since it may have room for all that wait. */
  #opening: { done: Promise<void>; signal: AbortSignal } | undefined;
  #isDeclined = false;

  constructor(open: OpenHttp2) {
    this.#open = open;
  }

  /** Resolves to nothing, without having sent anything, if the server has declined HTTP/2. */
  async send(request: Outgoing, signal: AbortSignal): Promise<Incoming | undefined> {
    for (let attempts = 0; ;) {
      signal.throwIfAborted();
      const connection = this.#withRoom();
      if (!connection && this.#isDeclined) return undefined;
      if (!connection) {
        await this.#grow(signal);
        continue;
      }
      try {
        return await connection.send(request, signal);
      } catch (error) {
        if (!(error instanceof StreamFailure)) throw error;
        const isSafe = error.kind === "refused" || (error.kind === "raced" && request.idempotent);
        if (!isSafe || ++attempts === MAX_ATTEMPTS) throw error.cause;
      }
    }
  }

  closeIdle(): void {
    for (const connection of this.#connections) connection.closeIfIdle();
  }

  /** Closes each connection when its streams have finished. */
  retire(): void {
    for (const connection of this.#connections) connection.retire();
  }

  #withRoom(): Http2Connection | undefined {
    for (const connection of this.#connections) {
      if (!connection.isOpen) this.#connections.delete(connection);
      else if (connection.hasRoom) return connection;
    }
    return undefined;
  }

  /** Waits for one attempt to connect. If the request that began it gives up, the others go on. */
  async #grow(signal: AbortSignal): Promise<void> {
    const opening = (this.#opening ??= { done: this.#add(signal), signal });
    await abortable(opening.done, signal).catch((error: unknown) => {
      if (!opening.signal.aborted) throw error;
    });
  }

  async #add(signal: AbortSignal): Promise<void> {
    try {
      const connection = await this.#open(signal);
      if (!connection) this.#isDeclined = true;
      else if (connection.isOpen) this.#connections.add(connection);
      else throw new Error("it closed the connection before any request");
    } finally {
      this.#opening = undefined;
    }
  }
}
