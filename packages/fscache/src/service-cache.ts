import { ExecutorError, formatAddress, systemClock } from "@fnexec/core";
import type { FuncSvc, RetireReason, ServiceState } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import { FunctionEntry } from "./function-entry.js";
import { GroupQuotas } from "./group-quotas.js";
import type {
  CacheSettings,
  FunctionVersion,
  ServiceCacheOptions,
  Slot,
  WaitOptions,
} from "./options.js";

/**
 * The one record of function services. It hands out slots first come, first served, starts
 * services within each function's limits, and does no I/O of its own. Functions are known by UID.
 * Finding a free slot takes constant time.
 */
export class ServiceCache<Version extends FunctionVersion = FunctionVersion, Cause = unknown> {
  readonly #entries = new Map<string, FunctionEntry<Version, Cause>>();
  readonly #byAddress = new MultiMap<ServiceState>();
  readonly #byObject = new MultiMap<ServiceState>();
  readonly #settings: CacheSettings<Version, Cause>;

  constructor(options: ServiceCacheOptions<Version, Cause>) {
    const { clock = systemClock } = options;
    this.#settings = {
      isValid: () => true,
      addressOf: formatAddress,
      retryStarts: false,
      maxPodsOf: () => Infinity,
      onStarted() {},
      onBackoff() {},
      onIdle() {},
      onDraining() {},
      ...options,
      clock,
      maxQueued: options.maxQueued ?? 1000,
      maxFloorStarts: options.maxFloorStarts ?? Infinity,
      burstServices: options.burstServices ?? 20,
      onAdded: (state, isNew) => {
        if (isNew) this.#byObject.add(state.service.object.uid, state);
        options.onAdded?.(state, isNew);
      },
      onRemoved: (state, reason) => {
        this.#byObject.delete(state.service.object.uid, state);
        this.#indexAddresses(state, "delete");
        options.onRemoved?.(state, reason);
      },
      groups: new GroupQuotas((group) => this.#settings.maxPodsOf(group), clock),
      onResolved: (state) => this.#indexAddresses(state, "add"),
      onEmptied: (uid) => void this.#entries.delete(uid),
    };
  }

  /** Makes a function known, or moves it and its waiters to another version. */
  define(version: Version): void {
    const { uid } = version.function;
    const entry = this.#entries.get(uid) ?? new FunctionEntry(version, this.#settings);
    this.#entries.set(uid, entry);
    entry.update(version);
  }

  /** Something that the function's starts depend on has changed, so they may be tried at once. */
  endBackoff(uid: string): void {
    this.#entries.get(uid)?.endBackoff();
  }

  /**
   * Rejects the function's waiters and later callers with `error`, until it is defined again. With
   * a reason its services are drained, and it is forgotten after the last.
   */
  close(uid: string, error: Error, reason?: RetireReason): void {
    this.#entries.get(uid)?.close(error, reason);
  }

  versionOf(uid: string): Version | undefined {
    return this.#entries.get(uid)?.version;
  }

