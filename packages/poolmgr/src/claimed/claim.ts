import { backoffMs, ignoring, isKubeError, isPodReady, kinds, sleep } from "@fnexec/core";
import type { Labels, Pod, StrategyHost } from "@fnexec/core";
import { isUnclaimed, marks, restartsOf } from "../pod-marks.js";

const ATTEMPTS = 4;

/**
 * Relabels a pod out of its pool, on the condition that nobody has touched it. Resolves to nothing
 * if the pod is gone, unfit or someone else's. After a rejection the claim may still have landed.
 */
export async function claimPod(
  host: StrategyHost,
  pod: Pod,
  claim: { labels: Labels; annotations: Labels },
  signal: AbortSignal,
): Promise<Pod | undefined> {
  const { kube, naming, instanceId } = host;
  const labels = { ...claim.labels, [naming.keys.pooled]: "false" };
  const annotations = { ...claim.annotations, [naming.keys.instance]: instanceId };
  const has = (actual: Labels | undefined, wanted: Labels): boolean =>
    Object.entries(wanted).every(([key, value]) => actual?.[key] === value);

  let { resourceVersion } = pod.metadata;
  for (let attempt = 1; ; attempt++) {
    try {
      const metadata = {
        resourceVersion,
        labels,
        annotations: { ...annotations, [marks.reservedBy]: null },
      };
      return await ignoring(
        kube.patch(kinds.Pod, pod.metadata, { metadata }, { signal }),
        "not_found",
      );
    } catch (error) {
      if (!isKubeError(error) || !error.retryable || attempt === ATTEMPTS) throw error;
      if (error.code !== "conflict") {
        await sleep(host.clock, error.retryAfterMs ?? backoffMs(attempt, 25, 1000), signal);
      }
    }
    const live = await ignoring(kube.get(kinds.Pod, pod.metadata, { signal }), "not_found");
    if (live?.metadata.uid !== pod.metadata.uid || !isPodReady(live)) return undefined;
    if (live.status?.podIP !== pod.status?.podIP || restartsOf(live) !== restartsOf(pod)) {
      return undefined;
    }
    // The write landed, and only its reply was lost.
    if (has(live.metadata.labels, labels) && has(live.metadata.annotations, annotations)) {
      return live;
    }
    const reservedBy = live.metadata.annotations?.[marks.reservedBy] ?? instanceId;
    if (!isUnclaimed(naming, live) || reservedBy !== instanceId) return undefined;
    resourceVersion = live.metadata.resourceVersion;
  }
}
