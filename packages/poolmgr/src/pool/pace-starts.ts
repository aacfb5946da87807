import { isPodReady } from "@fnexec/core";
import type { Pod } from "@fnexec/core";

/** A pod that takes longer waits for something other than a core, such as its image or a volume. */
const BUSY_START_MS = 10_000;
/** A last wave of less than half the limit joins the wave before it, since each wave costs a start-up. */
const LAST_WAVE = 1.5;

export interface Pace {
  maxStartsPerNode: number;
  now: number;
  /** The pods that have left the pool and are not loaded yet. A new one's runtime may still be starting. */
  loading: readonly Pod[];
}

interface Starts {
  /** The unclaimed pods that have not failed, ready or not. */
  pods: readonly Pod[];
  /** Pods that were asked for, or that the Deployment owes, and that have yet to show. */
  unseen: number;
  lacking: number;
}

/**
 * How many of the lacking pods to create now. Pods that start together on one node share its cores
 * and all finish late, so they start in waves, and the first callers get theirs early. The limit
 * grows with each node that the pods land on, so on a large cluster they still start together.
 */
export function paceStarts({ pods, unseen, lacking }: Starts, pace: Pace): number {
  const nodes = new Set([...pods, ...pace.loading].flatMap(({ spec }) => spec.nodeName ?? []));
  const limit = pace.maxStartsPerNode * Math.max(1, nodes.size);
  const unfinished = [...pods.filter((pod) => !isPodReady(pod)), ...pace.loading];
  const starting = unseen + unfinished.filter((pod) => isUsingCores(pod, pace.now)).length;
  if (starting + lacking < limit * LAST_WAVE) return lacking;
  return Math.max(0, Math.floor(limit) - starting);
}

/** An unschedulable pod holds no other back, so that a node autoscaler sees the whole demand. */
function isUsingCores(pod: Pod, now: number): boolean {
  const scheduled = pod.status?.conditions?.find(({ type }) => type === "PodScheduled");
  const ageMs = now - Date.parse(pod.metadata.creationTimestamp ?? "");
  return scheduled?.status !== "False" && ageMs < BUSY_START_MS;
}
