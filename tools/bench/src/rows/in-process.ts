import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { atLeast, atMost, noneOf, ratio } from "../checks.js";
import { OURS } from "../samples.js";
import type { LocalRow } from "../row.js";
import type { Sample, Samples } from "../samples.js";

export const warmPath: LocalRow = {
  id: "warm-path",
  work: "Warm acquire and release in process, at 100 and 10,000 functions",
  metrics: {
    largeNs: { label: "a pair, with 100 busy functions of 10,000", unit: "ns" },
    neighboursNs: { label: "the same, made one after the other", unit: "ns" },
    smallNs: { label: "100 busy functions of 100", unit: "ns" },
    largeOneNs: { label: "1 busy function of 10,000", unit: "ns" },
    smallOneNs: { label: "1 busy function of 100", unit: "ns" },
    spreadNs: { label: "all 10,000 in turn", unit: "ns" },
    ioCalls: { label: "API calls and requests to pods", unit: "calls" },
  },
  measure: ({ runs, quick }) => runProgram("warm-path", [runs, quick ? 1000 : 10_000]),
  judge(figures, other) {
    const rate = { ...figures.ours("largeNs"), value: 1e9 / figures.ours("largeNs").value };
    const upstream = other("warm-http").upstream("pairsPerCpuSecond", "higher");
    return [
      atLeast("% upstream's rate over HTTP", ratio(rate, upstream), 100),
      noneOf("no I/O", figures, "ioCalls"),
    ];
  },
};

export const soak: LocalRow = {
  id: "soak",
  work: "Soak: 1,000,000 leases and 10,000 pod life cycles",
  metrics: {
    heapAfterMiB: { label: "heap at the end", unit: "MiB" },
    heapBeforeMiB: { label: "heap after warm-up", unit: "MiB" },
    timersAfter: { label: "timers at the end", unit: "timers" },
    timersBefore: { label: "timers after warm-up", unit: "timers" },
    socketsAfter: { label: "sockets at the end", unit: "sockets" },
    socketsBefore: { label: "sockets after warm-up", unit: "sockets" },
  },
  measure: ({ quick }) => runProgram("soak", [quick ? 500 : 10_000]),
  judge: (figures) => [
    atMost(
      "heap % that after warm-up",
      ratio(figures.ours("heapAfterMiB"), figures.ours("heapBeforeMiB")),
      1.1,
    ),
    atMost("timers %", ratio(figures.ours("timersAfter"), figures.ours("timersBefore")), 1.1),
    atMost("sockets %", ratio(figures.ours("socketsAfter"), figures.ours("socketsBefore")), 1.1),
  ],
};

/** Runs a program in a process of its own, so that it has a clean heap, and reads its samples. */
async function runProgram(name: string, args: number[]): Promise<Record<string, Samples>> {
  const program = fileURLToPath(new URL(`../in-process/${name}.js`, import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--expose-gc",
    program,
    ...args.map(String),
  ]);
  return { "in process": { [OURS]: JSON.parse(stdout) as Sample[] } };
}
