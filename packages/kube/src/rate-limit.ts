/** A token bucket: `burst` calls at once, then `qps` a second, in order of arrival. */
export class RateLimit {
  readonly #spacingMs: number;
  readonly #burstMs: number;
  #lastTurnAt = -Infinity;

  constructor(qps: number, burst: number) {
    this.#spacingMs = 1000 / qps;
    this.#burstMs = burst * this.#spacingMs;
  }

  /** How long a call must wait. It is given that turn only if the wait is below `patienceMs`. */
  reserve(now: number, patienceMs: number): number {
    const turnAt = Math.max(this.#lastTurnAt, now - this.#burstMs) + this.#spacingMs;
    if (turnAt - now < patienceMs) this.#lastTurnAt = turnAt;
    return Math.max(0, turnAt - now);
  }
}
