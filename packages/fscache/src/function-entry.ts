import type { FuncSvc, RetireReason, ServiceState } from "@fnexec/core";
import { holdsState } from "@fnexec/core/internal";
import { Admission } from "./admission.js";
import type { AdmittingFunction } from "./admission.js";
import type { GroupMember } from "./group-quotas.js";
import type { Accepts, Lane } from "./lane.js";
import type { CacheSettings, FunctionVersion, Slot, WaitOptions } from "./options.js";
import type { ServiceRecord } from "./service-record.js";
import { ServiceTable } from "./service-table.js";
import { StartPlanner } from "./starts/start-planner.js";
import type { PlannedFunction } from "./starts/start-planner.js";
import { WarmFloor } from "./warm-floor.js";

/** Matches one function's callers with its slots, across its generations and affinity keys. */
export class FunctionEntry<Version extends FunctionVersion, Cause>
  implements PlannedFunction<Version, Cause>, AdmittingFunction<Version, Cause>, GroupMember
{
  readonly table: ServiceTable<Cause>;
  readonly floor: WarmFloor<Cause>;
  readonly planner: StartPlanner<Version, Cause>;
  readonly admission: Admission<Version, Cause>;
  readonly #settings: CacheSettings<Version, Cause>;
  /** Set while it takes no callers: what they are told, and why its services are retired. */
  #closed: { error: Error; reason: RetireReason | undefined } | undefined;

  constructor(
    public version: Version,
    settings: CacheSettings<Version, Cause>,
  ) {
    this.#settings = settings;
    this.table = new ServiceTable(settings);
    this.floor = new WarmFloor(this.table, settings.onAdded);
    this.planner = new StartPlanner(this, settings);
    this.admission = new Admission(this, settings);
  }

  get isClosed(): boolean {
    return this.#closed !== undefined;
  }

  get roomInGroup(): number {
    const { group, limits } = this.version;
    return limits.countsInGroup === false ? Infinity : this.#settings.groups.room(group, this);
  }

  makeRoomInGroup(): void {
    const { group } = this.version;
    if (group !== undefined) this.#settings.groups.makeRoomFor(group, this);
  }

  countPods(lane?: Lane<Cause>): number {
    const { pods, records } = lane ?? this.table;
    if (this.version.limits.countsDraining ?? true) return pods;
    return [...records.values()].filter((it) => it.service.kind === "pod" && !it.draining).length;
  }

  floorOf({ affinityKey, isPrewarming }: Lane<Cause>): number {
    if (this.#closed || affinityKey !== undefined) return 0;
    return Math.max(this.floor.size, Number(isPrewarming));
  }

  update(version: Version): void {
    const formerGroup = this.version.group;
    this.version = version;
    this.#closed = undefined;
    if (formerGroup !== undefined && formerGroup !== version.group) {
      this.#settings.groups.report(formerGroup, this, { pods: 0, wants: "nothing" });
    }
    for (const record of this.table.records.values()) {
      if (record.service.rolling) record.generation = version.generation;
      if (this.#isOutdated(record)) this.floor.supersede(record);
      else if (!record.draining) this.#settings.onAdded(record, false);
    }
    this.#drainSurplus();
    if (this.floor.size > 0) this.table.lane(undefined);
    this.endBackoff();
  }

  setFloor(size: number): void {
    if (size === this.floor.size) return;
    this.floor.size = size;
    this.settleKey(undefined);
  }

  /** Lets starts begin again at once. */
  endBackoff(): void {
    this.planner.forgetFailures();
    for (const lane of this.table.lanes.values()) lane.resumeNow();
    this.settleAll();
  }

  /** Rejects the waiters. With a reason, also drains the services. */
  close(error: Error, reason: RetireReason | undefined): void {
    this.#closed = { error, reason };
    if (reason) for (const record of this.table.records.values()) this.table.drain(record, reason);
    for (const lane of this.table.lanes.values()) {
      for (const waiter of lane.waiters) waiter.reject(error);
    }
    this.settleAll();
  }

  tryAcquire(affinityKey: string | undefined, accepts?: Accepts): Slot | undefined {
    const lane = this.table.lanes.get(affinityKey);
    if (!lane || this.#closed) return undefined;
    if (lane.waiters.size > 0) this.#dispatch(lane);
    const slot = this.#take(lane, accepts);
    // A single-use pod has just left the floor.
    if (this.floor.size > 0 && slot?.state.draining) this.#plan(lane);
    return slot;
  }

  acquire(options: WaitOptions<Cause>): Promise<Slot> {
    const { affinityKey, signal, accepts, cause } = options;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#closed) throw this.#closed.error;
      const slot = this.tryAcquire(affinityKey, accepts);
      if (slot) return resolve(slot);
      this.#plan(this.admission.enqueue(options, { accepts, cause, resolve, reject }));
    });
  }

  /** Starts one service if the function has none, and none is starting. */
  prewarm(): void {
    if (this.#closed || this.table.records.size > 0 || this.planner.starting > 0) return;
    const lane = this.table.lane(undefined);
    lane.isPrewarming = true;
    this.#plan(lane);
  }

  record(
    service: FuncSvc,
    generation: number,
    affinityKey: string | undefined,
    startedAt?: number,
  ): boolean {
    const { table, version } = this;
    const known = table.records.get(service.id);
    const record = known ?? table.add(version.function, service, generation, affinityKey);
    record.service = service;
    if (startedAt !== undefined) {
      record.lastStart = { from: startedAt, until: this.#settings.clock.now() };
    }
    if (service.rolling) record.generation = version.generation;
    table.lane(record.affinityKey).track(record);
    try {
      if (!known) table.resolve(record);
    } finally {
      this.#settings.onAdded(record, !known);
      // A pod that was just started and cannot be dialled goes. An adopted one may hold state.
      if (startedAt !== undefined && record.address === "") table.drain(record, "unready");
      else if (this.#closed?.reason) table.drain(record, this.#closed.reason);
      else if (this.#isOutdated(record) && !record.isStandIn) table.drain(record, "superseded");
    }
    // These callers now have their pod. If it dies, they must hear of that and not get an empty one.
    const lane = table.lane(record.affinityKey);
    if (this.keepsState(record.affinityKey)) for (const it of lane.waiters) lane.passive.add(it);
    // Surplus pods have no affinity key. Their lane must plan again, since the floor may now lack one.
    if (startedAt !== undefined && this.#drainSurplus()) this.settleKey(undefined);
    // Until it is marked, a new pod of the floor looks idle, and could be evicted and started for ever.
    this.#reviewFloor(lane);
    return !known;
  }

  drain(record: ServiceRecord, reason: RetireReason): void {
    if (reason === "superseded" && !this.#closed) this.floor.supersede(record);
    else this.table.drain(record, reason);
    // A stand-in that the floor does not need must go before a waiter can take it.
    if (record.isStandIn) this.#reviewFloor(this.table.lane(record.affinityKey));
    this.settleKey(record.affinityKey);
  }

  /** Removes the service at once, even if it has leases. */
  remove(record: ServiceRecord, reason: RetireReason | "withdrawn"): void {
    this.table.remove(record, reason);
    this.settleKey(record.affinityKey);
  }

  dismissStandIns(lane: Lane<Cause>): void {
    this.floor.dismissStandIns(lane);
  }

  pods(): ServiceState[] {
    const records = this.#closed ? [] : [...this.table.records.values()];
    return records.filter(({ service }) => service.kind === "pod" && !service.front);
  }

  evict({ service }: ServiceState): void {
    const record = this.table.records.get(service.id);
    if (record) this.drain(record, "evicted");
  }

  settleKey(affinityKey: string | undefined): void {
    this.settle(this.table.lane(affinityKey));
  }

  /** Room that the lane has freed goes first to the lanes that have been waiting for some. */
  settle(lane: Lane<Cause>): void {
    this.#dispatch(lane);
    for (const blocked of this.planner.blocked) {
      this.settleLane(blocked);
      if (this.planner.blocked.has(blocked)) break;
    }
    this.#plan(lane);
  }

  settleAll(): void {
    const lanes = [...this.planner.blocked, ...this.table.lanes.values()];
    // Callers get room before the floor does.
    lanes.sort((a, b) => Number(b.demand > 0) - Number(a.demand > 0));
    for (const lane of lanes) this.settleLane(lane);
    if (lanes.length === 0) this.#report();
  }

  settleLane(lane: Lane<Cause>): void {
    this.#dispatch(lane);
    this.#plan(lane);
  }

  #plan(lane: Lane<Cause>): void {
    const { table, planner } = this;
    this.#reviewFloor(lane);
    planner.plan(lane);
    this.admission.refuseHopeless(lane);
    const isCurrent = table.lanes.get(lane.affinityKey) === lane;
    if (isCurrent && lane.isEmpty && this.floorOf(lane) === 0) table.lanes.delete(lane.affinityKey);
    this.#report();
  }

  #reviewFloor(lane: Lane<Cause>): void {
    if (this.#closed) return;
    this.floor.review(lane, () => this.planner.room(lane) + lane.starts.size > 0);
  }

  /** Tells the group what the function uses and lacks, and the cache when nothing is left of it. */
  #report(): void {
    const { table, planner, version } = this;
    if (version.group !== undefined) {
      // After a move to a Deployment, the pods that the function had before count until they are gone.
      const isLimited = version.limits.countsInGroup ?? true;
      const pods = (isLimited ? table.pods : table.ownPods) + planner.startingInGroup;
      const wants = isLimited ? planner.wantsFromGroup(pods) : "nothing";
      this.#settings.groups.report(version.group, this, { pods, wants });
    }
    if (this.#closed && table.records.size + planner.starting === 0) {
      this.#settings.onEmptied(version.function.uid);
    }
  }

  #dispatch(lane: Lane<Cause>): void {
    for (const waiter of lane.waiters) {
      const slot = this.#take(lane, waiter.accepts);
      if (slot) waiter.resolve(slot);
      else if (!waiter.accepts || !lane.hasFreeSlot) return;
    }
  }

  #take(lane: Lane<Cause>, accepts: Accepts): Slot | undefined {
    const record = lane.take(accepts, this.#settings.clock.now());
    if (!record) return undefined;
    let isHeld = true;
    const release = (): void => {
      if (!isHeld) return;
      isHeld = false;
      this.#release(lane, record);
    };
    return { state: record, release };
  }

  #release(lane: Lane<Cause>, record: ServiceRecord): void {
    const wasFree = record.hasFreeSlot;
    record.leases--;
    if (record.removed) return;
    record.lastUsedAt = this.#settings.clock.now();
    lane.releases++;
    if (record.drainReason) {
      this.table.drain(record, record.drainReason);
      return this.settle(lane);
    }
    if (!wasFree && record.hasFreeSlot) lane.offer(record);
    if (lane.waiters.size > 0) this.settleLane(lane);
    if (record.leases > 0) return;
    this.#settings.onIdle(record);
    if (this.version.group !== undefined) this.#settings.groups.balance(this.version.group);
  }

  #isOutdated(record: ServiceRecord): boolean {
    return record.generation !== this.version.generation && !this.keepsState(record.affinityKey);
  }

  keepsState(key: string | undefined): boolean {
    return key !== undefined && this.version.limits.keepsKeyedServices === true;
  }

  /**
   * Drains the least busy pods above `maxServices`, and returns whether it drained any. An edit may
   * lower that limit and keep the generation, and adopted pods may exceed it.
   */
  #drainSurplus(): boolean {
    const { records, pods } = this.table;
    if (pods <= this.version.limits.maxServices) return false;
    const own = [...records.values()].filter((it) => !it.draining && !it.service.rolling);
    const surplus = Math.max(0, own.length - this.version.limits.maxServices);
    const spare = own.filter((it) => !holdsState(it)).sort((a, b) => a.leases - b.leases);
    for (const record of spare.slice(0, surplus)) this.table.drain(record, "superseded");
    return surplus > 0 && spare.length > 0;
  }
}
