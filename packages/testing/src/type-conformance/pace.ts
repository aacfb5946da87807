import { setImmediate, setTimeout } from "node:timers/promises";
import { SkippingClock } from "./skipping-clock.js";

const STEP_MS = 500;
/** What a cluster that keeps its own time gets of each step. */
const REAL_STEP_MS = 50;
/** On the stand-in, what has not happened after this long never will. */
const STAND_IN_PATIENCE_MS = 6 * 60_000;

/** Moves the executor's clock on while a check waits. */
export class Pace {
  readonly clock = new SkippingClock();
  /** Aborts when the check runs out of real time. */
  readonly signal: AbortSignal;
  readonly #standInClock: SkippingClock | undefined;

  /** Without `standInClock`, the cluster keeps its own time. */
  constructor(signal: AbortSignal, standInClock?: SkippingClock) {
    this.signal = signal;
    this.#standInClock = standInClock;
  }

  /** Lets `durationMs` go by at once. */
  async pass(durationMs: number): Promise<void> {
    this.#standInClock?.skip(durationMs);
    this.clock.skip(durationMs);
    await (this.#standInClock ? setImmediate() : setTimeout(REAL_STEP_MS));
  }

  /** Repeats `attempt` until it succeeds. When time is up, rejects with its last failure. */
  async eventually(attempt: () => void | Promise<void>): Promise<void> {
    const giveUpAt = this.#standInClock ? this.clock.now() + STAND_IN_PATIENCE_MS : Infinity;
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (this.signal.aborted || this.clock.now() > giveUpAt) throw error;
        await this.pass(STEP_MS);
      }
    }
  }
}
