import { backoffMs, ignoring, isKubeError, isPodReady, kinds, sleep } from "@fnexec/core";
import type { Labels, Pod, StrategyHost } from "@fnexec/core";
import { classifyPod } from "../pods/classify-pod.js";
import { marks, restartsOf } from "../pods/marks.js";
import { readPod } from "../pods/pod-writes.js";
import type { MetadataPatch } from "../pods/pod-writes.js";

const ATTEMPTS = 4;

/** What a claim writes on its pod. */
export interface Claim {
  labels: Labels;
  annotations: Labels;
}

/** The change that takes a pod out of its pool. */
export function claimPatch(
  { naming: { keys }, instanceId }: Pick<StrategyHost, "naming" | "instanceId">,
  { labels, annotations }: Claim,
): Required<MetadataPatch> {
  return {
    labels: { ...labels, [keys.pooled]: "false" },
    annotations: { ...annotations, [keys.instance]: instanceId, [marks.reservedBy]: null },
  };
}

/**
 * Relabels a pod out of its pool, on the condition that nobody else has taken it. Resolves to false
 * if the pod is gone, unfit or someone else's. After a rejection, the claim may still have landed.
 */
export async function claimPod(
  host: Pick<StrategyHost, "kube" | "clock" | "naming" | "instanceId">,
  pod: Pod,
  claim: Claim,
  signal: AbortSignal,
): Promise<boolean> {
  const { kube, naming } = host;
  const change = claimPatch(host, claim);
  let { resourceVersion } = pod.metadata;
  for (let attempt = 1; ; attempt++) {
    try {
      const patch = { metadata: { resourceVersion, ...change } };
      const patching = kube.patch(kinds.Pod, pod.metadata, patch, { signal });
      return (await ignoring(patching, "not_found")) !== undefined;
    } catch (error) {
      if (!isKubeError(error) || !error.retryable || attempt === ATTEMPTS) throw error;
      if (error.code !== "conflict") {
        await sleep(host.clock, error.retryAfterMs ?? backoffMs(attempt, 25, 1000), signal);
      }
    }
    const live = await readPod(host, pod, signal);
    if (!live || !isPodReady(live) || live.status?.podIP !== pod.status?.podIP) return false;
    if (restartsOf(naming, live) !== restartsOf(naming, pod)) return false;
    // The write landed, and only its reply was lost.
    const { labels, annotations } = live.metadata;
    if (has(labels, change.labels) && has(annotations, change.annotations)) return true;
    if (classifyPod(host, live) !== "unclaimed") return false;
    resourceVersion = live.metadata.resourceVersion;
  }
}

function has(actual: Labels | undefined, wanted: Record<string, string | null>): boolean {
  return Object.entries(wanted).every(([key, value]) => (actual?.[key] ?? null) === value);
}
