import type { Executor, NamespacedName } from "@fnexec/core";
import { LRUCache } from "lru-cache";
import { Counter, Histogram, exponentialBuckets } from "prom-client";
import type { Registry } from "prom-client";
import { FUNCTION_LABELS, functionLabelsOf, functionOf } from "./function-labels.js";
import { onRejection } from "./rejections.js";
import { SeriesLimit } from "./series-limit.js";

type Labels = Record<string, string>;

/** How many deleted functions are remembered, so that their last events bring no series back. */
const REMEMBERED_DELETIONS = 10_000;
const SUCCESS = { outcome: "success" };
const ERROR = { outcome: "error" };

/** Registers the counters and the histogram that have series by function. */
export function registerFunctionMetrics(
  executor: Executor,
  registry: Registry,
  maxFunctions: number,
): void {
  const registers = [registry];
  const removers: ((fn: NamespacedName) => void)[] = [];

  /** Returns what gives a function's labels in the metric. `variants` are its further labels. */
  const limited = (metric: Counter | Histogram, variants: Labels[] = [{}]) => {
    const limit = new SeriesLimit(maxFunctions);
    removers.push((fn) => {
      if (!limit.release(fn)) return;
      for (const variant of variants) metric.remove({ ...functionLabelsOf(fn), ...variant });
    });
    return (fn: NamespacedName) => functionLabelsOf(limit.admit(functionOf(fn)));
  };
  const counter = (name: string, help: string, variants: Labels[] = [{}]) => {
    const labelNames = [...FUNCTION_LABELS, ...Object.keys(variants[0]!)];
    const metric = new Counter({ name, help, labelNames, registers });
    const labelsOf = limited(metric, variants);
    return (fn: NamespacedName, variant?: Labels) => metric.inc({ ...labelsOf(fn), ...variant });
  };

  const countStart = counter("fission_function_cold_starts_total", "Services brought up.");
  const countStartError = counter(
    "fission_function_cold_start_errors_total",
    "Attempts to bring a service up that failed.",
  );
  const countRejection = counter(
    "fission_executor_specializations_rejected_total",
    "Requests of routers that were refused at a limit.",
  );
  const countEagerStart = counter(
    "fission_provisioned_eager_specializations_total",
    "Attempts to start a pod for a warm floor.",
    [SUCCESS, ERROR],
  );
  const countTransition = counter(
    "fission_provisioned_window_transitions_total",
    "Changes of a warm floor as a window opened or closed.",
  );
  const running = new Histogram({
    name: "fission_function_running_seconds",
    help: "Time from a service's start to its last use, observed when it is retired.",
    labelNames: FUNCTION_LABELS,
    buckets: exponentialBuckets(1, 2, 16),
    registers,
  });
  const runningLabelsOf = limited(running);

  const deleted = new LRUCache<string, true>({ max: REMEMBERED_DELETIONS });

  executor.on("coldStart", ({ function: fn, forWarmFloor, error }) => {
    if (deleted.has(fn.uid)) return;
    (error ? countStartError : countStart)(fn);
    if (forWarmFloor) countEagerStart(fn, error ? ERROR : SUCCESS);
  });
  executor.on("serviceRemoved", ({ state: { function: fn, lastUsedAt, addedAt } }) => {
    if (!deleted.has(fn.uid)) running.observe(runningLabelsOf(fn), (lastUsedAt - addedAt) / 1000);
  });
  executor.on("warmWindowChanged", ({ function: fn }) => countTransition(fn));
  onRejection(executor, countRejection);
  executor.on("functionRemoved", ({ function: fn }) => {
    deleted.set(fn.uid, true);
    const isVersion = fn.name.includes(":");
    if (!isVersion) for (const remove of removers) remove(fn);
  });
  // A function also counts as removed when its namespace is, and may come back with it.
  executor.on("serviceAdded", (state) => deleted.delete(state.function.uid));
}
