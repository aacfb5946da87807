import { ignoring, kinds } from "@fnexec/core";
import type { Pod } from "@fnexec/core";
import { marks } from "../pod-marks.js";
import type { Scope } from "../scope.js";

/** A crash costs the reserved pods, so at least half of a pool stays unreserved. */
const MOST_RESERVED = 8;

/**
 * Marks unclaimed pods as this instance's, ahead of demand. Nobody else will claim such a pod, so
 * it can be loaded while its claim is still under way, and a crash in between is harmless.
 */
export class Reservations {
  readonly #scope: Scope;
  readonly #onReserved: (before: Pod, after: Pod) => void;
  /** By UID: the version that was asked for. The watch will show what came of it. */
  readonly #asked = new Map<string, string>();

  constructor(scope: Scope, onReserved: (before: Pod, after: Pod) => void) {
    this.#scope = scope;
    this.#onReserved = onReserved;
  }

  isOurs({ metadata }: Pod): boolean {
    return metadata.annotations?.[marks.reservedBy] === this.#scope.host.instanceId;
  }

  isPending(pod: Pod): boolean {
    return this.#asked.get(pod.metadata.uid) === pod.metadata.resourceVersion;
  }

  forget({ metadata }: Pod): void {
    this.#asked.delete(metadata.uid);
  }

  topUp(ready: readonly Pod[], poolSize: number): void {
    const { host, chores, holdings } = this.#scope;
    const free = ready.filter((pod) => !this.isOurs(pod) && !this.isPending(pod));
    const lacking = Math.min(Math.ceil(poolSize / 2), MOST_RESERVED) - (ready.length - free.length);
    for (const pod of free.slice(0, Math.max(0, lacking))) {
      const { uid, name, resourceVersion } = pod.metadata;
      this.#asked.set(uid, resourceVersion);
      chores.add(uid, `reserve the pod ${name}`, async (signal) => {
        if (host.signal.aborted || holdings.has(uid)) return;
        const reserved = await this.#write(pod, host.instanceId, signal);
        if (reserved) this.#onReserved(pod, reserved);
      });
    }
  }

  /** Hands pods that were never loaded on to the next instance. `unclaimed` is read late. */
  releaseAll(unclaimed: ReadonlyMap<string, Pod>): void {
    for (const { metadata } of unclaimed.values()) {
      this.#scope.chores.add(metadata.uid, `release the pod ${metadata.name}`, async (signal) => {
        const pod = unclaimed.get(metadata.uid);
        if (pod && this.isOurs(pod)) await this.#write(pod, null, signal);
      });
    }
  }

  #write({ metadata }: Pod, holder: string | null, signal: AbortSignal): Promise<Pod | undefined> {
    const { kube, naming } = this.#scope.host;
    const annotations = { [marks.reservedBy]: holder, [naming.keys.instance]: holder };
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
    return ignoring(kube.patch(kinds.Pod, metadata, patch, { signal }), "conflict", "not_found");
  }
}
