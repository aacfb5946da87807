import { fixedKeepAlive, learnedKeepAlive } from "@fnexec/reaper";
import { atLeast, atMost, formatEstimate, ratio } from "../checks.js";
import { PLACEMENTS } from "../replay/placement.js";
import { replay } from "../replay/replay.js";
import type { FunctionOutcome } from "../replay/replay.js";
import { readTrace } from "../replay/trace.js";
import { OURS } from "../samples.js";
import type { LocalRow } from "../row.js";
import type { Sample, Samples } from "../samples.js";
import { percentile, sum } from "../statistics.js";

const FIXED = "fixed 10 min";
const COSTS = { idleMs: 600_000, startMs: 3000 };
const HOUR_MS = 3_600_000;

export const traceReplay: LocalRow = {
  id: "trace",
  work: "A real trace, against a fixed 10-minute keep-alive",
  metrics: {
    coldStarts: { label: "cold starts", unit: "starts" },
    podStarts: { label: "pod starts, pre-warms included", unit: "starts" },
    httpColdStarts: { label: "cold starts, HTTP functions", unit: "starts" },
    podHours: { label: "pod time", unit: "h" },
    httpPodHours: { label: "pod time, HTTP functions", unit: "h" },
    prewarms: { label: "pre-warms", unit: "starts" },
    coldP50: { label: "cold calls of the median function", unit: "%" },
    coldP75: { label: "cold calls of the p75 function", unit: "%" },
    coldP90: { label: "cold calls of the p90 function", unit: "%" },
  },
  headline: {
    against: FIXED,
    price(figures) {
      const starts = ratio(figures.ours("podStarts"), figures.of(FIXED, "podStarts"));
      if (Number.isNaN(starts.value)) return "at a price in pod starts that was not measured";
      return `at the price of ${formatEstimate(starts, "×")} as many pod starts`;
    },
  },
  async measure({ trace: dir, runs, quick }) {
    if (dir === undefined) return "it needs --trace DIR";
    const trace = (await readTrace(dir)).slice(0, quick ? 40 : undefined);
    const settings = PLACEMENTS.map((placement): [string, Samples] => {
      const seeds = Array.from({ length: placement === "random" ? runs : 1 }, (_, seed) => seed);
      const play = (makePolicy: typeof fixedKeepAlive): Sample[] =>
        seeds.map((seed) =>
          summarize(replay(trace, { ...COSTS, placement, seed, policy: makePolicy() })),
        );
      return [
        `${placement} placement`,
        { [OURS]: play(learnedKeepAlive), [FIXED]: play(fixedKeepAlive) },
      ];
    });
    return Object.fromEntries(settings);
  },
  judge(figures) {
    const gain = (metric: string) => ratio(figures.of(FIXED, metric), figures.ours(metric));
    return [
      atLeast("% fewer cold starts", gain("coldStarts"), 3),
      atLeast("% fewer on the HTTP functions", gain("httpColdStarts"), 2),
      atMost("% the pod time", ratio(figures.ours("podHours"), figures.of(FIXED, "podHours")), 1),
    ];
  },
};

function summarize(outcomes: FunctionOutcome[]): Sample {
  const http = outcomes.filter(({ trigger }) => trigger === "http");
  const coldShares = outcomes
    .filter((fn) => fn.calls > 0)
    .map((fn) => (100 * fn.coldStarts) / fn.calls);
  return {
    coldStarts: sum(outcomes.map((fn) => fn.coldStarts)),
    podStarts: sum(outcomes.map((fn) => fn.podStarts)),
    httpColdStarts: sum(http.map((fn) => fn.coldStarts)),
    podHours: sum(outcomes.map((fn) => fn.podMs)) / HOUR_MS,
    httpPodHours: sum(http.map((fn) => fn.podMs)) / HOUR_MS,
    prewarms: sum(outcomes.map((fn) => fn.prewarms)),
    coldP50: percentile(coldShares, 0.5),
    coldP75: percentile(coldShares, 0.75),
    coldP90: percentile(coldShares, 0.9),
  };
}
