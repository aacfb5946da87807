import { patchUnlessGone } from "@fnexec/controller/internal";
import { ignoring, kinds } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";
import { graceMsOf, marks } from "./marks.js";

type Host = Pick<StrategyHost, "kube">;

/**
 * The grace period of a pod that runs no request. With 0, the scheduler would give the pod's room
 * away before the kubelet has freed it.
 */
export const IDLE_GRACE_SECONDS = 1;

/** Labels and annotations to set. Null removes one. */
export interface MetadataPatch {
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
}

/** Patches this very pod. A pod that is gone, or was replaced under its name, needs no patch. */
export async function patchPod(
  host: Host,
  pod: Pod,
  change: MetadataPatch,
  signal: AbortSignal,
): Promise<void> {
  await patchUnlessGone(host.kube, kinds.Pod, pod, { metadata: change }, signal);
}

/**
 * Takes a pod out of its pool, so that it is replaced at once, and deleted after its grace period.
 * A pod that has changed since it was seen is left as it is.
 */
export async function retireFromPool(
  { kube, clock, naming }: Pick<StrategyHost, "kube" | "clock" | "naming">,
  pod: Pod,
  signal: AbortSignal,
): Promise<void> {
  const metadata = {
    resourceVersion: pod.metadata.resourceVersion,
    labels: { [naming.keys.pooled]: "false" },
    annotations: { [marks.retireAt]: new Date(clock.now() + graceMsOf(pod)).toISOString() },
  };
  const patching = kube.patch(kinds.Pod, pod.metadata, { metadata }, { signal });
  await ignoring(patching, "not_found", "conflict");
}

/** Reads this very pod from the API server. Resolves to nothing if it is gone. */
export async function readPod(
  { kube }: Host,
  { metadata }: Pod,
  signal: AbortSignal,
): Promise<Pod | undefined> {
  const live = await ignoring(kube.get(kinds.Pod, metadata, { signal }), "not_found");
  return live?.metadata.uid === metadata.uid ? live : undefined;
}

/**
 * Deletes this very pod, which must run no request: its grace period is cut short. With
 * `ifUnchanged`, a pod that has changed since it was seen is spared, as someone may have claimed it.
 */
export async function deletePod(
  { kube }: Host,
  pod: Pod,
  { ifUnchanged, signal }: { ifUnchanged?: boolean; signal: AbortSignal },
): Promise<void> {
  const options = {
    uid: pod.metadata.uid,
    resourceVersion: ifUnchanged ? pod.metadata.resourceVersion : undefined,
    gracePeriodSeconds: Math.min(IDLE_GRACE_SECONDS, graceMsOf(pod) / 1000),
    signal,
  };
  await ignoring(kube.delete(kinds.Pod, pod.metadata, options), "not_found", "conflict");
}
