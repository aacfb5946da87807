import { boolean, durationMs, integer, port, text } from "./formats.js";
import type { Format } from "./formats.js";
import type { Variables } from "./variables.js";

const REAPER = "each idle service is retired by a timer of its own, with no periodic check";
const PROFILING = "that is Go's profiler; start Node with --cpu-prof or --inspect";

/** Fission's settings that change nothing here, and why. */
const WITHOUT_EFFECT: Record<string, [Format<unknown>, string]> = {
  OBJECT_REAPER_INTERVAL: [integer(0), REAPER],
  POOLMGR_OBJECT_REAPER_INTERVAL: [integer(0), REAPER],
  NEWDEPLOY_OBJECT_REAPER_INTERVAL: [integer(0), REAPER],
  CONTAINER_OBJECT_REAPER_INTERVAL: [integer(0), REAPER],
  SERVICEACCOUNT_CHECK_INTERVAL: [integer(0), "the account is checked once per namespace"],
  FISSION_BUILDER_NAMESPACE: [text, "nothing is made for builders, not even their account"],
  PPROF_ENABLED: [boolean, PROFILING],
  PPROF_PORT: [port, PROFILING],
  OTEL_LOGS_ENABLED: [boolean, "logs go to standard output only"],
  EXECUTOR_PROVISIONED_RECONCILE_INTERVAL: [durationMs, "a lost warm pod is replaced at once"],
};

/**
 * Returns a notice for each variable that is set and has no effect. Throws a `UsageError` for a
 * malformed value.
 */
export function noticesOfUnsupported(variables: Variables): string[] {
  return Object.entries(WITHOUT_EFFECT)
    .filter(([name, [format]]) => variables.read(name, format))
    .map(([name, [, reason]]) => `${name} has no effect: ${reason}`);
}
