import { setTimeout as delay } from "node:timers/promises";
import { systemClock } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import { atLeast, atMost, equalTo, noneOf, ratio } from "../checks.js";
import { Figures } from "../figures.js";
import { POOL_SIZE } from "../resources.js";
import { burst } from "../rig/burst.js";
import { OURS } from "../samples.js";
import type { ClusterRow } from "../row.js";
import { sum } from "../statistics.js";

const SLOW_START_MS = 3000;
/** How long a pod takes to start on the full node, and how long a small function takes to load. */
const USUAL_TIMES = { startMs: 1000, loadMs: 50 };
const IDLE_TIMEOUT_MS = 120_000;
const LONGEST_CAP_MS = 120_000;
/** Pods that were asked for during a burst may be scheduled after it. */
const STRAGGLERS_MS = 1500;

const failed = { label: "failed calls", unit: "calls" };

export const manyColdFunctions: ClusterRow = {
  id: "many-cold",
  work: "100 different cold functions at once, pool of 3, pods take 3 s",
  limits: ["raised", "default"],
  metrics: {
    finishedMs: { label: "time until all are served", unit: "ms" },
    podsPerNeeded: { label: "pods made, per pod needed", unit: "×" },
    failed,
  },
  measure: (rig, { runs, quick }) =>
    rig.inTurns({ runs, slowUpstream: true }, async (trial, soFar) => {
      const { router, functions } = await trial.begin({ count: quick ? 12 : 100 });
      await trial.poolAtRest();
      rig.setPodTimes({ ...USUAL_TIMES, startMs: SLOW_START_MS });
      const oursMs = new Figures(soFar).ours("finishedMs").value;
      const capMs = Math.min(
        LONGEST_CAP_MS,
        (trial.contender.name !== OURS && 12 * oursMs) || Infinity,
      );
      const outcome = await burst(router, functions, { capMs });
      await delay(STRAGGLERS_MS);
      return { ...outcome, podsPerNeeded: trial.pods.length / (functions.length + POOL_SIZE) };
    }),
  judge: (figures) => [
    atLeast(
      "% sooner than upstream",
      ratio(figures.upstream("finishedMs"), figures.ours("finishedMs")),
      10,
    ),
    atMost("% one pod start", ratio(figures.ours("finishedMs"), SLOW_START_MS), 3),
    atMost("% the pods needed", figures.ours("podsPerNeeded"), 1.25),
    noneOf("no failed call", figures, "failed"),
  ],
};

export const sharedPods: ClusterRow = {
  id: "shared-pods",
  work: "200 requests at once for one cold function, `requestsPerPod` 20",
  limits: ["raised", "default"],
  metrics: {
    p99Ms: { label: "p99 to the first byte", unit: "ms" },
    loadedPods: { label: "pods loaded", unit: "pods" },
    failed,
  },
  measure: (rig, { runs }) =>
    rig.inTurns({ runs, slowUpstream: true }, async (trial) => {
      const { router, functions } = await trial.begin({ count: 1, spec: { requestsPerPod: 20 } });
      await trial.poolAtRest();
      rig.setPodTimes(USUAL_TIMES);
      // Calls outlast a pod start, so that all of them need a slot at the same time.
      const calls = repeated(functions[0]!, 200);
      const outcome = await burst(router, calls, { callMs: 3000, capMs: 10_000 });
      return { ...outcome, loadedPods: trial.loads.length };
    }),
  judge: (figures) => [
    equalTo("10 pods", figures.ours("loadedPods"), 10),
    atMost("p99 % upstream's", ratio(figures.ours("p99Ms"), figures.upstream("p99Ms")), 1),
    noneOf("no failed call", figures, "failed"),
  ],
};

export const shortCalls: ClusterRow = {
  id: "short-calls",
  work: "500 calls of 5 ms at once for one cold function",
  limits: ["raised", "default"],
  metrics: {
    podSeconds: { label: "pod time", unit: "s" },
    addedPods: { label: "pods added", unit: "pods" },
    finishedMs: { label: "time until all are served", unit: "ms" },
    failed,
  },
  measure: (rig, { runs, quick }) =>
    rig.inTurns({ runs, slowUpstream: true }, async (trial) => {
      const { router, functions } = await trial.begin({ count: 1 });
      await trial.poolAtRest();
      rig.setPodTimes(USUAL_TIMES);
      const before = trial.pods.length;
      const calls = repeated(functions[0]!, quick ? 100 : 500);
      const outcome = await burst(router, calls, { callMs: 5, capMs: quick ? 8000 : 35_000 });
      const endedAt = systemClock.now();
      await delay(STRAGGLERS_MS);
      const livesMs = trial.pods
        .slice(before)
        .map(
          ({ scheduledAt, deletedAt }) => (deletedAt ?? endedAt + IDLE_TIMEOUT_MS) - scheduledAt,
        );
      return { ...outcome, addedPods: livesMs.length, podSeconds: sum(livesMs) / 1000 };
    }),
  judge: (figures) => [
    atMost(
      "pod time % upstream's",
      ratio(figures.ours("podSeconds"), figures.upstream("podSeconds")),
      0.25,
    ),
    atMost(
      "time % upstream's",
      ratio(figures.ours("finishedMs"), figures.upstream("finishedMs")),
      1,
    ),
    noneOf("no failed call", figures, "failed"),
  ],
};

function repeated(fn: FunctionResource, count: number): FunctionResource[] {
  return Array.from({ length: count }, () => fn);
}
