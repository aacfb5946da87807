import { WorkQueue } from "@fnexec/controller";
import { keyOf, parseKey } from "@fnexec/core";
import type { FunctionResource, Pod, StrategyHost, WatchCache } from "@fnexec/core";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { wasLoadedInPool } from "../fission-takeover.js";
import type { Placements } from "../placement/placement.js";
import type { Pools } from "../pool/pools.js";
import { classifyPod } from "./classify-pod.js";
import { graceMsOf, hasEnded, isUnclaimed, reserverOf } from "./marks.js";
import { deletePod, IDLE_GRACE_SECONDS, retireFromPool } from "./pod-writes.js";

/** How long another running instance gets to finish with a pod that it reserved or claimed. */
const PATIENCE_MS = 180_000;

export interface PodWatcherParts {
  host: Pick<StrategyHost, "kube" | "clock" | "logger" | "naming" | "instanceId">;
  pods: Pick<WatchCache<Pod>, "get" | "list" | "subscribe">;
  pools: Pick<Pools, "of">;
  claimedPods: Pick<ClaimedPods, "get" | "add">;
  placements: Placements & { shared: { forget(pod: Pod): void } };
}

/**
 * Passes each pod that the watch shows to the part that is responsible for it, and deletes strays. A
 * stray is a pod that an instance reserved or claimed but never recorded, so nobody can tell what it
 * holds. It is deleted only if it has not changed, which spares a pod that has just been recorded.
 */
export class PodWatcher {
  /** By namespace and name. */
  readonly #strays: WorkQueue;

  constructor(private readonly parts: PodWatcherParts) {
    const { host, pods } = parts;
    const process = async (key: string, signal: AbortSignal): Promise<void> => {
      const pod = pods.get(parseKey(key));
      if (!pod || this.#accountFor(pod)) return;
      if (this.#mayServeInPool(pod)) await retireFromPool(host, pod, signal);
      else await deletePod(host, pod, { ifUnchanged: true, signal });
    };
    this.#strays = new WorkQueue({
      clock: host.clock,
      logger: host.logger,
      concurrency: 16,
      process,
    });
  }

  start(): void {
    this.parts.pods.subscribe(({ previous, current }) => {
      if (current) this.#observe(current, PATIENCE_MS);
      else this.#forget(previous!);
    });
  }

  /** Adopts the pods that earlier instances left, without waiting for their loads to finish. */
  adoptAll(): void {
    const newestFirst = (a: Pod, b: Pod): number =>
      a.metadata.creationTimestamp! < b.metadata.creationTimestamp! ? 1 : -1;
    for (const pod of this.parts.pods.list().sort(newestFirst)) this.#observe(pod, 0);
  }

  /** Tries again to adopt these pods, such as after their function has appeared in the catalog. */
  revisit(pods: readonly Pod[], fn?: FunctionResource): void {
    for (const pod of pods) {
      if (!this.parts.claimedPods.get(pod.metadata.uid)) this.#observe(pod, PATIENCE_MS, fn);
    }
  }

  stop(): Promise<void> {
    return this.#strays.stop();
  }

  #observe(pod: Pod, patienceMs: number, fn?: FunctionResource): void {
    const { host, pools, claimedPods } = this.parts;
    const pool = pools.of(pod);
    const wasKnown = claimedPods.get(pod.metadata.uid) !== undefined;
    pool?.observe(pod);
    if (!this.#accountFor(pod, fn)) {
      this.#strays.addAfter(keyOf(pod.metadata), this.#deletionDelayMs(pod, patienceMs));
    }
    claimedPods.get(pod.metadata.uid)?.observe(pod);
    if (!wasKnown || isUnclaimed(host.naming, pod)) pool?.refresh();
  }

  /** Adopts the pod if it is loaded. Returns false if the pod is to be deleted. */
  #accountFor(pod: Pod, fn?: FunctionResource): boolean {
    const { host, claimedPods, placements } = this.parts;
    if (claimedPods.get(pod.metadata.uid)) return true;
    const { deletionGracePeriodSeconds = 0 } = pod.metadata;
    const podClass = classifyPod(host, pod);
    switch (podClass) {
      case "dedicated":
      case "shared":
        return placements[podClass].adopt(pod, fn);
      case "retiring":
        claimedPods.add(pod);
        return true;
      case "terminating":
        // A ReplicaSet gives a pod its whole grace period, which one that never served does not need.
        return (
          !this.#isUnused(pod) ||
          this.#mayServeInPool(pod) ||
          deletionGracePeriodSeconds <= IDLE_GRACE_SECONDS
        );
      default:
        return podClass === "unclaimed" || podClass === "set-aside";
    }
  }

  #deletionDelayMs(stray: Pod, patienceMs: number): number {
    const { naming, instanceId } = this.parts.host;
    const writer = reserverOf(stray) ?? stray.metadata.annotations?.[naming.keys.instance];
    if (writer === instanceId || hasEnded(stray)) return 0;
    // Even an instance that has stopped may have left a request running in a pod that it claimed.
    return Math.max(patienceMs, this.#isUnused(stray) ? 0 : graceMsOf(stray));
  }

  #isUnused(pod: Pod): boolean {
    const { naming } = this.parts.host;
    return isUnclaimed(naming, pod) && !wasLoadedInPool(naming, pod);
  }

  /** Another instance may have answered a caller from a pod that it reserved, and not claimed it. */
  #mayServeInPool(pod: Pod): boolean {
    const { instanceId } = this.parts.host;
    const isAnothers = this.#isUnused(pod) && (reserverOf(pod) ?? instanceId) !== instanceId;
    return isAnothers && pod.status?.phase === "Running" && graceMsOf(pod) > 0;
  }

  #forget(pod: Pod): void {
    const { pools, claimedPods, placements } = this.parts;
    placements.shared.forget(pod);
    pools.of(pod)?.forget(pod);
    claimedPods.get(pod.metadata.uid)?.release();
    pools.of(pod)?.refresh();
  }
}
