import type { Condition, Deployment } from "@fnexec/core";
import { rolloutBounds } from "./rollout.js";

export interface PodCounts {
  active: number;
  updated: number;
  ready: number;
}

/** Counts of zero are left out, as on the wire. `refusal` is why pods cannot be created. */
export function deploymentStatus(
  { metadata, spec, status }: Deployment,
  { active, updated, ready }: PodCounts,
  refusal: string | undefined,
  now: string,
): Deployment["status"] {
  const condition = (type: string, holds: boolean, reason: string, message: string): Condition => {
    const next = holds ? "True" : "False";
    const old = status?.conditions?.find((it) => it.type === type && it.status === next);
    if (old?.reason === reason) return old;
    return {
      type,
      status: next,
      reason,
      message,
      lastTransitionTime: old?.lastTransitionTime ?? now,
    };
  };
  const conditions = [
    ready >= rolloutBounds(spec).minReady
      ? condition("Available", true, "MinimumReplicasAvailable", "Enough replicas are ready.")
      : condition("Available", false, "MinimumReplicasUnavailable", "Too few replicas are ready."),
    [active, updated, ready].every((count) => count === spec.replicas)
      ? condition("Progressing", true, "NewReplicaSetAvailable", "The rollout is complete.")
      : condition("Progressing", true, "ReplicaSetUpdated", "The rollout is in progress."),
  ];
  if (refusal) conditions.push(condition("ReplicaFailure", true, "FailedCreate", refusal));
  const counts = {
    replicas: active,
    updatedReplicas: updated,
    readyReplicas: ready,
    availableReplicas: ready,
    unavailableReplicas: (spec.replicas ?? 1) - ready,
  };
  return {
    observedGeneration: metadata.generation,
    ...Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0)),
    conditions,
  };
}
