import type { ServiceState, Timer } from "@fnexec/core";
import type { Slot } from "./options.js";
import type { ServiceRecord } from "./service-record.js";

export interface Waiter<Cause> {
  accepts: ((state: ServiceState) => boolean) | undefined;
  cause: Cause | undefined;
  /** Each takes the waiter out of its lane. */
  resolve(slot: Slot): void;
  reject(error: unknown): void;
}

export interface Start {
  generation: number;
  unwanted: AbortController;
  aheadOfDemand: boolean;
}

/** The services, starts and waiters of one function and affinity key. */
export class Lane<Cause> {
  readonly records = new Set<ServiceRecord>();
  /**
   * The records with a free slot. The last is tried first, so that traffic gathers on few pods and
   * the others fall idle.
   */
  readonly free: ServiceRecord[] = [];
  /** Oldest first, as are `starts`. */
  readonly waiters = new Set<Waiter<Cause>>();
  readonly starts = new Set<Start>();
  /** How many records count against the limits. */
  counted = 0;
  /** While the queue stands: how many services it has been found to need, and the next look. */
  allowance = 0;
  review: Timer | undefined;
  releases = 0;

  constructor(readonly affinityKey: string | undefined) {}

  get isEmpty(): boolean {
    return this.records.size === 0 && this.waiters.size === 0 && this.starts.size === 0;
  }

  /** Brings `free` in line with the record. */
  track(record: ServiceRecord): void {
    const index = this.free.lastIndexOf(record);
    if (!record.hasFreeSlot) {
      if (index >= 0) this.unlist(index);
    } else if (index < 0) {
      this.free.push(record);
    }
  }

  /** Takes one entry out of `free`. The warm path takes the last, and `pop` allocates nothing. */
  unlist(index: number): void {
    if (index === this.free.length - 1) this.free.pop();
    else this.free.splice(index, 1);
  }
}
