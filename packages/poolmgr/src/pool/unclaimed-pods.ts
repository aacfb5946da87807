import { ignoring, isPodReady, kinds } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";
import type { BackgroundWrites } from "../background-writes.js";
import { classifyPod } from "../pods/classify-pod.js";
import { isExtra, marks, reserverOf } from "../pods/marks.js";
import { deletePod } from "../pods/pod-writes.js";

/** A crash costs the reserved pods, so at least half of a pool stays unreserved. */
const MOST_RESERVED = 8;

export function reservedIn(poolSize: number): number {
  return Math.min(Math.ceil(poolSize / 2), MOST_RESERVED);
}

const templateOf = ({ metadata }: Pod): string | undefined =>
  metadata.labels?.["pod-template-hash"];

export interface UnclaimedPodsParts {
  host: Pick<StrategyHost, "kube" | "clock" | "signal" | "naming" | "instanceId">;
  writes: Pick<BackgroundWrites, "set">;
  /** A pod that was first seen unready became ready after this long. */
  onStarted(durationMs: number, now: number): void;
}

/**
 * The pods in one pool. Some are reserved for this instance ahead of demand. Nobody else claims a
 * reserved pod, so it can be loaded and used before its claim is written.
 */
export class UnclaimedPods {
  /** These three are by the pod's UID. */
  readonly #pods = new Map<string, Pod>();
  readonly #startingSince = new Map<string, number>();
  readonly #reservedElsewhere = new Set<string>();
  /** The versions of pods for which a reservation was sent. */
  readonly #reserving = new WeakSet<Pod>();

  constructor(private readonly parts: UnclaimedPodsParts) {}

  /** The pods that this instance may claim, ready or not. */
  get all(): Pod[] {
    return [...this.#pods.values()];
  }

  /** How many of the Deployment's pods only another instance may claim. */
  get reservedElsewhere(): number {
    return this.#reservedElsewhere.size;
  }

  observe(pod: Pod): void {
    const { host } = this.parts;
    const { uid } = pod.metadata;
    const podClass = classifyPod(host, pod);
    const since = this.#startingSince.get(uid);
    const isNew = !this.#pods.has(uid);
    this.#startingSince.delete(uid);
    this.#reservedElsewhere.delete(uid);
    if (podClass === "reserved-elsewhere" && !isExtra(pod)) this.#reservedElsewhere.add(uid);
    if (podClass !== "unclaimed") return void this.#pods.delete(uid);

    this.#pods.set(uid, pod);
    const now = host.clock.now();
    const isStarting = !isPodReady(pod) && (isNew || since !== undefined);
    if (isStarting) this.#startingSince.set(uid, since ?? now);
    else if (since !== undefined) this.parts.onStarted(now - since, now);
  }

  remove({ metadata: { uid } }: Pod): void {
    for (const record of [this.#pods, this.#startingSince, this.#reservedElsewhere]) {
      record.delete(uid);
    }
  }

  /** Deletes a pod unless it has changed. If it has, the watch brings it back. */
  delete(pod: Pod): void {
    const { host, writes } = this.parts;
    this.remove(pod);
    writes.set(pod.metadata.uid, `delete the pod ${pod.metadata.name}`, (signal) =>
      deletePod(host, pod, { ifUnchanged: true, signal }),
    );
  }

  /**
   * Reserved pods come first, and of them the extra ones, which nothing replaces. Those being
   * reserved come later, since a claim of one would conflict.
   * During a rollout the earlier template's pods come last: they may lack a new signing key.
   */
  inOrderOfUse(pods: readonly Pod[]): Pod[] {
    const newest = this.#newestTemplate();
    const rank = (pod: Pod): number => {
      if ((templateOf(pod) ?? newest) !== newest) return 4;
      if (reserverOf(pod)) return isExtra(pod) ? 0 : 1;
      return this.#reserving.has(pod) ? 3 : 2;
    };
    const ranked: Pod[][] = [[], [], [], [], []];
    for (const pod of pods) ranked[rank(pod)]!.push(pod);
    return ranked.flat();
  }

  /** Whether no other template has made a younger pod. */
  hasNewestTemplate(pod: Pod): boolean {
    return (this.#newestTemplate() ?? templateOf(pod)) === templateOf(pod);
  }

  /** Reserves more of the `ready` pods, up to half of the pool's size. */
  reserve(ready: readonly Pod[], poolSize: number): void {
    const { host, writes } = this.parts;
    const free = ready.filter((pod) => !reserverOf(pod) && !this.#reserving.has(pod));
    const lacking = reservedIn(poolSize) - (ready.length - free.length);
    for (const pod of free.slice(0, Math.max(0, lacking))) {
      const { uid, name } = pod.metadata;
      this.#reserving.add(pod);
      writes.set(uid, `reserve the pod ${name}`, async (signal) => {
        if (host.signal.aborted || !this.#pods.has(uid)) return;
        const reserved = await this.#writeReserver(pod, host.instanceId, signal);
        if (reserved && this.#pods.get(uid) === pod) this.#pods.set(uid, reserved);
      });
    }
  }

  /** Hands the reserved pods on to the next instance. */
  unreserveAll(): void {
    for (const { metadata } of this.#pods.values()) {
      this.parts.writes.set(metadata.uid, `release the pod ${metadata.name}`, async (signal) => {
        // The pod is looked up only now, because a reservation may have been under way.
        const pod = this.#pods.get(metadata.uid);
        if (pod && reserverOf(pod)) await this.#writeReserver(pod, null, signal);
      });
    }
  }

  /** A Deployment makes pods only of its latest template, so the youngest pod shows which that is. */
  #newestTemplate(): string | undefined {
    const createdAt = (pod: Pod | undefined): string => pod?.metadata.creationTimestamp ?? "";
    let youngest: Pod | undefined;
    for (const pod of this.#pods.values()) {
      if (templateOf(pod) && createdAt(pod) >= createdAt(youngest)) youngest = pod;
    }
    return youngest && templateOf(youngest);
  }

  #writeReserver(pod: Pod, reserver: string | null, signal: AbortSignal): Promise<Pod | undefined> {
    const { kube, naming } = this.parts.host;
    const annotations = { [marks.reservedBy]: reserver, [naming.keys.instance]: reserver };
    const patch = { metadata: { resourceVersion: pod.metadata.resourceVersion, annotations } };
    return ignoring(
      kube.patch(kinds.Pod, pod.metadata, patch, { signal }),
      "conflict",
      "not_found",
    );
  }
}
