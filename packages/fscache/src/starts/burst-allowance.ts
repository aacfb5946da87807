import type { Clock, Timer } from "@fnexec/core";
import { needsMoreServices, SAMPLE_MS } from "./decide-starts.js";

/** A long queue must be too slow for this long before it first grows, or one pause would double its pods. */
const CONFIRM_MS = 400;

interface Queue {
  readonly demand: number;
  readonly pods: number;
  readonly releases: number;
  readonly starts: { size: number };
  countServing(): number;
}

interface Hooks {
  hasRoom(): boolean;
  replan(): void;
}

/** How many services a queue has been found to need. It doubles while the queue drains too slowly. */
export class BurstAllowance {
  services = 0;
  readonly #queue: Queue;
  readonly #clock: Clock;
  readonly #hooks: Hooks;
  #timer: Timer | undefined;

  constructor(queue: Queue, clock: Clock, hooks: Hooks) {
    this.#queue = queue;
    this.#clock = clock;
    this.#hooks = hooks;
  }

  /** Samples the queue, for as long as the limits leave room to grow. */
  watch(stalledBeforeMs = 0, slowBeforeMs = 0): void {
    if (this.#timer) return;
    const queue = this.#queue;
    const [serving, releasesBefore] = [queue.countServing(), queue.releases];
    this.#timer = this.#clock.setTimer(() => {
      const starting = queue.starts.size;
      const stalledMs = starting === 0 ? stalledBeforeMs + SAMPLE_MS : 0;
      const releases = queue.releases - releasesBefore;
      const sample = { waiters: queue.demand, serving, starting, releases, stalledMs };
      const slowMs = needsMoreServices(sample) ? slowBeforeMs + SAMPLE_MS : 0;
      const isFirstDoubling = this.services === 0 && queue.demand > queue.pods + starting;
      const isTooSlow = slowMs >= (isFirstDoubling ? CONFIRM_MS : SAMPLE_MS);
      // Services that are all draining or invalid must not use the allowance up for good.
      const grows = isTooSlow || (starting === 0 && queue.countServing() === 0);
      if (grows) this.services = Math.max(this.services, 2 * (queue.pods + starting));
      this.#timer = undefined;
      if (this.#hooks.hasRoom()) this.watch(grows ? 0 : stalledMs, slowMs);
      this.#hooks.replan();
    }, SAMPLE_MS);
  }

  stop(): void {
    this.#timer?.cancel();
  }
}
