import { ignoring, kinds } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";

/** Deletes a pod unless it has changed, so never after someone has claimed or recorded it. */
export async function deleteAsSeen(
  { kube }: StrategyHost,
  { metadata }: Pod,
  options: { signal: AbortSignal; gracePeriodSeconds?: number },
): Promise<void> {
  const { uid, resourceVersion } = metadata;
  const deleting = kube.delete(kinds.Pod, metadata, { ...options, uid, resourceVersion });
  await ignoring(deleting, "not_found", "conflict");
}
