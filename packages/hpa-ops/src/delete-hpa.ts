import { ignoring, kinds } from "@fnexec/core";
import type { CallOptions, KubeClient, NamespacedName } from "@fnexec/core";

/**
 * Deletes an autoscaler; its Deployment keeps the count that it has. With a `uid`, another one of
 * the same name is spared. One that is gone counts as deleted.
 */
export async function deleteHpa(
  kube: KubeClient,
  { namespace, name, uid }: NamespacedName & { uid?: string },
  { signal }: CallOptions = {},
): Promise<void> {
  const deletion = kube.delete(kinds.HorizontalPodAutoscaler, { namespace, name }, { uid, signal });
  await ignoring(deletion, "not_found", "conflict");
}
