/** Time after a function falls idle is cut into bins: 480 of 30 s, which is four hours. */
export const BIN_MS = 30_000;
export const BINS = 480;

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** A call that ended a pause. */
export interface Arrival {
  readonly at: number;
  readonly pauseMs: number;
}

/**
 * One guess at how a function is called. Adds to each bin of `odds` the chance that the pause which
 * began at `idleSince` ends in it; what is missing from 1 lies beyond the last bin. Returns `false`
 * if the arrivals, oldest first, give it nothing to go on.
 */
type Predict = (odds: Float64Array, arrivals: readonly Arrival[], idleSince: number) => boolean;

/** Each arrival counts this much of the one after it. */
const RECENCY = 0.95;
/** How far off a schedule may be. */
const JITTER_MS = 90_000;
/** The chance that a call comes again at the same minute of a later hour. */
const RECURS = 0.6;
/** The periods that people give to timers and pollers, in minutes, by how common they are. */
const ROUND_PERIODS = { 2: 1, 3: 1, 5: 4, 10: 3, 15: 3, 20: 1, 30: 3, 60: 5, 120: 1, 180: 0.5 };

/** Knowing nothing: any order of magnitude, around a quarter of an hour, or now and then never. */
const anyTime: Predict = (odds) => {
  addSpread(odds, (ms) => (0.95 * ms) / (ms + 15 * MINUTE_MS));
  return true;
};

/** A schedule that has yet to show itself. */
const roundPeriod: Predict = (odds) => {
  const weights = normalized(Object.values(ROUND_PERIODS));
  Object.keys(ROUND_PERIODS).forEach((minutes, index) => {
    addPeak(odds, Number(minutes) * MINUTE_MS, weights[index]!);
  });
  return true;
};

/** Irregular traffic: a pause within a small factor of an earlier one (a log-logistic kernel). */
const similarPause: Predict = (odds, arrivals) => {
  const weights = normalized(arrivals.map((_, index) => RECENCY ** -index));
  addSpread(odds, (ms) =>
    arrivals.reduce(
      (sum, { pauseMs }, index) =>
        sum + (weights[index]! * ms * ms) / (ms * ms + pauseMs * pauseMs),
      0,
    ),
  );
  return arrivals.length > 0;
};

/** A timer: exactly an earlier pause, above all one that followed a pause like the last. */
const samePause: Predict = (odds, arrivals) => {
  const lastMs = arrivals.at(-1)?.pauseMs ?? 0;
  const weights = normalized(
    arrivals.map((_, index) => {
      const beforeMs = arrivals[index - 1]?.pauseMs ?? Infinity;
      return RECENCY ** -index * (Math.abs(beforeMs - lastMs) < JITTER_MS ? 4 : 1);
    }),
  );
  arrivals.forEach(({ pauseMs }, index) => addPeak(odds, pauseMs, weights[index]!));
  return arrivals.length > 0;
};

/** An hourly schedule, whatever else calls in between: the same minute as in an earlier hour. */
const sameMinute: Predict = (odds, arrivals, idleSince) => {
  const first = arrivals[0];
  if (!first) return false;
  const times = [first.at - first.pauseMs, ...arrivals.map(({ at }) => at)];
  const hours = Math.min(4, Math.floor((idleSince - times[0]!) / HOUR_MS) + 1);
  for (let back = 1; back <= hours; back++) {
    let weight = 1 / hours;
    for (const at of times) {
      const afterMs = at + back * HOUR_MS - idleSince;
      if (afterMs < MINUTE_MS) continue;
      addPeak(odds, afterMs, weight * RECURS);
      weight *= 1 - RECURS;
    }
  }
  return true;
};

/** Each with the trust that it has before any evidence, counted in arrivals. */
export const PREDICTORS: readonly { predict: Predict; prior: number }[] = [
  { predict: anyTime, prior: 0.4 },
  { predict: roundPeriod, prior: 0.15 },
  { predict: similarPause, prior: 0.3 },
  { predict: samePause, prior: 0.5 },
  { predict: sameMinute, prior: 0.3 },
];

/** Adds a smooth distribution, which is sampled in steps that widen with time. */
function addSpread(odds: Float64Array, endedBy: (ms: number) => number): void {
  for (let bin = 0, before = 0; bin < BINS;) {
    const end = Math.min(BINS, bin + 1 + (bin >> 2));
    const after = endedBy(end * BIN_MS);
    const each = (after - before) / (end - bin);
    for (; bin < end; bin++) odds[bin]! += each;
    before = after;
  }
}

/** Schedules are a little late or early: spreads `weight` over a triangle around `atMs`. */
function addPeak(odds: Float64Array, atMs: number, weight: number): void {
  const reach = JITTER_MS / BIN_MS;
  const centre = atMs / BIN_MS - 0.5;
  const last = Math.min(BINS - 1, Math.floor(centre + reach));
  for (let bin = Math.max(0, Math.ceil(centre - reach)); bin <= last; bin++) {
    odds[bin]! += (weight * (reach - Math.abs(bin - centre))) / reach ** 2;
  }
}

/** Scales weights so that they sum to 1. */
export function normalized(weights: readonly number[]): number[] {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  return weights.map((weight) => weight / total);
}
