import type { Clock } from "../ports/clock.js";
import type { OpenRequest, Reuse } from "./dial.js";
import { PodConnection } from "./pod-connection.js";

const SWEEP_MS = 250;

/**
 * Keeps connections to pods for reuse. A request that meets the server's closing of an idle
 * connection is lost, so the pool drops each connection well before its server would. Node's
 * `Agent` cannot promise that: it relies on timers, which fire late in a busy process.
 */
export class ConnectionPool {
  readonly #clock: Clock;
  readonly #connections = new Set<PodConnection>();
  /** By address. The connection that was used last comes last. */
  readonly #idle = new Map<string, PodConnection[]>();
  /**
   * Closes the idle connections that have gone stale, and runs while there are idle ones. It is
   * not a timer of the clock, because it must not keep the process alive.
   */
  #sweeper: NodeJS.Timeout | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The request must say `Connection: keep-alive`, or its server may close the connection. */
  readonly open: OpenRequest = (address, head, reuse) =>
    (this.#takeIdle(address, reuse) ?? this.#add(address)).request(head);

  /** Ends every connection, also those of running requests. */
  close(): void {
    for (const { socket } of this.#connections) {
      socket.destroy(new Error("it was closed on our side"));
    }
    this.#sweep();
  }

  #takeIdle(address: string, reuse: Reuse): PodConnection | undefined {
    const idle = reuse === "never" ? undefined : this.#idle.get(address);
    const now = this.#clock.now();
    for (let connection = idle?.pop(); connection; connection = idle!.pop()) {
      if (connection.isReusable(reuse, now)) return connection;
      connection.socket.destroy();
    }
    return undefined;
  }

  #add(address: string): PodConnection {
    const connection = new PodConnection(address, this.#clock.now());
    this.#connections.add(connection);
    connection.socket
      .on("free", () => this.#keep(address, connection))
      .on("close", () => this.#connections.delete(connection));
    return connection;
  }

  #keep(address: string, connection: PodConnection): void {
    if (!connection.becomeIdle(this.#clock.now())) return void connection.socket.destroy();
    const idle = this.#idle.get(address);
    if (idle) idle.push(connection);
    else this.#idle.set(address, [connection]);
    this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
  }

  #sweep(): void {
    const now = this.#clock.now();
    for (const [address, idle] of this.#idle) {
      for (const connection of idle) {
        if (!connection.isReusable("always", now)) connection.socket.destroy();
      }
      const kept = idle.filter(({ socket }) => !socket.destroyed);
      if (kept.length > 0) this.#idle.set(address, kept);
      else this.#idle.delete(address);
    }
    if (this.#idle.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }
}
