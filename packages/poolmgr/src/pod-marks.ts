import type { Container, Naming, Pod } from "@fnexec/core";
import { RUNTIME_PORT } from "@fnexec/workloads";

/** What pools write on pods, beside `Naming.keys`. Later releases must go on reading these. */
export const marks = {
  // Labels
  /** Created by the executor itself, above the pool Deployment's count. */
  extra: "fnexec/extra",
  /** Claimed for all functions of an `infinite` Environment. */
  shared: "fnexec/shared",
  /** The pod's own UID, for a Service that selects it alone. */
  pod: "fnexec/pod",
  // Annotations
  /** The instance that may load this unclaimed pod before claiming it. Others may only delete it. */
  reservedBy: "fnexec/reserved-by",
  /** The digest of the Environment that the pod was made from. */
  inputs: "fnexec/environment-inputs",
  /** The digest of the Secrets and ConfigMaps that it was loaded with. */
  config: "fnexec/config",
  /** How often its runtime had restarted when it was loaded. */
  restarts: "fnexec/restarts",
  affinityKey: "fnexec/affinity-key",
  websocket: "fnexec/websocket",
  /** It serves no more, and is to be deleted at this time. */
  retireAt: "fnexec/retire-at",
  /** Followed by a digest of a function's UID: the revision that a shared pod holds of it. */
  loadedPrefix: "fnexec/loaded-",
} as const;

/** On the pools that Fission makes for one OCI image, whose pods suit no other function. */
export const IMAGE_POOL_LABEL = "ociImageHash";

export function isUnclaimed({ keys }: Naming, { metadata }: Pod): boolean {
  return metadata.labels?.[keys.pooled] === "true";
}

export function hasEnded({ metadata, status }: Pod): boolean {
  return (
    metadata.deletionTimestamp !== undefined ||
    status?.phase === "Failed" ||
    status?.phase === "Succeeded"
  );
}

/** Ours come first in the pod; Fission's may not. */
export function runtimeOf({ spec: { containers } }: Pod): Container | undefined {
  return (
    containers.find(({ ports }) => ports?.some((it) => it.containerPort === RUNTIME_PORT)) ??
    containers[0]
  );
}

/** A runtime that restarts is Ready again, but empty. */
export function restartsOf(pod: Pod): number {
  const name = runtimeOf(pod)?.name;
  return pod.status?.containerStatuses?.find((it) => it.name === name)?.restartCount ?? 0;
}

export function isExtra({ metadata }: Pod): boolean {
  return metadata.labels?.[marks.extra] === "true";
}
