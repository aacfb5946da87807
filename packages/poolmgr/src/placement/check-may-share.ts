import { describeObject, ExecutorError, invalidSpec } from "@fnexec/core";
import type { PodRequest } from "../start/pod-loader.js";

/** Refuses a start that needs what the one pod of an `infinite` Environment cannot keep apart. */
export function checkMayShare({ request: { fn, affinityKey }, size }: PodRequest): void {
  if (affinityKey !== undefined) {
    const reason = "an `infinite` Environment has one pod, and cannot keep affinity keys apart";
    throw new ExecutorError(reason, { code: "invalid_request", phase: "validate" });
  }
  const object = describeObject("Function", fn.metadata);
  // Runtimes and the fetcher tell the functions in a pod apart by UID, which versions have in common.
  if (fn.version) {
    const reason = "names an `infinite` Environment, whose one pod cannot keep versions apart";
    throw invalidSpec(object, "spec.environment.name", reason);
  }

  const reason = "cannot be applied in an `infinite` Environment, whose functions share one pod";
  if (size) throw invalidSpec(object, "spec.resources", reason);
  // A pod has one file for the state token, so each function would get the last one's keyspace.
  if (fn.spec.state) throw invalidSpec(object, "spec.state", reason);
  // Two functions could choose the same path, and overwrite each other's files.
  for (const list of ["secrets", "configmaps"] as const) {
    const index = fn.spec[list]?.findIndex((it) => it?.mountPath) ?? -1;
    if (index >= 0) throw invalidSpec(object, `spec.${list}[${index}].mountPath`, reason);
  }
}
