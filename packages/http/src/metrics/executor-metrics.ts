import { checkOptionTypes, invalidOption } from "@fnexec/core";
import type { Executor } from "@fnexec/core";
import { Counter, Histogram } from "prom-client";
import type { Registry } from "prom-client";
import { registerFunctionMetrics } from "./function-metrics.js";
import { registerSnapshotGauges } from "./snapshot-gauges.js";

const WAITS_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120];

export interface MetricsOptions {
  /**
   * How many functions, or Environments, have series of their own in each metric. The rest are
   * added up under the name `(other)`. Default 1,000.
   */
  maxFunctions?: number;
}

/**
 * Adds Fission's executor metrics and fnexec's own to a registry. A function's series go when the
 * function does. Call it once per registry, before the executor starts. Throws `invalid_options`.
 */
export function registerMetrics(
  executor: Executor,
  registry: Registry,
  options: MetricsOptions = {},
): void {
  checkOptionTypes("registerMetrics", options, { maxFunctions: "number" });
  const { maxFunctions = 1000 } = options;
  if (!(maxFunctions >= 0) || Math.floor(maxFunctions) !== maxFunctions) {
    throw invalidOption("registerMetrics", "maxFunctions", "must be a whole number from 0");
  }

  const registers = [registry];
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string, labelNames: string[]) =>
    new Histogram({ name, help, labelNames, buckets: WAITS_SECONDS, registers });

  const ensures = counter(
    "fission_executor_function_service_ensures_total",
    "Checks of the Service through which routers find a function's pods.",
    ["result"],
  );
  const poolsReaped = counter(
    "fission_executor_oci_pools_reaped_total",
    "Idle pools of one image that were deleted.",
  );
  const reapFailures = counter(
    "fission_executor_oci_pool_reap_failures_total",
    "Attempts to delete such a pool that failed.",
  );
  const startTime = histogram("fnexec_cold_start_seconds", "Time to bring a service up.", [
    "strategy",
    "outcome",
  ]);
  const phaseTime = histogram("fnexec_cold_start_phase_seconds", "The same, by phase.", [
    "strategy",
    "phase",
  ]);
  const queueWait = histogram("fnexec_queue_wait_seconds", "Waits that ended in a slot.", []);
  const retired = counter("fnexec_services_retired_total", "Services taken off the record.", [
    "strategy",
    "reason",
  ]);
  const orphans = counter("fnexec_orphans_deleted_total", "Objects that the sweep deleted.", [
    "kind",
  ]);
  const warnings = counter("fnexec_warnings_total", "Failures in the background.");

  executor.on("coldStart", ({ strategy, durationMs, phasesMs, error }) => {
    startTime.observe({ strategy, outcome: error?.code ?? "ok" }, durationMs / 1000);
    for (const [phase, ms] of Object.entries(phasesMs)) {
      phaseTime.observe({ strategy, phase }, ms / 1000);
    }
  });
  executor.on("serviceRemoved", ({ state, reason }) => {
    retired.inc({ strategy: state.service.strategy, reason });
  });
  executor.on("poolReaped", ({ error }) =>
    (error === undefined ? poolsReaped : reapFailures).inc(),
  );
  executor.on("waited", ({ waitedMs }) => queueWait.observe(waitedMs / 1000));
  executor.on("functionService", ({ result }) => ensures.inc({ result }));
  executor.on("orphan", ({ kind, dryRun }) => orphans.inc({ kind }, dryRun ? 0 : 1));
  executor.on("warning", () => warnings.inc());

  registerFunctionMetrics(executor, registry, maxFunctions);
  registerSnapshotGauges(executor, registry, maxFunctions);
}
