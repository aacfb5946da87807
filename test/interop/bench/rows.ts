import { setTimeout as delay } from "node:timers/promises";
import type { Sample } from "../../../tools/bench/src/row.ts";
import {
  BARE_POD,
  nodeColdStart,
  nodeManyCold,
  nodeSharedPods,
  nodeWake,
} from "../../../tools/bench/src/rows/full-node.ts";
import { median } from "../../../tools/bench/src/statistics.ts";
import type { Stage } from "./stage.ts";
import { timeBurst, timeCall } from "./timed-calls.ts";
import type { TimedCall } from "./timed-calls.ts";

/** One run. `phase` goes from 0 towards 1 over the runs. */
type Measure = (stage: Stage, phase: number) => Promise<Sample>;

export interface NodeRow {
  id: string;
  /** Begins with no function. */
  measure: Measure;
  /** A contender without an executor. It follows our run, and finds that run's functions. */
  baseline?: { name: string; measure: Measure };
}

const BURST_CAP_MS = 40_000;
const LONG_CALL_MS = 3000;
/** The kubelet looks at its containers, and probes them, this often. */
const KUBELET_PERIOD_MS = 1000;

/** With `quick`, at the smallest scale that still does each row's work. */
export function nodeRows({ quick, calls }: { quick: boolean; calls: number }): NodeRow[] {
  return [coldStart(calls), manyCold(quick ? 4 : 12), wake(calls), sharedPods(quick ? 20 : 40)];
}

function coldStart(count: number): NodeRow {
  return {
    id: nodeColdStart.id,
    async measure(stage) {
      const names = await stage.createFunctions(count, "poolmgr");
      return timeColdStarts(stage, names, (name) => timeCall(stage.urlOf(name)));
    },
  };
}

/** The median time of the first call of each function, each from a pool at rest. */
export async function timeColdStarts(
  stage: Stage,
  names: string[],
  call: (name: string) => Promise<TimedCall>,
): Promise<Sample> {
  const timesMs: number[] = [];
  for (const name of names) {
    await stage.untilAtRest();
    timesMs.push((await call(name)).totalMs);
  }
  return { totalMs: median(timesMs) };
}

function manyCold(count: number): NodeRow {
  return {
    id: nodeManyCold.id,
    measure: async (stage) => burst(stage, await stage.createFunctions(count, "poolmgr")),
  };
}

function sharedPods(count: number): NodeRow {
  return {
    id: nodeSharedPods.id,
    async measure(stage) {
      const [name = ""] = await stage.createFunctions(1, "poolmgr", "--requestsperpod", "10");
      return burst(stage, Array<string>(count).fill(name), LONG_CALL_MS);
    },
  };
}

function wake(count: number): NodeRow {
  /**
   * A rest ends at a fixed time after the kubelet's last report. The pause spreads the starts
   * evenly over the kubelet's period, so that no moment in it is favoured.
   */
  const rest = async (stage: Stage, step: number): Promise<void> => {
    await stage.untilAtRest();
    await delay((step / count) * KUBELET_PERIOD_MS);
  };
  return {
    id: nodeWake.id,
    async measure(stage, phase) {
      const scale = ["--minscale", "0", "--maxscale", "1"];
      const names = await stage.createFunctions(count, "newdeploy", ...scale);
      await Promise.all(names.map((name) => timeCall(stage.urlOf(name))));
      await stage.scaleToZero();

      const calls: TimedCall[] = [];
      for (const [index, name] of names.entries()) {
        await rest(stage, index + phase);
        calls.push(await timeCall(stage.urlOf(name)));
      }
      await stage.untilAtRest();
      const addedMs = calls.map(({ pod, firstByteAt }) => {
        const readyAt = stage.pods.history.get(pod)?.readyAt;
        if (readyAt === undefined) throw new Error(`${pod} answered, but was never seen ready`);
        return firstByteAt - readyAt;
      });
      return { totalMs: median(calls.map((it) => it.totalMs)), addedMs: median(addedMs) };
    },
    baseline: {
      name: BARE_POD,
      async measure(stage, phase) {
        const timesMs: number[] = [];
        for (const [index, { spec }] of (await stage.functionDeployments()).entries()) {
          await rest(stage, index + phase);
          timesMs.push(await stage.timeBarePod(spec.template.spec));
        }
        return { totalMs: median(timesMs) };
      },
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
