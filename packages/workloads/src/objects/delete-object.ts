import { ignoring } from "@fnexec/core";
import type { KubeObject, ResourceKind, StrategyHost } from "@fnexec/core";

/** Deletes this very object, by UID. One that is gone or has been replaced counts as deleted. */
export async function deleteObject(
  { kube }: Pick<StrategyHost, "kube">,
  kind: ResourceKind,
  { metadata: { namespace, name, uid } }: KubeObject,
  signal?: AbortSignal,
): Promise<void> {
  await ignoring(kube.delete(kind, { namespace, name }, { uid, signal }), "not_found", "conflict");
}
