// This program prints the longest turn of the event loop in each phase of an executor's life.
// Its argument is the number of functions.
import { once } from "node:events";
import { createServer } from "node:http";
import type { RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { kinds } from "@fnexec/core";
import type { Executor } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { createHandler, metricsPage, registerMetrics } from "@fnexec/http";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { Registry } from "prom-client";
import { createEnvironment, createFunctions, inParallel } from "../resources.js";
import type { Sample } from "../samples.js";
import { ManyFunctions } from "./many-functions.js";

/** More functions are called than have series of their own, so that a scrape has its full size. */
const CALLED = 1200;
const STATUS_PAGES = "../../../../examples/executor-server/dist/status/status-pages.js";

const count = Number(process.argv[2] ?? 100_000);
const sample: Sample = {};

/**
 * Records the longest gap between the ticks of a timer while `work` runs. A gap counts for no more
 * than the CPU time that this process used in it, so that other programs do not add to it.
 */
async function measure(metric: string, work: () => Promise<unknown>): Promise<void> {
  let [longestMs, at, cpu] = [0, performance.now(), process.cpuUsage()];
  const timer = setInterval(() => {
    const { user, system } = process.cpuUsage(cpu);
    longestMs = Math.max(longestMs, Math.min(performance.now() - at, (user + system) / 1000));
    [at, cpu] = [performance.now(), process.cpuUsage()];
  }, 1);
  await work();
  await delay(10);
  clearInterval(timer);
  sample[metric] = Math.max(longestMs, sample[metric] ?? 0);
}

/** Serves the pages as `executor-server` does. Returns a function that reads one and gives its size. */
async function servePages(executor: Executor): Promise<(path: string) => Promise<number>> {
  const { statusPages } = (await import(new URL(STATUS_PAGES, import.meta.url).href)) as {
    statusPages(this: void, executor: Executor, cluster: object): Record<string, RequestListener>;
  };
  const registry = new Registry();
  registerMetrics(executor, registry);
  const status = statusPages(executor, { specErrors: () => [] });
  const pages = { ...status, "/metrics": metricsPage(registry) };
  const server = createServer(createHandler({ executor, pages, registry })).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return async (path) => {
    const response = await fetch(url + path);
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    let bytes = 0;
    for await (const chunk of response.body!) bytes += (chunk as Uint8Array).length;
    return bytes;
  };
}

const cluster = await startLocalCluster({ pods: {} });
const environment = await createEnvironment(cluster.kube, "default");
const secret = { namespace: "default", name: "shared" };
await cluster.kube.create(kinds.Secret, { metadata: secret, data: { key: "MQ==" } });
const spec = { secrets: [secret] };
const [template] = await createFunctions(cluster.kube, "default", { count: 1, spec });
const functions = new ManyFunctions(template!, count);
const specializer = { preparePod: <Pod>(pod: Pod) => pod, specialize: async () => {} };
const executor = createExecutor({
  kube: functions.clientOver(cluster.kube),
  types: [poolmgr({ specializer })],
});
const read = await servePages(executor);
await read("/healthz");

/** A watch event takes a moment to reach the executor's queues. */
const settled = () => delay(100).then(() => executor.settled());

await measure("startMs", () => executor.start().then(settled));
sample.targets = executor.snapshot().functions.length;
await inParallel(Math.min(CALLED, count), async (index) => {
  (await executor.acquire(`fn-${index}`)).release();
  await delay(0);
  await executor.services.retire(`fn-${index}`);
});
await settled();

await measure("scrapeMs", async () => (sample.scrapeMiB = (await read("/metrics")) / 2 ** 20));
await measure("statusMs", () => read("/status/state"));
await measure("statusMs", () => read("/v2/debugInfo"));
const edit = { spec: { runtime: { image: "test.invalid/node-env:2" } } };
await measure("editMs", () =>
  cluster.kube.patch(kinds.Environment, environment.metadata, edit).then(settled),
);
await measure("editMs", () =>
  cluster.kube.patch(kinds.Secret, secret, { data: { key: "Mg==" } }).then(settled),
);
await measure("deletionMs", () => functions.deleteDownTo(count / 2).then(settled));
await measure("deletionMs", () => functions.deleteUnseen().then(settled));
sample.functionsLeft = executor.snapshot().functions.length;

await executor.stop();
await cluster.stop();
console.log(JSON.stringify(sample));
