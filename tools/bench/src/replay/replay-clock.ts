import type { Clock, Timer } from "@fnexec/core";

interface Pending {
  dueAt: number;
  callback: (() => void) | undefined;
}

/** A clock that jumps from timer to timer and never yields, for millions of synchronous events. */
export class ReplayClock implements Clock {
  #now = 0;
  /** Sorted with the next to fire last. */
  readonly #timers: Pending[] = [];

  now(): number {
    return this.#now;
  }

  setTimer(callback: () => void, delayMs: number): Timer {
    const timer: Pending = { dueAt: this.#now + Math.max(0, delayMs), callback };
    const later = this.#timers.findLastIndex(({ dueAt }) => dueAt > timer.dueAt);
    this.#timers.splice(later + 1, 0, timer);
    return { cancel: () => void (timer.callback = undefined) };
  }

  advanceTo(time: number): void {
    while ((this.#timers.at(-1)?.dueAt ?? Infinity) <= time) {
      const { dueAt, callback } = this.#timers.pop()!;
      this.#now = dueAt;
      callback?.();
    }
    this.#now = time;
  }
}
