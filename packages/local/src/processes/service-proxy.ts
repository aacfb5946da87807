import { once } from "node:events";
import { connect, createServer } from "node:net";
import type { Server, Socket } from "node:net";
import { LOOPBACK } from "./port-reservation.js";
import type { PortReservation } from "./port-reservation.js";

/** One port of a Service: passes each connection to the next backend. With none, it refuses. */
export class ServiceProxy {
  readonly #reservation: PortReservation;
  readonly #sockets = new Set<Socket>();
  #backends: readonly number[] = [];
  #server: Server | undefined;
  #turn = 0;

  constructor(reservation: PortReservation) {
    this.#reservation = reservation;
  }

  get port(): number {
    return this.#reservation.port;
  }

  /** Takes loopback ports. Open connections stay with their backend. */
  async setBackends(backends: readonly number[]): Promise<void> {
    this.#backends = backends;
    if (backends.length === 0) this.#stopListening();
    else if (!this.#server) {
      const server = createServer({ allowHalfOpen: true, noDelay: true }, (it) => this.#join(it));
      await once(server.listen({ host: LOOPBACK, port: this.port, exclusive: true }), "listening");
      // A failed accept, for want of descriptors, loses only that connection.
      this.#server = server.on("error", () => {});
    }
  }

  /** Open connections end with their pods. */
  close(): void {
    this.#stopListening();
    this.#reservation.release();
    for (const socket of this.#sockets) socket.unref();
  }

  #stopListening(): void {
    this.#server?.close();
    this.#server = undefined;
  }

  #join(client: Socket): void {
    const port = this.#backends[this.#turn++ % this.#backends.length]!;
    const backend = connect({ host: LOOPBACK, port, allowHalfOpen: true, noDelay: true });
    for (const [from, to] of [
      [client, backend],
      [backend, client],
    ] as const) {
      this.#sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => this.#sockets.delete(from));
      from.pipe(to);
    }
  }
}
