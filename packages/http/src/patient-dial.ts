import { once } from "node:events";
import { connect } from "node:net";
import type { Socket } from "node:net";
import { backoffMs, parseAddress, sleep, withSignals } from "@fnexec/core";
import type { Clock } from "@fnexec/core";

/** Outlasts the second or so that a new Service takes to route. */
export const DIAL_FOR_MS = 5000;
/** A new Service drops connections until its rules are written, so early dials give up soon. */
const FIRST_DIAL_MS = 100;

/** Connects, trying again for `DIAL_FOR_MS`. Rejects with the last failure, or on abort. */
export async function dialPatiently(
  address: string,
  clock: Clock,
  signal: AbortSignal,
): Promise<Socket> {
  const giveUpAt = clock.now() + DIAL_FOR_MS;
  for (let attempt = 1; ; attempt++) {
    const socket = connect({ ...parseAddress(address), noDelay: true });
    const deadline = { clock, afterMs: FIRST_DIAL_MS * attempt, reason: () => null };
    try {
      await withSignals([signal], (it) => once(socket, "connect", { signal: it }), deadline);
      return socket;
    } catch (error) {
      const failure = socket.connecting ? new Error("no answer") : error;
      socket.destroy();
      if (clock.now() >= giveUpAt) throw failure;
    }
    await sleep(clock, backoffMs(attempt, 10, 100), signal);
  }
}
