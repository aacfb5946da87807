import { setTimeout as delay } from "node:timers/promises";
import { kinds } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import { atMost, ratio } from "../checks.js";
import { ours } from "../rig/contenders.js";
import type { Router } from "../rig/router.js";
import type { Trial } from "../rig/trial.js";
import { until } from "../rig/until.js";
import type { ClusterRow } from "../row.js";
import { OURS } from "../samples.js";
import type { Sample } from "../samples.js";
import { median, percentile } from "../statistics.js";

const FLOOR = 20;
const POD_TIMES = { startMs: 1000, loadMs: 50 };
/** A pool of three keeps up with this at rest. The calls of a round span the floor's whole start. */
const CALL_EVERY_MS = 600;
const CALLS_A_ROUND = 3;

const PROVISIONING_ON = { ...ours, env: { EXECUTOR_PROVISIONED_CONCURRENCY_ENABLED: "true" } };

export const coldStartsWhileProvisioning: ClusterRow = {
  id: "provisioning",
  work: `Other functions' cold starts while ${FLOOR} pods are provisioned`,
  limits: ["raised"],
  metrics: {
    busyP95Ms: { label: "p95 while provisioning", unit: "ms" },
    restP95Ms: { label: "p95 at rest", unit: "ms" },
    floorMs: { label: `time until all ${FLOOR} are loading`, unit: "ms" },
  },
  async measure(rig, { runs, quick }) {
    const samples: Sample[] = [];
    for (let run = 0; run < runs; run++) {
      samples.push(
        await rig.trial(PROVISIONING_ON, (trial) => measureRounds(trial, quick ? 2 : 7)),
      );
    }
    return { [OURS]: samples };
  },
  judge: (figures) => [
    atMost("p95 % that at rest", ratio(figures.ours("busyP95Ms"), figures.ours("restP95Ms")), 1.25),
  ],
};

/** Rounds at rest and rounds beside a new warm floor take turns, with the same schedule of calls. */
async function measureRounds(trial: Trial, rounds: number): Promise<Sample> {
  const { kube } = trial.rig.cluster;
  trial.rig.setPodTimes(POD_TIMES);
  const { router, functions } = await trial.begin({ count: 1 + rounds * (2 * CALLS_A_ROUND + 1) });
  // A process's first cold start is its slowest, and would be counted at rest.
  await trial.poolAtRest();
  await router.call(functions.pop()!);

  const [restMs, busyMs, floorMs]: [number[], number[], number[]] = [[], [], []];
  for (let round = 0; round < rounds; round++) {
    const firstAfterMs = ((round + 0.5) / rounds) * CALL_EVERY_MS;
    const callSome = () => timeCalls(router, functions.splice(0, CALLS_A_ROUND), firstAfterMs);
    await trial.poolAtRest();
    restMs.push(...(await callSome()));

    await trial.poolAtRest();
    const { metadata } = functions.pop()!;
    const spec = { provisionedConcurrency: { target: FLOOR } };
    await kube.patch(kinds.Function, metadata, { spec });
    const startedAt = performance.now();
    const loads = () => trial.loads.filter(({ functionUid }) => functionUid === metadata.uid);
    const filled = until("the floor is filled", () => loads().length >= FLOOR);
    const [timesMs, filledAt] = await Promise.all([
      callSome(),
      filled.then(() => performance.now()),
    ]);
    busyMs.push(...timesMs);
    floorMs.push(filledAt - startedAt);
  }
  return {
    busyP95Ms: percentile(busyMs, 0.95),
    restP95Ms: percentile(restMs, 0.95),
    floorMs: median(floorMs),
  };
}

function timeCalls(
  router: Router,
  functions: FunctionResource[],
  firstAfterMs: number,
): Promise<number[]> {
  return Promise.all(
    functions.map(async (fn, index) => {
      await delay(firstAfterMs + index * CALL_EVERY_MS);
      return (await router.call(fn)).firstByteMs;
    }),
  );
}
