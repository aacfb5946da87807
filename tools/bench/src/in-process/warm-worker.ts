// A worker thread: keeps an executor warm, and answers each message with the cost of its leases.
import { setTimeout as delay } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { inParallel } from "../resources.js";
import { leaseInTurn, startEmbedded } from "./embedded.js";
import type { Embedded } from "./embedded.js";

export interface WarmCost {
  pairNs: number;
  ioCalls: number;
}

/** Only `busy` functions are called. They are spread evenly among all, or were created in a row. */
export interface WarmLoad {
  busy: number;
  areNeighbours?: boolean;
}

const PAIRS = 500_000;
/** The last API call of a cold start is its function's `Ready` condition, 10 s later. */
const QUIET_MS = 11_000;

/** Every function has a loaded pod. */
async function startWarm(count: number): Promise<Embedded> {
  const embedded = await startEmbedded([{ count, spec: { idletimeout: 3600 } }]);
  const { executor, keys } = embedded;
  await inParallel(count, (index) => leaseInTurn(executor, [keys[0]![index]!], 1));
  await executor.settled();
  for (let before = -1; before < embedded.counts.apiCalls; await delay(QUIET_MS)) {
    before = embedded.counts.apiCalls;
  }
  return embedded;
}

/** Measures CPU time, so that the garbage collector's threads count and other programs do not. */
async function nanosecondsPerPair(
  { executor, keys }: Embedded,
  { busy, areNeighbours }: WarmLoad,
): Promise<number> {
  const all = keys[0]!;
  const chosen = areNeighbours
    ? all.slice(all.length / 2, all.length / 2 + busy)
    : all.filter((_, index) => index % (all.length / busy) === 0);
  await leaseInTurn(executor, chosen, PAIRS / 5);
  const before = process.cpuUsage();
  await leaseInTurn(executor, chosen, PAIRS);
  const { user, system } = process.cpuUsage(before);
  return (1000 * (user + system)) / PAIRS;
}

async function measure(embedded: Embedded, load: WarmLoad): Promise<WarmCost> {
  const ioCalls = (): number => embedded.counts.apiCalls + embedded.counts.loads;
  gc!();
  const before = ioCalls();
  const pairNs = await nanosecondsPerPair(embedded, load);
  // Any I/O that the leases deferred begins now, so that it is counted.
  await delay(100);
  return { pairNs, ioCalls: ioCalls() - before };
}

const port = parentPort!;
const embedded = await startWarm(workerData as number);
port.on(
  "message",
  (load: WarmLoad) => void measure(embedded, load).then((it) => port.postMessage(it)),
);
port.postMessage("ready");
