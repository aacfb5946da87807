import type { WarmWindow } from "@fnexec/core";

/** An idle period that has not ended, and the plan for it. */
export interface OpenPlan {
  readonly idleSince: number;
  readonly idleMs: number;
  readonly windows: readonly WarmWindow[];
}

/**
 * How many idle timeouts of pod time it is worth to avoid one cold start, with nothing saved. It
 * doubles with each timeout saved per function, and halves with each one owed.
 */
const BASE_WORTH = 7;
const MAX_WORTH = 40;
/** More savings or debt than this many timeouts per function lapse. */
const MAX_BALANCE = 20;
const REVIEW_MS = 60_000;

/**
 * Compares the idle pod time of all plans with what fixed keep-alives would have used. Savings
 * raise the worth of avoiding a cold start, and debt lowers it, until the two are level.
 */
export class PodTimeBudget {
  readonly #share: number;
  readonly #plans = new Set<OpenPlan>();
  /** Saved in the idle periods that have ended. */
  #savedMs = 0;
  #worth = BASE_WORTH;
  #reviewedAt = -Infinity;

  /** `share` is the pod time allowed, as a multiple of the fixed keep-alives'. */
  constructor(share: number) {
    this.#share = share;
  }

  open(plan: OpenPlan): void {
    this.#plans.add(plan);
  }

  /** The idle period ended at `now`. */
  close(plan: OpenPlan, now: number): void {
    if (this.#plans.delete(plan)) this.#savedMs += this.#savingOf(plan, now);
  }

  /** The pod time that it is worth now to avoid one cold start of a function that is falling idle. */
  worthMs(idleMs: number, now: number): number {
    if (now - this.#reviewedAt >= REVIEW_MS) this.#review(idleMs, now);
    return this.#worth * idleMs;
  }

  #review(idleMs: number, now: number): void {
    let [openMs, timeoutsMs] = [0, idleMs];
    for (const plan of this.#plans) {
      openMs += this.#savingOf(plan, now);
      timeoutsMs += plan.idleMs;
    }
    const balance = Math.max(
      -MAX_BALANCE,
      Math.min(MAX_BALANCE, (this.#savedMs + openMs) / timeoutsMs),
    );
    this.#savedMs = balance * timeoutsMs - openMs;
    this.#worth = Math.min(MAX_WORTH, BASE_WORTH * 2 ** balance);
    this.#reviewedAt = now;
  }

  #savingOf({ idleSince, idleMs, windows }: OpenPlan, now: number): number {
    const elapsedMs = now - idleSince;
    let savedMs = this.#share * Math.min(elapsedMs, idleMs);
    for (const { fromMs, untilMs } of windows) {
      savedMs -= Math.max(0, Math.min(elapsedMs, untilMs) - fromMs);
    }
    return savedMs;
  }
}
