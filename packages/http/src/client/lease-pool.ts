import type { AddressFault, Clock, Lease, Logger } from "@fnexec/core";
import { LRUCache } from "lru-cache";
import { HeldLeases } from "./held-leases.js";
import { RecallWatch } from "./recall-watch.js";
import { LINGER_MS, RemoteLease } from "./remote-lease.js";
import type { RemoteLeaseOptions } from "./remote-lease.js";
import type { Replica } from "./replica.js";

/** Reuse costs a watch, so it is asked for only from this call in a row. */
const STEADY_CALLS = 3;
/** Callers choose the requests, so only the latest are remembered, up to this many characters. */
const MAX_REMEMBERED_LENGTH = 4 * 1024 * 1024;

export interface LeasePoolOptions {
  replicas: readonly Replica[];
  reuseLeases: boolean;
  clock: Clock;
  logger: Logger;
  /** Aborting releases every lease. */
  closed: AbortSignal;
}

/** A grant, and where it came from. */
export type Granted = Pick<RemoteLeaseOptions, "grant" | "grantor" | "askedAt">;

/** The recent calls that make one and the same request. */
interface Demand {
  /** How many have come in a row, each soon after another began or ended. */
  calls: number;
  lastActiveAt: number;
  /** The last is taken first, so that the leases that are not needed go back. */
  readonly idle: RemoteLease[];
}

/** Gives each call a lease: one that an earlier call has left idle, or else one from the leader. */
export class LeasePool {
  readonly held: HeldLeases<RemoteLease>;
  readonly #options: LeasePoolOptions;
  readonly #watch: RecallWatch;
  readonly #demands = new LRUCache<string, Demand>({
    maxSize: MAX_REMEMBERED_LENGTH,
    sizeCalculation: (_, request) => request.length,
  });

  constructor(options: LeasePoolOptions) {
    const { replicas, clock, logger, closed } = options;
    this.#options = options;
    this.held = new HeldLeases(replicas, clock, logger);
    this.#watch = new RecallWatch(clock, logger, closed);
    closed.addEventListener("abort", () => {
      for (const lease of this.held.all) lease.close();
    });
  }

  /**
   * `request` is the same text for calls that may share a lease. `ask` gets a lease from the leader,
   * and offers to reuse it if it is given a holder.
   */
  async acquire(request: string, ask: (holder?: string) => Promise<Granted>): Promise<Lease> {
    const demand = this.#noteCall(request);
    for (let lease; (lease = demand.idle.pop());) {
      if (lease.isReusable) return lease.beginCall();
      lease.recall();
    }
    const isSteady = this.#options.reuseLeases && demand.calls >= STEADY_CALLS;
    return this.#add(demand, await ask(isSteady ? this.#watch.holder : undefined));
  }

  /** Makes later calls ask the leader, in place of reusing a lease at this address, or at any. */
  recall(address?: string): void {
    for (const lease of this.held.all) {
      if (address === undefined || lease.grant.address === address) lease.recall();
    }
  }

  #noteCall(request: string): Demand {
    const now = this.#options.clock.now();
    let demand = this.#demands.get(request);
    if (!demand) this.#demands.set(request, (demand = { calls: 0, lastActiveAt: now, idle: [] }));
    demand.calls = now - demand.lastActiveAt < LINGER_MS ? demand.calls + 1 : 1;
    demand.lastActiveAt = now;
    return demand;
  }

  #add(demand: Demand, granted: Granted): Lease {
    const { clock, closed } = this.#options;
    const lease: RemoteLease = new RemoteLease({
      ...granted,
      clock,
      onCallEnded: (fault: AddressFault | undefined) => {
        demand.lastActiveAt = clock.now();
        if (lease.isIdle) demand.idle.push(lease);
        // A retry must not be handed another lease on the pod that has just failed.
        if (fault && fault !== "abandoned") this.recall(lease.grant.address);
      },
      onRelease: (fault, calls) => {
        const index = demand.idle.indexOf(lease);
        if (index >= 0) demand.idle.splice(index, 1);
        // A lease that served only one call was not worth its watch, so the count begins anew.
        if (calls && calls.first + calls.heldMs.length <= 1) demand.calls = 0;
        this.#watch.delete(lease);
        this.held.release(lease, fault, calls);
      },
    });
    this.held.add(lease);
    const call = lease.beginCall();
    if (closed.aborted) lease.close();
    else if (granted.grant.isReusable) this.#watch.add(lease);
    closed.throwIfAborted();
    return call;
  }
}
