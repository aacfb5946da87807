import type { Metric, Sample } from "../../../tools/bench/src/row.ts";
import { POOL_SIZE } from "./stage.ts";
import type { Stage } from "./stage.ts";
import { timeBurst, timeCall } from "./timed-calls.ts";

export interface NodeRow {
  id: string;
  work: string;
  metrics: Record<string, Metric>;
  /** Begins with no function. */
  measure(stage: Stage): Promise<Sample[]>;
}

const CALL_LIMIT_MS = 60_000;
const BURST_CAP_MS = 40_000;
const LONG_CALL_MS = 3000;

const failed = { label: "failed", unit: "calls" };
const podsMade = { label: "made", unit: "pods" };

/** With `quick`, at the smallest scale that still does each row's work. */
export function nodeRows(quick: boolean): NodeRow[] {
  return quick
    ? [coldStart(2), manyCold(4), sharedPods(20), wake(1)]
    : [coldStart(7), manyCold(12), sharedPods(40), wake(3)];
}

function coldStart(count: number): NodeRow {
  return {
    id: "node-cold-start",
    work: "Cold start from a warm pool",
    metrics: { totalMs: { label: "time to the first byte", unit: "ms" } },
    async measure(stage) {
      const samples: Sample[] = [];
      for (const name of await stage.createFunctions(count, "poolmgr")) {
        await stage.untilAtRest();
        const { totalMs } = await timeCall(stage.urlOf(name), AbortSignal.timeout(CALL_LIMIT_MS));
        samples.push({ totalMs });
      }
      return samples;
    },
  };
}

function manyCold(count: number): NodeRow {
  return {
    id: "node-many-cold",
    work: `${count} different cold functions at once, pool of ${POOL_SIZE}`,
    metrics: { finishedMs: { label: "all served", unit: "ms" }, podsMade, failed },
    async measure(stage) {
      const names = await stage.createFunctions(count, "poolmgr");
      return [await burst(stage, names)];
    },
  };
}

function sharedPods(count: number): NodeRow {
  return {
    id: "node-shared-pods",
    work: `${count} requests of 3 s at once for one cold function, \`requestsPerPod\` 10`,
    metrics: {
      p99Ms: { label: "p99", unit: "ms" },
      podsLoaded: { label: "loaded", unit: "pods" },
      servingPods: { label: "answered", unit: "pods" },
      podsMade,
      failed,
    },
    async measure(stage) {
      const [name = ""] = await stage.createFunctions(1, "poolmgr", "--requestsperpod", "10");
      return [await burst(stage, Array<string>(count).fill(name), LONG_CALL_MS)];
    },
  };
}

function wake(count: number): NodeRow {
  return {
    id: "node-wake",
    work: "Wake from zero",
    metrics: {
      totalMs: { label: "time to the first byte", unit: "ms" },
      addedMs: { label: "of it, after the pod is ready", unit: "ms" },
    },
    async measure(stage) {
      const call = (name: string) =>
        timeCall(stage.urlOf(name), AbortSignal.timeout(CALL_LIMIT_MS));
      const scale = ["--minscale", "0", "--maxscale", "1"];
      const names = await stage.createFunctions(count, "newdeploy", ...scale);
      await Promise.all(names.map(call));
      await stage.scaleToZero();
      await stage.untilAtRest();

      const samples: Sample[] = [];
      for (const name of names) {
        const { pod, firstByteAt, totalMs } = await call(name);
        await stage.untilAtRest();
        const readyAt = stage.pods.history.get(pod)?.readyAt;
        if (readyAt === undefined) throw new Error(`${pod} answered, but was never seen ready`);
        samples.push({ totalMs, addedMs: firstByteAt - readyAt });
      }
      return samples;
    },
  };
}

/** Pods are counted once the pool is at rest again, so that late loads and refills are included. */
async function burst(stage: Stage, names: string[], workMs = 0): Promise<Sample> {
  await stage.untilAtRest();
  const startedAt = performance.now();
  const urls = names.map((name) => stage.urlOf(name, workMs));
  const outcome = await timeBurst(urls, (ms) => ms > BURST_CAP_MS || stage.isAtQuota);
  if (!outcome.cutOff) await stage.untilAtRest();
  const pods = [...stage.pods.history.values()];
  return {
    ...outcome,
    podsMade: pods.filter(({ createdAt }) => createdAt > startedAt).length,
    podsLoaded: pods.filter(({ functionName = "" }) => names.includes(functionName)).length,
  };
}
