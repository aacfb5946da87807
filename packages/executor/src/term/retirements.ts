import { backoffMs, describeObject, sleep, withSignals } from "@fnexec/core";
import type { FuncSvc, ObjectIdentity, RetireReason } from "@fnexec/core";
import { Throttler } from "@fnexec/throttler";
import type { Context } from "../context.js";
import { Activity } from "./activity.js";
import type { Strategies } from "./strategies.js";

const PARALLEL = 8;
/** Idle services go at 100 a second, after a burst of this many. */
const BURST = 20;
const SPACING_MS = 10;
/** Cold starts may be waiting for the very room that a retirement makes, so it yields no longer. */
const YIELD_MS = 1000;

/** Has strategies retire the services that left the record: spread out, and until they succeed. */
export class Retirements {
  readonly activity = new Activity();
  readonly #context: Context;
  readonly #strategies: Strategies;
  readonly #coldStarts: Throttler;
  readonly #signal: AbortSignal;
  readonly #turns = new Throttler({ concurrency: PARALLEL });
  #nextIdleAt = -Infinity;

  constructor(
    context: Context,
    strategies: Strategies,
    coldStarts: Throttler,
    signal: AbortSignal,
  ) {
    this.#context = context;
    this.#strategies = strategies;
    this.#coldStarts = coldStarts;
    this.#signal = signal;
  }

  add(service: FuncSvc, reason: RetireReason, fn: ObjectIdentity): void {
    // Only the end of the term makes it reject. The next term finds what was left.
    this.#retire(service, reason, fn).catch(() => {});
  }

  async #retire(service: FuncSvc, reason: RetireReason, fn: ObjectIdentity): Promise<void> {
    const { clock, events } = this.#context;
    const signal = this.#signal;
    const attempt = async (): Promise<void> => {
      // The record is in the middle of a change, and `retire` may call back into it.
      await Promise.resolve();
      if (reason === "idle") await this.#awaitTurn();
      const retire = (): Promise<void> =>
        this.#strategies.get(service.strategy).retire(service, reason, fn);
      await this.#turns.run(retire, { key: fn.uid, signal });
    };
    for (let failures = 1; ; failures++) {
      try {
        return await this.activity.during(attempt);
      } catch (error) {
        signal.throwIfAborted();
        const message = `could not retire ${service.object.name}; will try again`;
        if (failures === 1) {
          events.emit("warning", { message, object: describeObject("Function", fn), error });
        }
        await sleep(clock, backoffMs(failures, 100, 30_000), signal);
      }
    }
  }

  async #awaitTurn(): Promise<void> {
    const { clock } = this.#context;
    this.#nextIdleAt = Math.max(this.#nextIdleAt, clock.now() - BURST * SPACING_MS) + SPACING_MS;
    if (this.#nextIdleAt > clock.now()) {
      await sleep(clock, this.#nextIdleAt - clock.now(), this.#signal);
    }
    const yieldToColdStarts = (signal: AbortSignal): Promise<void> =>
      this.#coldStarts.run(async () => {}, { priority: "background", signal }).catch(() => {});
    await withSignals([this.#signal], yieldToColdStarts, {
      clock,
      afterMs: YIELD_MS,
      reason: () => "enough",
    });
  }
}
