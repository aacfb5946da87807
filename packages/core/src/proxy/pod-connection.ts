import { request } from "node:http";
import type { Agent, ClientRequest, IncomingMessage } from "node:http";
import { parseAddress } from "../ports/pod-network.js";
import type { Endpoint } from "../ports/pod-network.js";
import { BRIEF_REUSE_MS } from "./dial.js";
import type { RequestHead, Reuse } from "./dial.js";
import { headerValue } from "./headers.js";
import { PodSocket } from "./pod-socket.js";
import { MAX_RESPONSE_HEADER_BYTES } from "./request-head.js";

/** For a server that does not say how long it keeps an idle connection. Some keep it for 1 s. */
const DEFAULT_IDLE_MS = 250;
const LONGEST_IDLE_MS = 4000;
/** Without probes, a stream from a pod whose node has vanished would stay open for good. */
const KEEP_ALIVE_PROBE_MS = 30_000;

/**
 * One connection to a pod, which carries one request at a time. It acts as the agent of its
 * requests, since that is the cheapest way to hand Node a socket. The socket emits `free` when a
 * request is over and another could follow.
 */
export class PodConnection {
  readonly socket = new PodSocket();
  /** Node reads this of an agent. Without it, Node closes the socket after the response. */
  readonly keepAlive = true;
  readonly #endpoint: Endpoint;
  readonly #openedAt: number;
  #maxIdleMs = DEFAULT_IDLE_MS;
  /** Undefined until the first request is over. */
  #idleSince: number | undefined;
  #bytesReadWhenIdle = 0;

  /** The first request makes the connection. */
  constructor(address: string, now: number) {
    this.#endpoint = parseAddress(address);
    this.#openedAt = now;
    // A request reports its own connection's errors, and those of an idle one concern nobody.
    this.socket.on("error", () => {});
  }

  /** If the request is invalid, this closes the connection and throws. */
  request({ method, path, headers }: RequestHead): ClientRequest {
    const { host, port } = this.#endpoint;
    const agent = this as unknown as Agent;
    const maxHeaderSize = MAX_RESPONSE_HEADER_BYTES;
    try {
      return request({ host, port, method, path, headers, maxHeaderSize, agent });
    } catch (error) {
      this.socket.destroy();
      throw error;
    }
  }

  /** Node calls this method of an agent once it has found the request valid. */
  addRequest(outgoing: ClientRequest): void {
    if (this.#idleSince === undefined) {
      this.socket.connect(this.#endpoint).setNoDelay().setKeepAlive(true, KEEP_ALIVE_PROBE_MS);
      outgoing.once("response", (response) => (this.#maxIdleMs = maxIdleMsOf(response)));
    } else {
      outgoing.reusedSocket = true;
      this.socket.ref();
    }
    outgoing.onSocket(this.socket);
  }

  /** Returns whether the connection is worth keeping. While idle, it lets the process exit. */
  becomeIdle(now: number): boolean {
    const { socket } = this;
    if (socket.connecting || socket.hasLostWrites) return false;
    this.#idleSince = now;
    this.#bytesReadWhenIdle = socket.bytesRead;
    socket.unref();
    return socket.writable && this.#maxIdleMs > 0;
  }

  /** Whether this idle connection may carry a request now. */
  isReusable(reuse: Reuse, now: number): boolean {
    // A server that speaks unasked is about to close, or is out of step with its requests.
    if (!this.socket.writable || this.socket.bytesRead !== this.#bytesReadWhenIdle) return false;
    const isYoungEnough = reuse === "always" || now - this.#openedAt < BRIEF_REUSE_MS;
    return isYoungEnough && now - this.#idleSince! < this.#maxIdleMs;
  }
}

/** Half of the time that the server announces in `Keep-Alive`. */
function maxIdleMsOf({ rawHeaders }: IncomingMessage): number {
  const seconds = /\btimeout=(\d{1,9})/i.exec(headerValue(rawHeaders, "keep-alive") ?? "")?.[1];
  return seconds ? Math.min(LONGEST_IDLE_MS, Number(seconds) * 500) : DEFAULT_IDLE_MS;
}