  /** The UIDs of the functions that are known. */
  functions(): string[] {
    return [...this.#entries.keys()];
  }

  /** The warm path: a free slot, or nothing. It never overtakes a waiter. */
  tryAcquire(
    uid: string,
    affinityKey?: string,
    accepts?: (state: ServiceState) => boolean,
  ): Slot | undefined {
    return this.#entries.get(uid)?.tryAcquire(affinityKey, accepts);
  }

  /**
   * Waits for a slot. Rejects with `capacity_exceeded`, `timeout`, the signal's reason, or the error
   * of a start.
   */
  acquire(uid: string, options: WaitOptions<Cause> = {}): Promise<Slot> {
    const entry = this.#entries.get(uid);
    if (entry) return entry.acquire(options);
    const details = { code: "unknown_function", phase: "lookup" } as const;
    return Promise.reject(new ExecutorError(`no function has the UID ${uid}`, details));
  }

  /**
   * Keeps this many services running without callers, within the function's limits. Outdated ones go
   * on serving until their replacements are up, or have failed for good.
   */
  setFloor(uid: string, size: number): void {
    this.#entries.get(uid)?.setFloor(size);
  }

  floor(uid: string): number {
    return this.#entries.get(uid)?.floor.size ?? 0;
  }

  /** Starts one service ahead of demand, if the function has none. */
  prewarm(uid: string): void {
    this.#entries.get(uid)?.prewarm();
  }

  /**
   * Records a service of a defined function, or updates a recorded one, whose address stays.
   * `generation` defaults to the current one.
   */
  add(
    uid: string,
    service: FuncSvc,
    options: { generation?: number; affinityKey?: string | undefined } = {},
  ): void {
    const entry = this.#entries.get(uid);
    if (!entry) throw new Error(`define the function ${uid} before adding its services`);
    try {
      entry.record(service, options.generation ?? entry.version.generation, options.affinityKey);
    } finally {
      entry.settleKey(entry.table.records.get(service.id)?.affinityKey);
    }
  }

  /** Forgets a service at once, whatever leases it has. */
  withdraw(uid: string, serviceId: string): void {
    const entry = this.#entries.get(uid);
    const record = entry?.table.records.get(serviceId);
    if (record) entry?.remove(record, "withdrawn");
  }

  /** Stops admitting, and removes the service when its last lease ends, or at once if `forced`. */
  drain(uid: string, serviceId: string, reason: RetireReason): void {
    const entry = this.#entries.get(uid);
    const record = entry?.table.records.get(serviceId);
    if (record && reason === "forced") entry?.remove(record, reason);
    else if (record) entry?.drain(record, reason);
  }

  /** Puts a hold on the service, or lifts it. Lifting the last starts its idle time anew. */
  pin(uid: string, serviceId: string, pinned: boolean, reason = "pinned"): void {
    const record = this.#entries.get(uid)?.table.records.get(serviceId);
    if (pinned) return void record?.holds.add(reason);
    if (!record?.holds.delete(reason) || record.pinned) return;
    record.lastUsedAt = this.#settings.clock.now();
    this.#settings.onAdded(record, false);
  }

  /** Marks a service as used now. */
  tap(state: ServiceState): void {
    const record = this.#entries.get(state.function.uid)?.table.records.get(state.service.id);
    if (!record) return;
    record.lastUsedAt = this.#settings.clock.now();
    if (record.leases === 0) this.#settings.onIdle(record);
  }

  /** Validity may have changed: serves waiters, or starts more services. */
  recheck(uid: string): void {
    this.#entries.get(uid)?.settleAll();
  }

  get(uid: string, serviceId: string): ServiceState | undefined {
    return this.#entries.get(uid)?.table.records.get(serviceId);
  }

  ofFunction(uid: string): ServiceState[] {
    return [...(this.#entries.get(uid)?.table.records.values() ?? [])];
  }

  /** Several functions may share a pod, and several pods a `front`. The set is live. */
  atAddress(address: string): ReadonlySet<ServiceState> {
    return this.#byAddress.get(address);
  }

  /** By the UID of a pod or Deployment. */
  ofObject(objectUid: string): ServiceState[] {
    return [...this.#byObject.get(objectUid)];
  }

  /**
   * Whether the affinity key has a service or is starting one. With `keepsKeyedServices`, a key whose
   * service has died counts too.
   */
  knowsKey(uid: string, affinityKey: string | undefined): boolean {
    const entry = this.#entries.get(uid);
    if (!entry) return false;
    const isLost =
      entry.keepsState(affinityKey) && entry.table.deadPodOf(affinityKey) !== undefined;
    return entry.table.lanes.get(affinityKey)?.hasService || isLost;
  }

  waiting(uid: string): number {
    return this.#entries.get(uid)?.admission.waiting ?? 0;
  }

  starting(uid: string): number {
    return this.#entries.get(uid)?.planner.starting ?? 0;
  }

  #indexAddresses(record: ServiceState, change: "add" | "delete"): void {
    this.#byAddress[change](record.address, record);
    if (record.frontAddress) this.#byAddress[change](record.frontAddress, record);
  }
}
