import { ignoring, kinds, sleep } from "@fnexec/core";
import type { Pod } from "@fnexec/core";
import { deleteObject } from "@fnexec/workloads";
import { hasEnded, marks } from "../pod-marks.js";
import type { Pools } from "../pool/pools.js";
import type { Scope } from "../scope.js";
import type { Holding } from "./holdings.js";
import { markPod } from "./mark-pod.js";

/** A deleted pod that the watch has not shown after this long never will be. */
const UNSEEN_MS = 300_000;

/** How held pods end. */
export class Disposal {
  readonly #scope: Scope;
  readonly #pools: Pools;

  constructor(scope: Scope, pools: Pools) {
    this.#scope = scope;
    this.#pools = pools;
  }

  /** Takes a draining pod out of its function's EndpointSlices. */
  withhold(holding: Holding): void {
    const { host, options, chores } = this.#scope;
    if (!options.endpointSlices || !holding.isRoutable) return;
    holding.isRoutable = false;
    const { uid, name } = holding.pod.metadata;
    const change = { labels: { [host.naming.keys.served]: null } };
    chores.add(uid, `hide the pod ${name} from routers`, (signal) =>
      markPod(host, holding.pod, change, signal),
    );
  }

  /** Takes the pod out of service, and leaves it on the cluster. */
  withdraw(holding: Holding): void {
    const { host, holdings } = this.#scope;
    holdings.markLeaving(holding);
    holding.death.abort();
    for (const { function: fn, service } of host.services.ofObject(holding.pod.metadata.uid)) {
      host.services.withdraw(fn.uid, service.id);
    }
    this.#pools.of(holding.pod)?.refresh();
  }

  /** Deletes the pod after `delayMs`. Until then it is marked, so that a restart forgets nothing. */
  discard(holding: Holding, delayMs = 0): void {
    const { host, chores } = this.#scope;
    const { uid, name } = holding.pod.metadata;
    if (delayMs > 0 && holding.state === "leaving" && holding.timer) return;
    this.withdraw(holding);
    chores.add(uid, `delete the pod ${name}`, async (signal) => {
      if (delayMs <= 0) return deleteObject(host, kinds.Pod, holding.pod, signal);
      const retireAt = host.clock.now() + delayMs;
      const change = {
        labels: { [host.naming.keys.served]: null },
        annotations: { [marks.retireAt]: new Date(retireAt).toISOString() },
      };
      await markPod(host, holding.pod, change, signal);
      this.deleteAt(holding, retireAt);
    });
  }

  deleteAt(holding: Holding, time: number): void {
    const { host, holdings } = this.#scope;
    if (host.signal.aborted || holdings.get(holding.pod.metadata.uid) !== holding) return;
    holding.timer?.cancel();
    holding.timer = host.clock.setTimer(() => this.discard(holding), time - host.clock.now() || 0);
  }

  /**
   * A load goes to an IP, which has passed to another pod if this one has died unseen. Call this as
   * one is sent, and the result when it has ended. No pod with that IP is handed out until a live
   * read has shown whose it is, and one that the load may have reached is discarded.
   */
  guardLoad(pod: Pod): () => void {
    const { host, holdings, chores, options } = this.#scope;
    if (options.servicePerPod) return () => {};
    const { uid, name } = pod.metadata;
    const ip = pod.status?.podIP ?? "";
    const trustIp = holdings.doubt(ip);
    const check = async (signal: AbortSignal): Promise<void> => {
      const live = await ignoring(host.kube.get(kinds.Pod, pod.metadata, { signal }), "not_found");
      const hasKeptIp = live?.metadata.uid === uid && live.status?.podIP === ip && !hasEnded(live);
      if (!hasKeptIp) await this.#discardHeirOf(pod, signal);
      trustIp();
      this.#pools.refreshAll();
    };
    return () => chores.add(ip, `confirm that a load reached the pod ${name}`, check, 0);
  }

  async #discardHeirOf(dead: Pod, signal: AbortSignal): Promise<void> {
    const { host, holdings, pods } = this.#scope;
    const { namespace, uid } = dead.metadata;
    const labelSelector = Object.entries(host.labels)
      .map((label) => label.join("="))
      .join(",");
    const { items } = await host.kube.list(kinds.Pod, { namespace, labelSelector, signal });
    for (const pod of items) {
      if (pod.status?.podIP !== dead.status?.podIP || pod.metadata.uid === uid) continue;
      const heir = holdings.get(pod.metadata.uid) ?? holdings.hold(pod, undefined, "");
      this.#pools.of(pod)?.observe(pod, true);
      this.discard(heir);
      const forget = (): void => {
        if (pods.get(pod.metadata)?.metadata.uid !== pod.metadata.uid) holdings.release(heir);
      };
      sleep(host.clock, UNSEEN_MS, host.signal).then(forget, () => {});
    }
  }
}
