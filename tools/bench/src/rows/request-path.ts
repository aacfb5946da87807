import { fork } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { atMost, ratio } from "../checks.js";
import type { Check } from "../checks.js";
import type { Figures } from "../figures.js";
import { REQUEST_COSTS, compareRequestCosts, POSTED } from "../request-cost.js";
import type { CpuMeter } from "../request-cost.js";
import { BARE, bareProxyTo, oursWithInvokeRoute } from "../rig/contenders.js";
import type { ExecutorProcess } from "../rig/executor-process.js";
import { repeatRequest, requestBytes } from "../rig/hammer.js";
import type { Rig } from "../rig/rig.js";
import type { Trial } from "../rig/trial.js";
import type { ClusterRow, LocalRow } from "../row.js";
import { OURS } from "../samples.js";
import type { Sample, Samples } from "../samples.js";

const CALLER_HEADERS = ["User-Agent: bench/1.0", "Accept: */*", "Accept-Encoding: gzip"];
/** The callers that in-process/fetch-caller.ts knows, by the names of their contenders. */
const CALLERS = { [OURS]: "executor", [BARE]: "bare", "Node's fetch": "global" };

export const invokeRoute: ClusterRow = {
  id: "invoke",
  work: "A request through the invoke route",
  limits: ["raised"],
  metrics: REQUEST_COSTS,
  headline: { against: BARE },
  async measure(rig, { runs, quick }) {
    const samples: Samples = {};
    for (let run = 0; run < runs; run++) {
      const ours = await rig.trial(oursWithInvokeRoute, async (trial) => {
        const costs = await compareProxies(rig, trial, quick);
        addRun(samples, costs);
        return costs.get(OURS)!;
      });
      if (ours.broken) (samples[OURS] ??= []).push(ours);
    }
    return samples;
  },
  judge: (figures) => againstBare(figures, "proxy", 1.2),
};

export const executorFetch: LocalRow = {
  id: "fetch",
  work: "A request with `executor.fetch`",
  metrics: REQUEST_COSTS,
  headline: { against: BARE },
  async measure({ runs, quick }) {
    const pod = createServer((request, response) => {
      response.setHeader("content-type", "application/json");
      request.resume().on("end", () => response.end('{"hello":"world"}'));
    });
    await once(pod.listen(0, "127.0.0.1"), "listening");
    try {
      const samples: Samples = {};
      for (let run = 0; run < runs; run++) {
        addRun(samples, await compareCallers((pod.address() as AddressInfo).port, quick));
      }
      return { "in process": samples };
    } finally {
      pod.close().closeAllConnections();
    }
  },
  judge: (figures) => againstBare(figures, "request", 1.5),
};

/** All proxies lead to one pod, which our executor has loaded. */
async function compareProxies(rig: Rig, trial: Trial, quick: boolean) {
  const { executor, router, functions } = await trial.begin({
    count: 1,
    spec: { requestsPerPod: 100, idletimeout: 3600 },
  });
  const fn = functions[0]!;
  const address = await router.addressOf(fn);
  await router.unTap(fn, address);
  await trial.poolAtRest();

  const path = `/fission-function/${trial.namespace}/${fn.metadata.name}`;
  const meterOf =
    (proxy: ExecutorProcess, port: number): CpuMeter =>
    async (method, count) => {
      const request = requestBytes(path, method === "POST" ? POSTED : undefined, CALLER_HEADERS);
      const beforeMs = proxy.cpuMs();
      await repeatRequest(port, request, { count, expected: fn.metadata.uid });
      return proxy.cpuMs() - beforeMs;
    };
  const bare = await trial.launchBeside(bareProxyTo(address));
  const meters = new Map([
    [OURS, meterOf(executor, executor.port)],
    [BARE, meterOf(bare, bare.port)],
  ]);
  for (const upstream of rig.contenders.flatMap((it) => it.routerFor?.(executor.port) ?? [])) {
    const proxy = await trial.launchBeside(upstream);
    meters.set(upstream.name, meterOf(proxy, proxy.internalPort));
  }
  return compareRequestCosts(meters, quick);
}

/** Each caller has a process of its own, so that it shares no heap and no compiled code. */
async function compareCallers(podPort: number, quick: boolean) {
  const program = new URL("../in-process/fetch-caller.js", import.meta.url);
  const children: ChildProcess[] = [];
  try {
    const meters = new Map<string, CpuMeter>();
    for (const [name, caller] of Object.entries(CALLERS)) {
      const child = fork(program, [caller, String(podPort)]);
      children.push(child);
      await nextMessage(child);
      meters.set(name, (method, count) => {
        child.send({ method, count });
        return nextMessage(child);
      });
    }
    return await compareRequestCosts(meters, quick);
  } finally {
    for (const child of children) child.kill("SIGKILL");
  }
}

function nextMessage(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error("a caller's process ended"));
    child.once("exit", fail).once("message", (message: number) => {
      child.off("exit", fail);
      resolve(message);
    });
  });
}

function addRun(samples: Samples, run: Map<string, Sample>): void {
  for (const [name, sample] of run) (samples[name] ??= []).push(sample);
}

function againstBare(figures: Figures, what: string, limit: number): Check[] {
  const cost = (metric: string) => ratio(figures.ours(metric), figures.of(BARE, metric));
  return [
    atMost(`a GET costs % a bare ${what}'s`, cost("getUs"), limit),
    atMost(`a POST costs % a bare ${what}'s`, cost("postUs"), limit),
  ];
}
