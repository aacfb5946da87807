import type { FuncSvc, ObjectIdentity, RetireReason } from "@fnexec/core";
import { Lane } from "./lane.js";
import type { CacheSettings, FunctionVersion } from "./options.js";
import { ServiceRecord } from "./service-record.js";

/** Callers choose the keys, so only the latest ones whose pods died are remembered. */
const MAX_LOST_KEYS = 1000;

type TableSettings = Pick<
  CacheSettings<FunctionVersion, unknown>,
  "addressOf" | "clock" | "isValid" | "onDraining" | "onRemoved" | "onResolved"
>;

/** The records and lanes of one function. It adds and removes services, and decides nothing. */
export class ServiceTable<Cause> {
  /** By the service's id. */
  readonly records = new Map<string, ServiceRecord>();
  readonly lanes = new Map<string | undefined, Lane<Cause>>();
  /** How many of the records are pods. */
  pods = 0;
  /** How many of those pods are the function's own, and not a Deployment's. */
  ownPods = 0;
  readonly #settings: TableSettings;
  /** From an affinity key to the name of its pod that died. */
  #lostKeys: Map<string | undefined, string> | undefined;

  constructor(settings: TableSettings) {
    this.#settings = settings;
  }

  /** The key's lane, which is made if need be. */
  lane(affinityKey: string | undefined): Lane<Cause> {
    let lane = this.lanes.get(affinityKey);
    if (!lane) {
      this.lanes.set(affinityKey, (lane = new Lane(affinityKey, (it) => this.#isUsable(it))));
    }
    return lane;
  }

  deadPodOf(affinityKey: string | undefined): string | undefined {
    return this.#lostKeys?.get(affinityKey);
  }

  add(fn: ObjectIdentity, service: FuncSvc, generation: number, key: string | undefined) {
    const record = new ServiceRecord(fn, service, generation, key, this.#settings.clock.now());
    this.records.set(service.id, record);
    this.lane(key).records.add(record);
    this.#countPod(record, 1);
    this.#lostKeys?.delete(key);
    return record;
  }

  /** Finds out where the service is dialled. Throws what `addressOf` throws. */
  resolve(record: ServiceRecord): void {
    const { addressOf, onResolved } = this.#settings;
    const { endpoint, front } = record.service;
    record.frontAddress = front && addressOf(front);
    record.address = addressOf(endpoint);
    onResolved(record);
  }

  /** Stops admitting, and removes the service if it has no lease. */
  drain(record: ServiceRecord, reason: RetireReason): void {
    if (record.removed) return;
    const wasDraining = record.draining;
    if (reason === "deleted" || !record.drainReason) record.drainReason = reason;
    if (reason === "unready") this.#noteDeath(record);
    if (record.leases === 0) return this.remove(record, record.drainReason);
    this.lane(record.affinityKey).track(record);
    if (!wasDraining) this.#settings.onDraining(record);
  }

  remove(record: ServiceRecord, reason: RetireReason | "withdrawn"): void {
    const lane = this.lane(record.affinityKey);
    if (reason === "withdrawn" && !record.draining) this.#noteDeath(record);
    record.removed = true;
    this.records.delete(record.service.id);
    lane.records.delete(record);
    lane.track(record);
    this.#countPod(record, -1);
    this.#settings.onRemoved(record, reason);
  }

  #isUsable(record: ServiceRecord): boolean {
    try {
      if (record.address === "") this.resolve(record);
    } catch {
      // Whoever added the service has heard of this failure. The next caller tries again.
      return false;
    }
    return this.#settings.isValid(record.service);
  }

  #noteDeath({ affinityKey, service }: ServiceRecord): void {
    if (affinityKey === undefined) return;
    const lostKeys = (this.#lostKeys ??= new Map());
    lostKeys.set(affinityKey, service.object.name);
    if (lostKeys.size > MAX_LOST_KEYS) lostKeys.delete(lostKeys.keys().next().value);
  }

  #countPod({ service, affinityKey }: ServiceRecord, change: number): void {
    if (service.kind !== "pod") return;
    this.lane(affinityKey).pods += change;
    this.pods += change;
    if (!service.front) this.ownPods += change;
  }
}
