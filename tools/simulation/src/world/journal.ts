import { ManualClock } from "@fnexec/core/testing";
import type { Timer } from "@fnexec/core";

/** A broken promise. `check` starts with the number of its invariant, if it has one. */
export interface Violation {
  check: string;
  detail: string;
}

/** A manual clock that also counts turns. All promises have settled between two turns. */
export class TurnClock extends ManualClock {
  turn = 0;

  override setTimer(callback: () => void, delayMs: number): Timer {
    return super.setTimer(() => (this.turn++, callback()), delayMs);
  }
}

/** What happened in a run, and the first thing that went wrong. */
export class Journal {
  readonly lines: string[] = [];
  violation: Violation | undefined;
  readonly #clock: TurnClock;
  readonly #startedAt: number;

  constructor(clock: TurnClock) {
    this.#clock = clock;
    this.#startedAt = clock.now();
  }

  note(text: string): void {
    if (!this.violation) {
      this.lines.push(`${Math.round(this.#clock.now() - this.#startedAt)} ${text}`);
    }
  }

  /** Does not throw: most checks run inside the executor's own calls, which would catch it. */
  fail(check: string, detail: string): void {
    this.note(`VIOLATION ${check}: ${detail}`);
    this.violation ??= { check, detail };
  }
}
