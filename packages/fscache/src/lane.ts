import type { Limits, ServiceState, Timer } from "@fnexec/core";
import type { Slot } from "./options.js";
import type { ServiceRecord } from "./service-record.js";
import type { BurstAllowance } from "./starts/burst-allowance.js";

export type Accepts = ((state: ServiceState) => boolean) | undefined;

export interface Waiter<Cause> {
  accepts: Accepts;
  cause: Cause | undefined;
  /** Both take the waiter out of its lane. */
  resolve(slot: Slot): void;
  reject(error: unknown): void;
}

export interface Start {
  readonly generation: number;
  /** As in the limits that it began under. */
  readonly countsInGroup: boolean;
  readonly epoch: number;
  /** No caller was waiting when it began. */
  readonly beganAheadOfDemand: boolean;
  readonly startedAt: number;
  readonly deadlineAt: number;
  readonly unwanted: AbortController;
}

/** The services, starts and waiters of one function and affinity key. */
export class Lane<Cause> {
  // The function's entry writes these.
  readonly records = new Set<ServiceRecord>();
  /** Oldest first. */
  readonly waiters = new Set<Waiter<Cause>>();
  /** The waiters for which no service may be started. */
  readonly passive = new Set<Waiter<Cause>>();
  /** The waiters that wait for a start, but not for room or for a slot to come back. */
  readonly impatient = new Set<Waiter<Cause>>();
  /** How many of the records are pods. */
  pods = 0;
  /** How many slots have ever come back. */
  releases = 0;

  // The function's planner writes these.
  /** Oldest first. */
  readonly starts = new Set<Start>();
  /** One service is wanted ahead of demand, until a start has ended. */
  isPrewarming = false;
  /** No start begins before this time. `timer` plans again then, if a start is needed. */
  resumeAt = 0;
  timer: Timer | undefined;
  /** A retry must end by the deadline of the attempt that it repeats. */
  retryDeadlineAt: number | undefined;
  /** Set while the burst allowance holds callers back. */
  burst: BurstAllowance | undefined;

  /**
   * The records with a free slot. The last is tried first, so that traffic gathers on few pods and
   * the others fall idle.
   */
  readonly #free: ServiceRecord[] = [];
  readonly #isValid: (record: ServiceRecord) => boolean;

  constructor(
    readonly affinityKey: string | undefined,
    isValid: (record: ServiceRecord) => boolean,
  ) {
    this.#isValid = isValid;
  }

  get isEmpty(): boolean {
    return this.records.size + this.waiters.size + this.starts.size === 0 && !this.timer;
  }

  /** Whether a service is there or on its way. */
  get hasService(): boolean {
    return this.starts.size > 0 || [...this.records].some(({ draining }) => !draining);
  }

  get hasFreeSlot(): boolean {
    return this.#free.length > 0;
  }

  /** How many waiters may cause a start. */
  get demand(): number {
    return this.waiters.size - this.passive.size;
  }

  /** The services that are neither draining nor outdated. */
  running(): ServiceRecord[] {
    return [...this.records].filter(({ draining, isStandIn }) => !draining && !isStandIn);
  }

  /** How many pods of a warm floor it has. `Infinity` for a Deployment, whose strategy keeps the floor. */
  countWarm(): number {
    const running = this.running();
    const isDeployed = running.some(({ service }) => service.kind === "service" || service.front);
    return isDeployed ? Infinity : running.length;
  }

  /** How many services take requests, or will once a slot comes back. */
  countServing(): number {
    return [...this.records].filter((it) => !it.draining && this.#isValid(it)).length;
  }

  /**
   * Whether one pod, such as a shared one, has as many slots as the limits allow in all. An outdated
   * pod does not count, or its successor would never be started.
   */
  hasAllSlots({ maxServices, requestsPerService }: Limits): boolean {
    const allSlots = maxServices * requestsPerService;
    if (maxServices <= 1 || allSlots === Infinity) return false;
    for (const record of this.records) {
      const { service, draining, isStandIn } = record;
      const isLarge = service.kind === "pod" && service.slots >= allSlots;
      if (isLarge && !draining && !isStandIn && this.#isValid(record)) return true;
    }
    return false;
  }

  /** Leases a slot of a valid service, and returns its record. */
  take(accepts: Accepts, now: number): ServiceRecord | undefined {
    const free = this.#free;
    for (let index = free.length - 1; index >= 0; index--) {
      const record = free[index]!;
      if (accepts?.(record) === false || !this.#isValid(record)) continue;
      record.lease(now);
      if (!record.hasFreeSlot) this.#unlist(index);
      // Behind a Deployment, spreading requests matters more than letting pods fall idle.
      else if (record.service.front) free.unshift(...free.splice(index, 1));
      return record;
    }
    return undefined;
  }

  /** Offers a record that was full until now. Cheaper than `track`, for the warm path. */
  offer(record: ServiceRecord): void {
    this.#free.push(record);
  }

  /** Offers the record or stops offering it, according to whether it has a free slot. */
  track(record: ServiceRecord): void {
    const index = this.#free.lastIndexOf(record);
    if (record.hasFreeSlot && index < 0) this.offer(record);
    else if (!record.hasFreeSlot && index >= 0) this.#unlist(index);
  }

  /** The cause of the oldest waiter that the running starts will not serve. */
  causeOfNextStart(requestsPerService: number): Cause | undefined {
    let covered = this.starts.size && this.starts.size * requestsPerService;
    for (const waiter of this.waiters) if (covered-- <= 0) return waiter.cause;
    return undefined;
  }

  resumeNow(): void {
    this.resumeAt = 0;
    this.timer?.cancel();
    this.timer = undefined;
  }

  /** Nothing needs a start any more. A pause still holds for the next caller. */
  stopTimers(): void {
    this.timer?.cancel();
    this.burst?.stop();
    this.timer = this.burst = this.retryDeadlineAt = undefined;
  }

  /** The warm path takes the last record, and `pop` allocates nothing. */
  #unlist(index: number): void {
    if (index === this.#free.length - 1) this.#free.pop();
    else this.#free.splice(index, 1);
  }
}
