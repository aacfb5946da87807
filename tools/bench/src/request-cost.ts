// How the rows that measure the CPU time of one request compare their contenders.
import type { Metric } from "./row.js";
import type { Sample } from "./samples.js";

export type Method = "GET" | "POST";

/** Has a contender make or serve `count` requests, and resolves to the CPU time that it used. */
export type CpuMeter = (method: Method, count: number) => Promise<number>;

/** Every POST sends this: about 1 KiB of JSON. */
export const POSTED = { text: "x".repeat(1000) };

export const REQUEST_COSTS = {
  getUs: { label: "CPU time per GET", unit: "µs" },
  postUs: { label: "CPU time per POST of 1 KiB", unit: "µs" },
} satisfies Record<string, Metric>;

const METRICS = [
  ["GET", "getUs"],
  ["POST", "postUs"],
] as const;
const REQUESTS_PER_TURN = 4000;
/** The warm-up is a count and not a time, so that the JIT compiler gets as far on a slow machine. */
const WARM_UP_TURNS = 2;

/**
 * One run of each contender, by its name. They take short turns, so that the machine's other load
 * affects all alike. A meter gives its time in milliseconds.
 */
export async function compareRequestCosts(
  meters: ReadonlyMap<string, CpuMeter>,
  quick: boolean,
): Promise<Map<string, Sample>> {
  const turns = quick ? 2 : 5;
  const samples = new Map([...meters.keys()].map((name) => [name, { getUs: 0, postUs: 0 }]));
  for (let turn = -WARM_UP_TURNS; turn < turns; turn++) {
    for (const [method, metric] of METRICS) {
      for (const [name, meter] of meters) {
        const cpuMs = await meter(method, REQUESTS_PER_TURN);
        if (turn >= 0) samples.get(name)![metric] += (1000 * cpuMs) / (turns * REQUESTS_PER_TURN);
      }
    }
  }
  return samples;
}
