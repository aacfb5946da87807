import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

// Below the ranges from which Linux and macOS pick the ports of outgoing connections.
const FIRST_PORT = 20_000;
const LAST_PORT = 32_000;
const ATTEMPTS = 200;

export interface PortReservation {
  readonly port: number;
  release(): void;
}

/**
 * Finds a free TCP port for something that will listen later, or again. Holding the UDP port of the
 * same number keeps every other local cluster on this machine from choosing it meanwhile.
 */
export async function reservePort(): Promise<PortReservation> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    const lock = createSocket("udp4").unref();
    try {
      await once(lock.bind({ port, address: LOOPBACK, exclusive: true }), "listening");
      const probe = createServer().listen({ port, host: LOOPBACK, exclusive: true });
      await once(probe, "listening");
      await once(probe.close(), "close");
      return { port, release: () => void lock.close() };
    } catch (error) {
      lock.close();
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE" || attempt === ATTEMPTS) {
        throw error;
      }
    }
  }
}
