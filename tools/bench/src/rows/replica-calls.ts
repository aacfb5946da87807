import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import type { FunctionSpec } from "@fnexec/core";
import { connectExecutor, createHandler } from "@fnexec/http";
import type { RemoteExecutor } from "@fnexec/http";
import { atLeast, atMost, noneOf } from "../checks.js";
import { startEmbedded } from "../in-process/embedded.js";
import type { LocalRow } from "../row.js";
import { OURS } from "../samples.js";
import type { Sample } from "../samples.js";
import { sum } from "../statistics.js";

const REPLICAS = 3;
const CALLERS_PER_REPLICA = 4;
/** For how long a call holds its slot. */
const CALL_MS = 10;
const WITH_ROOM: FunctionSpec = { concurrency: 500, requestsPerPod: 2 };
const CROWDED: FunctionSpec = { concurrency: 2, requestsPerPod: 2 };

export const replicaCalls: LocalRow = {
  id: "replica-calls",
  work: "Steady calls from 3 replicas",
  metrics: {
    requestsPerCall: { label: "requests to the leader, cold starts included", unit: "a call" },
    crowdedRequestsPerCall: { label: "the same with 12 callers for 4 slots", unit: "a call" },
    leastShare: { label: "then, the least served replica", unit: "of an equal share" },
    overLimit: { label: "calls past a pod's limit", unit: "calls" },
    misbilled: { label: "calls metered never or twice", unit: "calls" },
  },
  async measure({ runs, quick }) {
    const samples: Sample[] = [];
    for (let run = 0; run < runs; run++) {
      const roomy = await callSteadily(WITH_ROOM, quick ? 1000 : 5000);
      const crowded = await callSteadily(CROWDED, quick ? 1000 : 5000);
      samples.push({
        requestsPerCall: roomy.requestsPerCall,
        crowdedRequestsPerCall: crowded.requestsPerCall,
        leastShare: crowded.leastShare,
        overLimit: roomy.overLimit + crowded.overLimit,
        misbilled: roomy.misbilled + crowded.misbilled,
      });
    }
    return { "in process": { [OURS]: samples } };
  },
  judge: (figures) => [
    atMost("% requests a call", figures.ours("requestsPerCall"), 0.1, ""),
    atLeast("each replica gets % of an equal share", figures.ours("leastShare"), 0.8, ""),
    noneOf("no call past a limit", figures, "overLimit"),
    noneOf("each call metered once", figures, "misbilled"),
  ],
};

/** Every caller takes a slot, holds it for a moment, and at once calls again. */
async function callSteadily(spec: FunctionSpec, durationMs: number) {
  const embedded = await startEmbedded([{ count: 1, spec }]);
  const { executor } = embedded;
  const fn = embedded.keys[0]![0]!;
  const counts = { requests: 0, metered: 0, overLimit: 0 };
  executor.on("leaseEnded", () => counts.metered++);
  const server = createServer(createHandler({ executor })).on("request", () => counts.requests++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const urls = [`http://127.0.0.1:${(server.address() as AddressInfo).port}`];

  const runningOn = new Map<string, number>();
  const endAt = performance.now() + durationMs;
  async function caller(client: RemoteExecutor): Promise<number> {
    let calls = 0;
    for (; performance.now() < endAt; calls++) {
      const lease = await client.acquire(fn);
      const pod = lease.pod!.uid;
      const running = (runningOn.get(pod) ?? 0) + 1;
      runningOn.set(pod, running);
      if (running > spec.requestsPerPod!) counts.overLimit++;
      await delay(CALL_MS);
      runningOn.set(pod, runningOn.get(pod)! - 1);
      lease.release();
    }
    return calls;
  }
  async function replica(): Promise<number> {
    const client = connectExecutor({ urls });
    const callers = Array.from({ length: CALLERS_PER_REPLICA }, () => caller(client));
    return sum(await Promise.all(callers).finally(() => client.close()));
  }

  try {
    const served = await Promise.all(Array.from({ length: REPLICAS }, replica));
    const calls = sum(served);
    return {
      requestsPerCall: counts.requests / calls,
      leastShare: Math.min(...served) / (calls / REPLICAS),
      overLimit: counts.overLimit,
      misbilled: Math.abs(counts.metered - calls),
    };
  } finally {
    server.close().closeAllConnections();
    await embedded.stop();
  }
}
