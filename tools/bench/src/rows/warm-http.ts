import { setTimeout as delay } from "node:timers/promises";
import { atLeast, ratio } from "../checks.js";
import { bareServer } from "../rig/contenders.js";
import { repeatGetAndUnTap } from "../rig/hammer.js";
import type { ClusterRow } from "../row.js";

/** An executor may answer a cold start before it has recorded the pod. */
const RECORD_MS = 300;
/** The warm-up is a count and not a time, so that the JIT compiler gets as far on a slow machine. */
const WARM_UP_PAIRS = 8000;

export const warmOverHttp: ClusterRow = {
  id: "warm-http",
  work: "Warm get and unTap over HTTP, per core",
  limits: ["raised"],
  metrics: { pairsPerCpuSecond: { label: "get and unTap pairs", unit: "per CPU second" } },
  headline: { better: "higher" },
  measure: (rig, { runs, quick }) =>
    rig.inTurns({ runs, others: [bareServer] }, async (trial) => {
      const { executor, router, functions } = await trial.begin({
        count: 1,
        spec: { requestsPerPod: 100 },
      });
      const fn = functions[0]!;
      await router.unTap(fn, await router.addressOf(fn));
      await delay(RECORD_MS);
      const hammer = (durationMs: number) => repeatGetAndUnTap(executor.port, fn, durationMs);
      for (let done = 0; done < WARM_UP_PAIRS;) done += await hammer(500);
      const cpuBeforeMs = executor.cpuMs();
      const pairs = await hammer(quick ? 1500 : 3000);
      return { pairsPerCpuSecond: (1000 * pairs) / (executor.cpuMs() - cpuBeforeMs) };
    }),
  judge(figures) {
    const metric = "pairsPerCpuSecond";
    return [
      atLeast(
        "% upstream's rate",
        ratio(figures.ours(metric), figures.upstream(metric, "higher")),
        1,
      ),
      atLeast(
        "% a bare handler's",
        ratio(figures.ours(metric), figures.of(bareServer.name, metric)),
        0.7,
      ),
    ];
  },
};
