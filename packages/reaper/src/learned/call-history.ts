import { BIN_MS, BINS, PREDICTORS, normalized } from "./predictors.js";
import type { Arrival } from "./predictors.js";

/** Calls closer than this are one burst. They are counted, so that they crowd out no pause. */
const BURST_BINS = 2;
const MAX_ARRIVALS = 32;
/** Evidence fades by this factor at each pause, so that a function can change its habits. */
const FADE = 0.97;

/** Before any evidence, this share of calls is taken to be followed by another at once. */
const BURST_PRIOR = 0.05;
const MAX_BURST_CALLS = 100;

const scratch = new Float64Array(BINS);

/** What is known about one function's calls, in constant space. */
export class CallHistory {
  readonly #arrivals: Arrival[] = [];
  /** Per predictor: how many pauses it explained. */
  readonly #explained = PREDICTORS.map(() => 0);
  #burstCalls = 0;
  #pauses = 0;

  /** Each predictor gains trust by its share in foreseeing this call. */
  record(idleForMs: number, now: number): void {
    const bin = Math.floor(idleForMs / BIN_MS);
    if (bin < BURST_BINS) {
      this.#burstCalls = Math.min(this.#burstCalls + 1, MAX_BURST_CALLS);
      return;
    }
    const credit = PREDICTORS.map(() => 0);
    this.#eachPrediction(now - idleForMs, (odds, trust, index) => {
      credit[index] = trust * (odds[bin] ?? Math.max(0, 1 - odds.reduce((sum, p) => sum + p)));
    });
    normalized(credit).forEach((share, index) => {
      this.#explained[index] = this.#explained[index]! * FADE + share;
    });
    this.#burstCalls *= FADE;
    this.#pauses = this.#pauses * FADE + 1;
    if (this.#arrivals.push({ at: now, pauseMs: idleForMs }) > MAX_ARRIVALS) this.#arrivals.shift();
  }

  /** Per bin after `idleSince`: the chance of a call in it, if none has come before. */
  hazards(idleSince: number): Float64Array {
    const mixed = new Float64Array(BINS);
    let left = 0;
    this.#eachPrediction(idleSince, (odds, trust) => {
      left += trust;
      for (let bin = 0; bin < BINS; bin++) mixed[bin]! += trust * odds[bin]!;
    });
    const inBurst = (this.#burstCalls + BURST_PRIOR) / (this.#burstCalls + this.#pauses + 1);
    for (let bin = 0; bin < BINS; bin++) {
      const odds = mixed[bin]!;
      mixed[bin] = odds / left + (bin < BURST_BINS ? inBurst / BURST_BINS : 0);
      left -= odds;
    }
    return mixed;
  }

  #eachPrediction(
    idleSince: number,
    visit: (odds: Float64Array, trust: number, index: number) => void,
  ): void {
    PREDICTORS.forEach(({ predict, prior }, index) => {
      if (!predict(scratch.fill(0), this.#arrivals, idleSince)) return;
      visit(scratch, prior + this.#explained[index]!, index);
    });
  }
}
