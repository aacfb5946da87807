import { ignoring, kinds } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";

export interface PodMarks {
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
}

/** Patches this very pod. Resolves to nothing if it is gone or has been replaced. */
export function markPod(
  { kube }: StrategyHost,
  { metadata }: Pod,
  change: PodMarks,
  signal: AbortSignal,
): Promise<Pod | undefined> {
  const patch = { metadata: { uid: metadata.uid, ...change } };
  return ignoring(
    kube.patch(kinds.Pod, metadata, patch, { signal }),
    "not_found",
    "conflict",
    "invalid",
  );
}
