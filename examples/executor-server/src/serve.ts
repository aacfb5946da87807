import { once } from "node:events";
import { keyOf } from "@fnexec/core";
import type { Executor, Logger } from "@fnexec/core";
import { createHandler, metricsPage, registerMetrics } from "@fnexec/http";
import { Registry, collectDefaultMetrics } from "prom-client";
import { assembleExecutor } from "./assemble.js";
import { openCluster } from "./cluster.js";
import type { Cluster } from "./cluster.js";
import { listen } from "./listener.js";
import type { Listener } from "./listener.js";
import { createLogger } from "./logging.js";
import type { Settings } from "./settings/settings.js";
import { statusPages, statusSite } from "./status/status-pages.js";

/** How long the last bytes of responses may take to leave, once their functions have finished. */
const FLUSH_MS = 2000;

/** Runs the executor until `signal` aborts, then drains it. Rejects if it cannot start. */
export async function serve(settings: Settings, signal: AbortSignal): Promise<void> {
  const logger = createLogger(settings.log);
  for (const notice of settings.notices) logger.warn({}, notice);

  const stops: (() => Promise<unknown>)[] = [];
  try {
    if (settings.tracing) {
      const { startTracing } = await import("./tracing.js");
      stops.push(await startTracing(settings.tracing, logger));
    }
    const cluster = await openCluster(settings, logger);
    stops.push(() => cluster.stop());
    const executor = assembleExecutor(settings, cluster, logger);

    // Ports open first, so that one in use fails the start before anything is written to the cluster.
    // They close last, since routers give slots back while the executor drains.
    const listeners: Listener[] = [];
    stops.push(() => Promise.all(listeners.map((listener) => listener.close(FLUSH_MS))));
    for await (const listener of openPorts(settings, executor, cluster, logger)) {
      listeners.push(listener);
    }
    stops.push(() => executor.stop({ drainTimeoutMs: settings.serving.drainTimeoutMs }));
    await executor.start({ signal });
    announce(settings, executor, listeners[0]!.url, logger);

    if (!signal.aborted) await once(signal, "abort");
    logger.info({}, "draining");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
}

/** Yields the API's listener first. */
async function* openPorts(
  { serving, auth, tracing }: Settings,
  executor: Executor,
  cluster: Cluster,
  logger: Logger,
): AsyncGenerator<Listener> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  registerMetrics(executor, registry, { maxFunctions: serving.maxMetricFunctions });
  const metrics = metricsPage(registry);
  const status = statusPages(executor, cluster);

  const handler = createHandler({
    executor,
    ...auth,
    ...serving.forRouters,
    invoke: serving.invoke,
    pages: { ...(serving.statusPage && status), ...(!serving.metrics && { "/metrics": metrics }) },
    registry,
    tracing: tracing !== undefined,
    logger,
  });
  yield await listen(handler, serving.api, "--port");
  if (serving.metrics) {
    const listener = await listen(metrics, serving.metrics, "METRICS_ADDR");
    logger.info({ url: `${listener.url}/metrics` }, "serving metrics");
    yield listener;
  }
  if (serving.status) {
    const listener = await listen(statusSite(status), serving.status, "--status-port");
    logger.info({ url: `${listener.url}/status` }, "serving the status page");
    yield listener;
  }
}

function announce(settings: Settings, executor: Executor, url: string, logger: Logger): void {
  logger.info({ url, state: executor.state }, "serving");
  const { serving, log, auth } = settings;
  if (log.format !== "text" || auth.authSecret) return;

  const lines = serving.statusPage ? [`Watch it:  ${url}/status`] : [];
  if (serving.invoke) {
    const keys = executor.snapshot().functions.map(keyOf);
    const key = keys.includes("default/hello") ? "default/hello" : keys[0];
    const path = key === "default/hello" ? "hello?name=Mars" : key?.replace(/^default\//, "");
    lines.unshift(`Try it:    curl '${url}/fission-function/${path ?? "NAME"}'`);
  }
  if (lines.length > 0) process.stdout.write(`\n  ${lines.join("\n  ")}\n\n`);
}
