import type { FunctionResource } from "@fnexec/core";
import { atMost, ratio } from "../checks.js";
import type { Router } from "../rig/router.js";
import type { Trial } from "../rig/trial.js";
import type { ClusterRow } from "../row.js";
import { median } from "../statistics.js";

const LOAD_MS = 50;
const API_LATENCY_MS = 100;
const SLOW_LOAD_MS = 200;

export const coldStart: ClusterRow = {
  id: "cold-start",
  work: "Cold start from a warm pool",
  limits: ["raised", "default"],
  metrics: {
    addedMs: { label: "time added to a 50 ms load", unit: "ms" },
    instantMs: { label: "time with an instant load", unit: "ms" },
    sparePods: { label: "unloaded pods at rest", unit: "pods" },
  },
  measure: (rig, { runs, quick }) =>
    rig.inTurns({ runs }, async (trial) => {
      const count = quick ? 3 : 7;
      const { router, functions } = await trial.begin({ count: 2 * count });
      const sparePods = await trial.poolAtRest();
      const instantMs = await timeColdStarts(trial, router, functions.slice(0, count), 150);
      rig.setPodTimes({ loadMs: LOAD_MS });
      const totalMs = await timeColdStarts(trial, router, functions.slice(count), 150);
      return { addedMs: totalMs - LOAD_MS, instantMs, sparePods };
    }),
  judge(figures) {
    const newest = figures.newestUpstream();
    const share = (metric: string) => ratio(figures.ours(metric), figures.of(newest, metric));
    return [
      atMost(`time added to a 50 ms load % that of ${newest}`, share("addedMs"), 0.5),
      atMost(`time with an instant load % that of ${newest}`, share("instantMs"), 0.5),
    ];
  },
};

export const coldStartWithSlowApi: ClusterRow = {
  id: "slow-api",
  work: "Cold start with 100 ms of API latency and a 200 ms load",
  limits: ["raised", "default"],
  metrics: { totalMs: { label: "time to the first byte", unit: "ms" } },
  measure: (rig, { runs }) =>
    rig.inTurns({ runs }, async (trial) => {
      (await trial.useProxy()).latencyMs = API_LATENCY_MS;
      rig.setPodTimes({ loadMs: SLOW_LOAD_MS });
      const { router, functions } = await trial.begin({ count: 3 });
      return { totalMs: await timeColdStarts(trial, router, functions, 4 * API_LATENCY_MS) };
    }),
  judge: (figures) => [
    atMost("total % the load", ratio(figures.ours("totalMs"), SLOW_LOAD_MS), 1.15),
  ],
};

/** The median time to the first byte, each function from a pool that has rested for `quietMs`. */
async function timeColdStarts(
  trial: Trial,
  router: Router,
  functions: FunctionResource[],
  quietMs: number,
): Promise<number> {
  const timesMs: number[] = [];
  for (const fn of functions) {
    await trial.poolAtRest(quietMs);
    timesMs.push((await router.call(fn)).firstByteMs);
  }
  return median(timesMs);
}
