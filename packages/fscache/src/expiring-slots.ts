import type { Clock, ServiceState, Timer } from "@fnexec/core";
import type { Slot } from "./options.js";

interface Loans {
  /** Oldest first. */
  held: { slot: Slot; since: number }[];
  lifeMs: number;
  extendedAt: number;
  timer: Timer | undefined;
}

/**
 * Holds slots for callers that give them back by address, and may never do so. A service has one
 * timer, which is left running between loans so that a warm call sets none.
 */
export class ExpiringSlots {
  readonly #loans = new Map<ServiceState, Loans>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Releases the slot `lifeMs` from now, or from the last `extend`, unless it is given back. */
  hold(slot: Slot, lifeMs: number): void {
    let loans = this.#loans.get(slot.state);
    if (!loans) {
      this.#loans.set(slot.state, (loans = { held: [], lifeMs, extendedAt: 0, timer: undefined }));
    }
    loans.held.push({ slot, since: this.#clock.now() });
    loans.lifeMs = lifeMs;
    loans.timer ??= this.#clock.setTimer(() => this.#expire(slot.state), lifeMs);
  }

  /** Releases the service's oldest slot. Returns whether one was held. */
  giveBack(state: ServiceState): boolean {
    const loan = this.#loans.get(state)?.held.shift();
    loan?.slot.release();
    return loan !== undefined;
  }

  extend(state: ServiceState): void {
    const loans = this.#loans.get(state);
    if (loans) loans.extendedAt = this.#clock.now();
  }

  /** Forgets the slots of one service, or of all, without releasing them. */
  abandon(state?: ServiceState): void {
    for (const each of state ? [state] : [...this.#loans.keys()]) {
      this.#loans.get(each)?.timer?.cancel();
      this.#loans.delete(each);
    }
  }

  #expire(state: ServiceState): void {
    const loans = this.#loans.get(state)!;
    for (let loan = loans.held[0]; loan; loan = loans.held[0]) {
      const leftMs = Math.max(loan.since, loans.extendedAt) + loans.lifeMs - this.#clock.now();
      if (leftMs > 0) {
        loans.timer = this.#clock.setTimer(() => this.#expire(state), leftMs);
        return;
      }
      loans.held.shift();
      loan.slot.release();
    }
    this.#loans.delete(state);
  }
}
