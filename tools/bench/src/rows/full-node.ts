// What the report says of the rows with real pods. `npm run bench:node` measures them.
import { atMost, noneOf, ratio } from "../checks.js";
import type { Check } from "../checks.js";
import type { Figures } from "../figures.js";
import type { ReportedRow } from "../row.js";

/** A contender of the cold start: an app that calls `executor.fetch`, with `directSpecializer`. */
export const IN_AN_APP = "fnexec in an app";
/** A contender of the wake: a pod of the same template that is created with no executor. */
export const BARE_POD = "a bare pod";

const firstByte = { label: "time to the first byte", unit: "ms" };
const failed = { label: "failed calls", unit: "calls" };
const podsMade = { label: "pods made", unit: "pods" };

export const nodeColdStart: ReportedRow = {
  id: "node-cold-start",
  work: "Real pods: cold start from a warm pool",
  metrics: { totalMs: firstByte },
  judge: (figures) => [
    againstUpstream("time through Fission's router", figures, "totalMs", 0.7),
    atMost(
      "time in an app % Fission's",
      ratio(figures.of(IN_AN_APP, "totalMs"), figures.upstream("totalMs")),
      0.3,
    ),
  ],
};

export const nodeManyCold: ReportedRow = {
  id: "node-many-cold",
  work: "Real pods: 12 cold functions at once, pool of 3",
  metrics: {
    finishedMs: { label: "time until all are served", unit: "ms" },
    medianMs: { label: "time of the median call", unit: "ms" },
    podsMade,
    failed,
  },
  judge: (figures) => [
    againstUpstream("the last call", figures, "finishedMs", 0.85),
    againstUpstream("the median call", figures, "medianMs", 0.85),
    noneOf("no failed call", figures, "failed"),
  ],
};

export const nodeSharedPods: ReportedRow = {
  id: "node-shared-pods",
  work: "Real pods: 40 calls of 3 s at once for one cold function, 10 a pod",
  metrics: {
    p99Ms: { label: "p99 to the first byte", unit: "ms" },
    podsLoaded: { label: "pods loaded", unit: "pods" },
    servingPods: { label: "pods that answered", unit: "pods" },
    podsMade,
    failed,
  },
  judge: (figures) => [
    againstUpstream("p99", figures, "p99Ms", 1),
    noneOf("no failed call", figures, "failed"),
  ],
};

export const nodeWake: ReportedRow = {
  id: "node-wake",
  work: "Real pods: wake from zero",
  metrics: { totalMs: firstByte, addedMs: { label: "of it, after the pod is ready", unit: "ms" } },
  judge: (figures) => [
    againstUpstream("time", figures, "totalMs", 0.6),
    atMost(
      "time % a bare pod's",
      ratio(figures.ours("totalMs"), figures.of(BARE_POD, "totalMs")),
      1.15,
    ),
  ],
};

export const NODE_ROWS = [nodeColdStart, nodeManyCold, nodeSharedPods, nodeWake];

function againstUpstream(what: string, figures: Figures, metric: string, limit: number): Check {
  const share = ratio(figures.ours(metric), figures.upstream(metric));
  return atMost(`${what} % Fission's`, share, limit);
}
