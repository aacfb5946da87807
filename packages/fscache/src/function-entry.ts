import { describeObject, ExecutorError, onAbort } from "@fnexec/core";
import type { Clock, FuncSvc, RetireReason, ServiceState } from "@fnexec/core";
import { Lane } from "./lane.js";
import type { Waiter } from "./lane.js";
import type {
  FunctionVersion,
  ServiceCacheOptions,
  Slot,
  StartRequest,
  WaitOptions,
} from "./options.js";
import { ServiceRecord } from "./service-record.js";
import { StartPlanner } from "./start-planner.js";
import type { PlannedFunction } from "./start-planner.js";

/** Lets a start that runs into its own deadline tell the waiters why, before theirs passes. */
const WAIT_MARGIN_MS = 10_000;

/** What all entries of one cache share. */
export interface EntryContext<Version extends FunctionVersion, Cause> extends Required<
  Omit<ServiceCacheOptions<Version, Cause>, "onAdded" | "onRemoved">
> {
  added(record: ServiceRecord, isNew: boolean): void;
  removed(record: ServiceRecord, reason: RetireReason | "withdrawn"): void;
  /** A closed function has no service and no start left. */
  emptied(uid: string): void;
}

/** The services, slots and waiters of one function, across its generations and affinity keys. */
export class FunctionEntry<Version extends FunctionVersion, Cause> implements PlannedFunction<
  Version,
  Cause
