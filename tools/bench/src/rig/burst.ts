import { messageOf, systemClock } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import { percentile } from "../statistics.js";
import type { Router } from "./router.js";

export type BurstOutcome = {
  finishedMs: number;
  p99Ms: number;
  failed: number;
  cutOff: 0 | 1;
};

/**
 * Calls all `functions` at once, and times each to its first byte from the start of the burst. A
 * call that is still waiting at `capMs` counts as answered then; one that fails, at its failure.
 */
export async function burst(
  router: Router,
  functions: FunctionResource[],
  { callMs = 0, capMs }: { callMs?: number; capMs: number },
): Promise<BurstOutcome> {
  const startedAt = systemClock.now();
  const failures: string[] = [];
  let cutOff = false;
  const cap = setTimeout(() => {
    cutOff = true;
    router.close();
  }, capMs);
  const timesMs = await Promise.all(
    functions.map(async (fn) => {
      try {
        return (await router.call(fn, callMs)).firstByteAt - startedAt;
      } catch (error) {
        if (!cutOff) failures.push(messageOf(error));
        return Math.min(capMs, systemClock.now() - startedAt);
      }
    }),
  );
  clearTimeout(cap);
  if (failures[0]) console.error(`  ${failures.length} calls failed, the first: ${failures[0]}`);
  return {
    finishedMs: Math.max(...timesMs),
    p99Ms: percentile(timesMs, 0.99),
    failed: failures.length,
    cutOff: cutOff ? 1 : 0,
  };
}
