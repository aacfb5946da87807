import type { ExecutorError } from "@fnexec/core";
import type { Lane, Waiter } from "./lane.js";
import type { CacheSettings, FunctionVersion, WaitOptions } from "./options.js";
import { capacityExceeded, noService, waitTimedOut } from "./refusals.js";
import type { ServiceTable } from "./service-table.js";
import type { StartPlanner } from "./starts/start-planner.js";
import { waitInLane } from "./wait-in-lane.js";

/** Lets a start that runs into its own deadline tell the waiters why, before theirs passes. */
const WAIT_MARGIN_MS = 10_000;

/** What admission needs of its function. */
export interface AdmittingFunction<Version extends FunctionVersion, Cause> {
  readonly version: Version;
  readonly table: ServiceTable<Cause>;
  readonly planner: StartPlanner<Version, Cause>;
  readonly roomInGroup: number;
  /** Whether the key's pod holds state, which a new pod would lack. */
  keepsState(affinityKey: string | undefined): boolean;
  /** Evicts idle pods of its group until one more fits. */
  makeRoomInGroup(): void;
  /** Serves the lane's waiters, and plans again. */
  settleLane(lane: Lane<Cause>): void;
}

/** Decides which of a function's callers may wait for a slot, and refuses those who wait in vain. */
export class Admission<Version extends FunctionVersion, Cause> {
  waiting = 0;
  readonly #fn: AdmittingFunction<Version, Cause>;
  readonly #settings: CacheSettings<Version, Cause>;

  constructor(fn: AdmittingFunction<Version, Cause>, settings: CacheSettings<Version, Cause>) {
    this.#fn = fn;
    this.#settings = settings;
  }

  /** Queues a caller that found no free slot, and returns its lane. Throws if the queue is full. */
  enqueue(options: WaitOptions<Cause>, caller: Waiter<Cause>): Lane<Cause> {
    const { affinityKey, signal, needsStart = false, create } = options;
    if (this.waiting >= this.#settings.maxQueued) {
      throw this.#full(`${this.waiting} callers are already waiting`);
    }
    const mayCreate = this.#mayCreate(affinityKey, create);
    const isRefused = this.#isRefusedRoom(affinityKey, mayCreate, needsStart);
    const lane = this.#fn.table.lane(affinityKey);
    const waitMs = this.#fn.version.limits.startTimeoutMs + WAIT_MARGIN_MS;
    this.waiting++;
    const waiter = waitInLane(lane, caller, {
      clock: this.#settings.clock,
      waitMs,
      signal,
      isPassive: !mayCreate,
      isImpatient: needsStart,
      timedOut: () => this.#timedOut(lane, waitMs),
      onLeft: () => this.waiting--,
      onGaveUp: () => this.#fn.settleLane(lane),
    });
    if (isRefused) waiter.reject(this.#full("no more may start"));
    return lane;
  }

  /** Rejects the callers that will start no service or wait for no room, if that is all that could help. */
  refuseHopeless(lane: Lane<Cause>): void {
    const { table, planner, version } = this.#fn;
    if (lane.passive.size > 0 && !lane.hasService) {
      const { affinityKey: key } = lane;
      const error = noService(version.function, key !== undefined, table.deadPodOf(key));
      for (const waiter of lane.passive) waiter.reject(error);
    }
    if (lane.impatient.size > 0 && lane.starts.size === 0 && planner.room(lane) <= 0) {
      for (const waiter of lane.impatient) waiter.reject(this.#full("no more may start"));
      planner.plan(lane);
    }
  }

  /** Whether a pod may be started for this caller. Lost state is replaced only on request. */
  #mayCreate(key: string | undefined, create: boolean | undefined): boolean {
    const { table } = this.#fn;
    if (!this.#fn.keepsState(key)) return create ?? true;
    if (table.lanes.get(key)?.running().length) return false;
    return create ?? !table.deadPodOf(key);
  }

  /** Whether a new caller would have to wait for room, and either will not or never can have any. */
  #isRefusedRoom(key: string | undefined, mayCreate: boolean, needsStart: boolean): boolean {
    const { table, planner, version } = this.#fn;
    const group = version.limits.countsInGroup === false ? undefined : version.group;
    const isSuspended = group !== undefined && this.#settings.maxPodsOf(group) === 0;
    if (!needsStart && !isSuspended) return false;
    if (mayCreate && group !== undefined && planner.ownRoom(table.lane(key)) > 0) {
      this.#fn.makeRoomInGroup();
    }
    const lane = table.lane(key);
    const starts = lane.starts.size + (mayCreate ? Math.max(0, planner.room(lane)) : 0);
    const isCovered = lane.waiters.size < starts * version.limits.requestsPerService;
    return !isCovered && (mayCreate || lane.hasService);
  }

  #timedOut(lane: Lane<Cause>, waitMs: number): ExecutorError {
    const reason = `no slot came free within ${waitMs / 1000} s`;
    return lane.starts.size === 0
      ? this.#full(reason)
      : waitTimedOut(this.#fn.version.function, reason);
  }

  #full(reason: string): ExecutorError {
    const { table, planner, version, roomInGroup } = this.#fn;
    const held =
      table.lanes.size > 1 ? "starting, busy or held by other affinity keys" : "starting or busy";
    const cause =
      roomInGroup <= 0
        ? "its group has all the pods that it may"
        : `${table.pods + planner.starting} services are ${held}`;
    return capacityExceeded(version.function, `${cause}, and ${reason}`);
  }
}
