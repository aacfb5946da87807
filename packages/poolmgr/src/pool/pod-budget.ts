import type { StrategyHost } from "@fnexec/core";
import type { ClaimedPod } from "../claimed/claimed-pod.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { chooseVictim, Shares } from "./fair-share.js";
import type { PodQueue, Waiter } from "./pod-queue.js";

export interface PodBudgetParts {
  host: Pick<StrategyHost, "groupOf">;
  queue: Pick<PodQueue, "size" | "all" | "inFairOrder">;
  claimedPods: Pick<ClaimedPods, "get" | "of">;
  environmentUid: string;
  maxPods(): number;
}

/** An Environment's limit on claimed pods: which waiting starts fit in, and whose pod makes room. */
export class PodBudget {
  constructor(private readonly parts: PodBudgetParts) {}

  /** How many more pods may be claimed. It is negative if more were adopted than the limit allows. */
  get left(): number {
    return this.parts.maxPods() - this.#claimed.size;
  }

  /** Whether some waiter does not fit in. */
  get isShort(): boolean {
    return this.parts.queue.size > Math.max(0, this.left);
  }

  /** Splits the waiters into those for which there is room, and the rest. */
  admit({ hasPods }: { hasPods: boolean }): { admitted: Waiter[]; blocked: Waiter[] } {
    const { queue } = this.parts;
    const doesOrderMatter = queue.size > 1 && (hasPods || this.isShort);
    const waiters = doesOrderMatter ? queue.inFairOrder(this.#shares()) : queue.all;
    const room = Math.max(0, this.left);
    return { admitted: waiters.slice(0, room), blocked: waiters.slice(room) };
  }

  /** Drains one pod, if a waiter that does not fit in has a better right to its room. */
  makeRoom(): void {
    if (!this.isShort) return;
    const { admitted, blocked } = this.admit({ hasPods: false });
    const shares = this.#shares();
    for (const { use } of admitted) shares.add(use.ownerUid);
    const starts = blocked.map(({ use, isAheadOfDemand }) => ({
      functionUid: use.ownerUid,
      isAheadOfDemand: isAheadOfDemand?.() ?? false,
    }));
    const services = [...this.#claimed].flatMap((claimed) => claimed.services);
    const victim = chooseVictim(services, starts, shares);
    if (!victim) return;
    // A hold spares a pod from eviction. One that is chosen all the same goes because it is outdated.
    const reason = victim.pinned ? "superseded" : "evicted";
    this.parts.claimedPods.get(victim.service.object.uid)?.drain(reason);
  }

  get #claimed(): ReadonlySet<ClaimedPod> {
    return this.parts.claimedPods.of(this.parts.environmentUid);
  }

  #shares(): Shares {
    const holders = [...this.#claimed].map(({ use }) => use.ownerUid);
    return new Shares(holders, (uid) => this.parts.host.groupOf(uid));
  }
}
