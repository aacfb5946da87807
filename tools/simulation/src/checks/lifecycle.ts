import type { Instance } from "../world/instance.js";
import type { World } from "../world/world.js";

/** Runs as a leader goes back to standby. */
export function checkStepDown({ leaseHolder, journal }: World, { name }: Instance): void {
  if (leaseHolder === name) journal.fail("10 a leader serves until another leads", name);
}

/** Runs once an executor's `stop` has resolved. */
export function checkStopped({ journal }: World, { name, lifeline, connection }: Instance): void {
  const [timers, watches] = [lifeline.timers.size, connection.faults.watches.length];
  if (!lifeline.isCut && timers + watches > 0) {
    journal.fail(
      "7 nothing runs after a stop",
      `${name} has ${timers} timers and ${watches} watches`,
    );
  }
}
