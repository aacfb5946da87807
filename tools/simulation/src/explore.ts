import fc from "fast-check";
import type { History } from "./history.js";
import { randomHistory } from "./random-history.js";
import { runHistory } from "./run-history.js";

const drawn = (seed: number) => ({ seed, numRuns: 1, unbiased: true });

/** The history that a seed stands for. */
export function historyOf(seed: number): History {
  return fc.sample(randomHistory, drawn(seed))[0]!;
}

/** The smallest history found within `limitMs` that fails the same check as the seed's own. */
export async function shrink(seed: number, check: string, limitMs: number): Promise<History> {
  const passes = async (history: History): Promise<boolean> =>
    (await runHistory(history)).violation?.check !== check;
  const { counterexample } = await fc.check(fc.asyncProperty(randomHistory, passes), {
    ...drawn(seed),
    skipAllAfterTimeLimit: limitMs,
  });
  return counterexample?.[0] ?? historyOf(seed);
}
