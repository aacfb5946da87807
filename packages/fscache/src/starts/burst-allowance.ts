import type { Clock, Timer } from "@fnexec/core";
import { decideBurst, SAMPLE_MS } from "./decide-burst.js";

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
  watch(trend = { stalledMs: 0, slowMs: 0 }): void {
    if (this.#timer) return;
    const queue = this.#queue;
    const [serving, releasesBefore] = [queue.countServing(), queue.releases];
    this.#timer = this.#clock.setTimer(() => {
      const sample = {
        waiters: queue.demand,
        pods: queue.pods,
        starting: queue.starts.size,
        serving,
        isServing: queue.countServing() > 0,
        releases: queue.releases - releasesBefore,
      };
      const burst = decideBurst({ ...trend, services: this.services }, sample);
      this.services = burst.services;
      this.#timer = undefined;
      if (this.#hooks.hasRoom()) this.watch(burst);
      this.#hooks.replan();
    }, SAMPLE_MS);
  }

  stop(): void {
    this.#timer?.cancel();
  }
}
