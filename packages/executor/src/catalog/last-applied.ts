import type { KubeObject } from "@fnexec/core";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Drops the annotation in which kubectl keeps a second copy of the whole object. */
export function withoutLastApplied<T extends KubeObject>(object: T): T {
  if (!object.metadata.annotations?.[LAST_APPLIED]) return object;
  const { [LAST_APPLIED]: _, ...annotations } = object.metadata.annotations;
  return { ...object, metadata: { ...object.metadata, annotations } };
}
