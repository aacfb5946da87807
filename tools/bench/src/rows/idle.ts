import { setTimeout as delay } from "node:timers/promises";
import { noneOf } from "../checks.js";
import type { Trial } from "../rig/trial.js";
import type { ClusterRow } from "../row.js";
import type { Sample } from "../samples.js";

/** Longer than the interval of the orphan sweep. */
const WINDOW_MS = 65_000;
/** The last API call of a cold start is its function's `Ready` condition, 10 s later. */
const SETTLE_MS = 15_000;
const EXEMPT = /[?&]watch=(true|1)|\/leases\b|\/metrics\.k8s\.io\//;

export const idleApiCalls: ClusterRow = {
  id: "idle",
  work: "65 idle seconds",
  limits: ["raised"],
  metrics: {
    apiCalls: {
      label: "API calls, other than watches, the leader lease and pod metrics",
      unit: "calls",
    },
  },
  async measure(rig, { runs, quick }) {
    // Nothing is timed, so all runs share one wait.
    const samples = rig.contenders.map(async (contender) => {
      const run = () =>
        rig.trial(contender, (trial) => countCalls(trial, quick ? 8000 : WINDOW_MS));
      return [contender.name, await Promise.all(Array.from({ length: runs }, run))] as const;
    });
    return Object.fromEntries(await Promise.all(samples));
  },
  judge: (figures) => [noneOf("no call", figures, "apiCalls")],
};

async function countCalls(trial: Trial, windowMs: number): Promise<Sample> {
  const proxy = await trial.useProxy();
  const { router, functions } = await trial.begin({ count: 10, spec: { idletimeout: 3600 } });
  for (const fn of functions.slice(0, 5)) await router.call(fn);
  await trial.poolAtRest(SETTLE_MS);
  const before = proxy.calls.length;
  await delay(windowMs);
  const calls = proxy.calls.slice(before).filter((call) => !EXEMPT.test(call));
  if (calls[0]) console.error(`  ${trial.contender.name} called, for one: ${calls[0]}`);
  return { apiCalls: calls.length };
}