> {
  readonly records = new Map<string, ServiceRecord>();
  readonly planner = new StartPlanner<Version, Cause>(this);
  counted = 0;
  waiting = 0;
  /** Set once the function is gone: what callers are told, and why its services are retired. */
  closed: { error: Error; reason: RetireReason | undefined } | undefined;
  readonly #context: EntryContext<Version, Cause>;
  readonly #lanes = new Map<string | undefined, Lane<Cause>>();
  /** The lanes with waiters, in the order in which they got their first. */
  readonly #queued = new Set<Lane<Cause>>();

  constructor(
    public version: Version,
    context: EntryContext<Version, Cause>,
  ) {
    this.#context = context;
  }

  get clock(): Clock {
    return this.#context.clock;
  }

  get burstServices(): number {
    return this.#context.burstServices;
  }

  start(request: StartRequest<Version, Cause>): Promise<FuncSvc> {
    return this.#context.start(request);
  }

  isValid(service: FuncSvc): boolean {
    return this.#context.isValid(service);
  }

  serving(lane: Lane<Cause>): number {
    let count = 0;
    for (const { draining, service } of lane.records) {
      if (!draining && this.#context.isValid(service)) count++;
    }
    return count;
  }

  update(version: Version): void {
    this.version = version;
    this.closed = undefined;
    for (const record of this.records.values()) {
      if (record.service.rolling) record.generation = version.generation;
      if (record.generation !== version.generation) this.#drain(record, "superseded");
      else if (!record.draining) this.#context.added(record, false);
    }
    this.planner.resume();
    for (const lane of this.#lanes.values()) this.settle(lane);
  }

  /** Rejects the waiters. With a reason, also drains the services. */
  close(error: Error, reason: RetireReason | undefined): void {
    this.closed = { error, reason };
    this.planner.resume();
    if (reason) for (const record of this.records.values()) this.#drain(record, reason);
    for (const lane of this.#lanes.values()) {
      for (const waiter of lane.waiters) waiter.reject(error);
    }
    for (const lane of this.#lanes.values()) this.settle(lane);
    this.settle();
  }

  tryAcquire(
    affinityKey: string | undefined,
    accepts?: (state: ServiceState) => boolean,
  ): Slot | undefined {
    const lane = this.#lanes.get(affinityKey);
    if (!lane || this.closed) return undefined;
    if (lane.waiters.size > 0) this.#dispatch(lane);
    return this.#take(lane, accepts);
  }

  acquire({ affinityKey, signal, accepts, needsStart, cause }: WaitOptions<Cause>): Promise<Slot> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.closed) throw this.closed.error;
      const slot = this.tryAcquire(affinityKey, accepts);
      if (slot) return resolve(slot);

      const { limits } = this.version;
      if (this.waiting >= this.#context.maxQueued) {
        throw this.#full(`${this.waiting} callers are already waiting`);
      }
      const lane = this.#lanes.get(affinityKey) ?? new Lane<Cause>(affinityKey);
      const covered =
        lane.starts.size > 0 && lane.waiters.size < lane.starts.size * limits.requestsPerService;
      if (needsStart && !covered && this.planner.room(lane) <= 0) {
        throw this.#full("no more may start");
      }

      const leave = (): void => {
        lane.waiters.delete(waiter);
        this.waiting--;
        deadline.cancel();
        stopListening();
      };
      const waiter: Waiter<Cause> = {
        accepts,
        cause,
        resolve: (granted) => (leave(), resolve(granted)),
        reject: (error) => (leave(), reject(error)),
      };
      const giveUp = (error: unknown): void => {
        waiter.reject(error);
        this.settle(lane);
      };
      const waitMs = limits.startTimeoutMs + WAIT_MARGIN_MS;
      const deadline = this.clock.setTimer(() => giveUp(this.#timedOut(lane, waitMs)), waitMs);
      const stopListening = onAbort(signal, () => giveUp(signal?.reason));
      lane.waiters.add(waiter);
      this.waiting++;
      this.#lanes.set(affinityKey, lane);
      this.#queued.add(lane);
      this.planner.plan(lane);
    });
  }

  /** Starts one service if the function has none, and none is starting. */
  prewarm(): void {
    if (this.closed || this.records.size > 0 || this.planner.starting > 0) return;
    this.planner.launch(this.#lane(undefined), true);
  }

  record(service: FuncSvc, generation: number, affinityKey: string | undefined): boolean {
    const known = this.records.get(service.id);
    const { addressOf } = this.#context;
    const address = known?.address ?? addressOf(service.endpoint);
    const record =
      known ??
      new ServiceRecord(
        this.version.function,
        service,
        generation,
        affinityKey,
        address,
        this.clock.now(),
      );
    const lane = this.#lane(record.affinityKey);
    record.service = service;
    if (service.rolling) record.generation = this.version.generation;
    if (!known) {
      record.frontAddress = service.front && addressOf(service.front);
      this.records.set(service.id, record);
      lane.records.add(record);
      this.#count(lane, record, 1);
    }
    lane.track(record);
    this.#context.added(record, !known);
    if (this.closed?.reason) this.#drain(record, this.closed.reason);
    else if (record.generation !== this.version.generation) this.#drain(record, "superseded");
    return !known;
  }

  drain(record: ServiceRecord, reason: RetireReason): void {
    const lane = this.#lane(record.affinityKey);
    this.#drain(record, reason);
    this.settle(lane);
  }

  withdraw(record: ServiceRecord): void {
    const lane = this.#lane(record.affinityKey);
    this.#remove(record, "withdrawn");
    this.settle(lane);
  }

  settle(changed?: Lane<Cause>): void {
    if (changed && !this.#queued.has(changed)) this.#settleLane(changed);
    for (const lane of this.#queued) this.#settleLane(lane);
    if (this.closed && this.records.size === 0 && this.planner.starting === 0) {
      this.#context.emptied(this.version.function.uid);
    }
  }

  #settleLane(lane: Lane<Cause>): void {
    this.#dispatch(lane);
    this.planner.plan(lane);
    if (lane.waiters.size === 0) this.#queued.delete(lane);
    if (lane.isEmpty && this.#lanes.get(lane.affinityKey) === lane) {
      this.#lanes.delete(lane.affinityKey);
    }
  }

  #dispatch(lane: Lane<Cause>): void {
    for (const waiter of lane.waiters) {
      const slot = this.#take(lane, waiter.accepts);
      if (slot) waiter.resolve(slot);
      else if (!waiter.accepts || lane.free.length === 0) return;
    }
  }

  #take(
    lane: Lane<Cause>,
    accepts: ((state: ServiceState) => boolean) | undefined,
  ): Slot | undefined {
    for (let index = lane.free.length - 1; index >= 0; index--) {
      const record = lane.free[index]!;
      if (accepts?.(record) === false || !this.#context.isValid(record.service)) continue;
      record.leases++;
      record.lastUsedAt = this.clock.now();
      if (record.service.singleUse) record.drainReason = "used";
      if (!record.hasFreeSlot) lane.unlist(index);
      // Behind a Deployment, spreading requests matters more than letting pods fall idle.
      else if (record.service.front) lane.free.unshift(...lane.free.splice(index, 1));
      let held = true;
      const release = (): void => {
        if (!held) return;
        held = false;
        this.#release(lane, record);
      };
      return { state: record, release };
    }
    return undefined;
  }

  #release(lane: Lane<Cause>, record: ServiceRecord): void {
    const wasFree = record.hasFreeSlot;
    record.leases--;
    if (record.removed) return;
    record.lastUsedAt = this.clock.now();
    lane.releases++;
    if (record.drainReason) return this.drain(record, record.drainReason);
    if (!wasFree && record.hasFreeSlot) lane.free.push(record);
    if (lane.waiters.size > 0) this.#settleLane(lane);
    if (record.leases === 0) this.#context.onIdle(record);
  }

  #drain(record: ServiceRecord, reason: RetireReason): void {
    if (record.removed) return;
    const wasDraining = record.draining;
    if (reason === "deleted" || !record.drainReason) record.drainReason = reason;
    if (record.leases === 0) return this.#remove(record, record.drainReason);
    this.#lane(record.affinityKey).track(record);
    if (!wasDraining) this.#context.onDraining(record);
  }

  #remove(record: ServiceRecord, reason: RetireReason | "withdrawn"): void {
    const lane = this.#lane(record.affinityKey);
    record.removed = true;
    this.records.delete(record.service.id);
    lane.records.delete(record);
    lane.track(record);
    this.#count(lane, record, -1);
    this.#context.removed(record, reason);
  }

  #count(lane: Lane<Cause>, { service }: ServiceRecord, change: number): void {
    if (service.kind !== "pod") return;
    lane.counted += change;
    this.counted += change;
  }

  #lane(affinityKey: string | undefined): Lane<Cause> {
    let lane = this.#lanes.get(affinityKey);
    if (!lane) this.#lanes.set(affinityKey, (lane = new Lane(affinityKey)));
    return lane;
  }

  #timedOut(lane: Lane<Cause>, waitMs: number): ExecutorError {
    const reason = `no slot came free within ${waitMs / 1000} s`;
    return lane.starts.size === 0
      ? this.#full(reason)
      : new ExecutorError(reason, {
          code: "timeout",
          phase: "queue",
          object: this.#name,
          retryable: true,
        });
  }

  #full(reason: string): ExecutorError {
    const services = this.counted + this.planner.starting;
    const hasOtherLanes = this.#lanes.size > 1;
    const held = hasOtherLanes
      ? "starting, busy or held by other affinity keys"
      : "starting or busy";
    return new ExecutorError(`${services} services are ${held}, and ${reason}`, {
      code: "capacity_exceeded",
      phase: "queue",
      object: this.#name,
      retryable: true,
      retryAfterMs: 1000,
    });
  }

  get #name(): string {
    return describeObject("Function", this.version.function);
  }
}
