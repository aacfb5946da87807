import type { Container, Naming, Pod } from "@fnexec/core";
import { RUNTIME_PORT } from "@fnexec/workloads";

/** What pools write on pods, beside `Naming.keys`. Later releases must go on reading these. */
export const marks = {
  // Labels
  /** The executor created the pod itself, above the count of the pool's Deployment. */
  extra: "fnexec/extra",
  /** The pod is claimed for all functions of an `infinite` Environment. */
  shared: "fnexec/shared",
  /** The pod's own UID, for a Service that selects this pod alone. */
  pod: "fnexec/pod",
  /** The digest of the function's own resources, with which the pod was made or to which it is resized. */
  size: "fnexec/size",
  /** Under Fission's naming: the pod holds the function itself, and not one of its versions. */
  live: "fnexec/live",
  // Annotations
  /** The instance that may load and use this pod before it has claimed it. Others may only retire it. */
  reservedBy: "fnexec/reserved-by",
  /** The digest of the Environment that the pod was made from. */
  inputs: "fnexec/environment-inputs",
  /** The digest of the Secrets and ConfigMaps that the pod was loaded with. */
  config: "fnexec/config",
  /** How often the pod's runtime had restarted when it was loaded. */
  restarts: "fnexec/restarts",
  affinityKey: "fnexec/affinity-key",
  websocket: "fnexec/websocket",
  /** The pod serves no more, and is to be deleted at this time. */
  retireAt: "fnexec/retire-at",
  /** Followed by a digest of a function's UID: the revision that a shared pod holds of it. */
  loadedPrefix: "fnexec/loaded-",
} as const;

export function isUnclaimed({ keys }: Naming, { metadata }: Pod): boolean {
  return metadata.labels?.[keys.pooled] === "true";
}

export function isExtra({ metadata }: Pod): boolean {
  return metadata.labels?.[marks.extra] === "true";
}

export function isShared({ metadata }: Pod): boolean {
  return Boolean(metadata.labels?.[marks.shared]);
}

export function sizeKeyOf({ metadata }: Pod): string | undefined {
  return metadata.labels?.[marks.size];
}

export function reserverOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.[marks.reservedBy];
}

/** The longest that a pod is kept for requests that the executor cannot see. */
export function graceMsOf({ spec }: Pod): number {
  return (spec.terminationGracePeriodSeconds ?? 30) * 1000;
}

export function hasEnded({ metadata, status }: Pod): boolean {
  return (
    metadata.deletionTimestamp !== undefined ||
    status?.phase === "Failed" ||
    status?.phase === "Succeeded"
  );
}

/**
 * The container that runs functions. Its position says nothing, since a mesh may inject its proxy
 * first. It is named after the Environment; if an overlay renamed it, its port identifies it.
 */
export function runtimeOf({ keys }: Naming, { metadata, spec }: Pod): Container | undefined {
  const listening = spec.containers.filter(({ ports }) =>
    ports?.some(({ containerPort }) => containerPort === RUNTIME_PORT),
  );
  const candidates = listening.length > 0 ? listening : spec.containers;
  const environmentName = metadata.labels?.[keys.environmentName];
  return candidates.find(({ name }) => name === environmentName) ?? candidates[0];
}

/** A runtime that has restarted becomes ready again, but has lost the code that it had loaded. */
export function restartsOf(naming: Naming, pod: Pod): number {
  const name = runtimeOf(naming, pod)?.name;
  return pod.status?.containerStatuses?.find((it) => it.name === name)?.restartCount ?? 0;
}
