import { isExecutorError } from "@fnexec/core";
import type { FuncSvc } from "@fnexec/core";
import type { Usage } from "../group-quotas.js";
import type { Lane, Start } from "../lane.js";
import type { CacheSettings, FunctionVersion } from "../options.js";
import { BurstAllowance } from "./burst-allowance.js";
import { SAMPLE_MS } from "./decide-burst.js";
import { decideStarts } from "./decide-starts.js";
import { lackedPod, mayStillBeServed, pauseAfter } from "./failed-start.js";
import { FailureHistory } from "./failure-history.js";

/** What the planner needs of its function. */
export interface PlannedFunction<Version, Cause> {
  readonly version: Version;
  readonly isClosed: boolean;
  /** How many more pods its group's limit allows it. */
  readonly roomInGroup: number;
  /** How many of its pods count against `maxServices`. */
  countPods(lane?: Lane<Cause>): number;
  floorOf(lane: Lane<Cause>): number;
  /** Returns whether the service is new to the record. */
  record(
    service: FuncSvc,
    generation: number,
    affinityKey: string | undefined,
    startedAt: number,
  ): boolean;
  /** Drains the outdated pods that were standing in, because the new code cannot be loaded. */
  dismissStandIns(lane: Lane<Cause>): void;
  /** Serves the lane's waiters, and plans again. */
  settle(lane: Lane<Cause>): void;
}

/** Runs the starts of one function, as `decideStarts` and `afterFailure` say. */
export class StartPlanner<Version extends FunctionVersion, Cause> {
  /** Lanes that need a start and must wait for other lanes' services or starts. Oldest first. */
  readonly blocked = new Set<Lane<Cause>>();
  readonly #fn: PlannedFunction<Version, Cause>;
  readonly #settings: CacheSettings<Version, Cause>;
  readonly #starts = new Set<Start>();
  #failures: FailureHistory | undefined;
  /** Grows with each `forgetFailures`, so that starts from before it can be told apart. */
  #epoch = 0;

  constructor(fn: PlannedFunction<Version, Cause>, settings: CacheSettings<Version, Cause>) {
    this.#fn = fn;
    this.#settings = settings;
  }

  get starting(): number {
    return this.#starts.size;
  }

  /** The starts that count against the group's limit. */
  get startingInGroup(): number {
    return [...this.#starts].filter((start) => start.countsInGroup).length;
  }

  /** Something that starts depend on has changed, so earlier failures predict nothing. */
  forgetFailures(): void {
    this.#failures = undefined;
    this.#epoch++;
  }

  /** How many more services the limits let this lane start. */
  room(lane: Lane<Cause>): number {
    return Math.min(this.ownRoom(lane), this.#fn.roomInGroup);
  }

  /** The same, leaving the group's limit aside. */
  ownRoom(lane: Lane<Cause>): number {
    if (lane.hasAllSlots(this.#fn.version.limits)) return 0;
    return Math.min(this.#roomInLane(lane), this.#roomInFunction());
  }

  /** What the function would start if its group had room. `pods` is how many it has in the group. */
  wantsFromGroup(pods: number): Usage["wants"] {
    if (this.blocked.size === 0 || this.#roomInFunction() <= 0) return "nothing";
    const called = [...this.blocked].filter(({ demand }) => demand > 0);
    if (called.length === 0) return "floor";
    const unkeyed = called.find(({ affinityKey }) => affinityKey === undefined);
    const lacksUnkeyedPod = unkeyed && unkeyed.pods + unkeyed.starts.size === 0;
    return pods === 0 || lacksUnkeyedPod ? "starving" : "callers";
  }

  /** Starts the services that the lane lacks, and calls off the starts that it has no use for. */
  plan(lane: Lane<Cause>): void {
    const { generation, limits } = this.#fn.version;
    const current = [...lane.starts].filter((start) => start.generation === generation);
    const floor = lane.hasAllSlots(limits) ? 0 : this.#fn.floorOf(lane);
    const allowance = Math.max(lane.burst?.services ?? 0, this.#settings.burstServices);
    const { needed, launch, isHeldBack } = decideStarts({
      waiters: lane.hasAllSlots(limits) ? 0 : lane.demand,
      requestsPerService: limits.requestsPerService,
      floor,
      maxFloorStarts: this.#settings.maxFloorStarts,
      running: floor && lane.countWarm(),
      starting: current.length,
      room: this.room(lane),
      allowance: allowance - lane.pods - lane.starts.size,
    });
    const kept = new Set(current.slice(0, needed));
    for (const start of lane.starts) {
      // A start that began ahead of demand may be queued behind others. It begins again for the caller.
      const isOvertaken = start.beganAheadOfDemand && lane.demand > 0;
      if (!kept.has(start) || isOvertaken) start.unwanted.abort();
    }
    if (needed === 0) lane.stopTimers();

    const launched = launch > 0 ? this.#launchUnlessHeld(lane, launch) : 0;
    // A lane is blocked if only what it shares with other lanes keeps it from starting.
    const sharedRoom = Math.min(this.#roomInFunction(), this.#fn.roomInGroup - launched);
    const lacksStart = needed > current.length + launched && this.#roomInLane(lane) > 0;
    const lacksRoom = lacksStart && sharedRoom <= 0;
    const awaitsProbe = launch > 0 && launched === 0 && !lane.timer && lane.starts.size === 0;
    if ((lacksRoom || awaitsProbe) && lane.demand + floor > 0) this.blocked.add(lane);
    else this.blocked.delete(lane);
    if (isHeldBack && lane.demand > 0) {
      const hooks = { hasRoom: () => this.room(lane) > 0, replan: () => this.#fn.settle(lane) };
      (lane.burst ??= new BurstAllowance(lane, this.#settings.clock, hooks)).watch();
    }
  }

  #roomInLane(lane: Lane<Cause>): number {
    const { limits } = this.#fn.version;
    if (limits.keepsKeyedServices && lane.affinityKey !== undefined) {
      return 1 - lane.running().length - lane.starts.size;
    }
    const { maxServicesPerKey = limits.maxServices } = limits;
    return maxServicesPerKey - this.#fn.countPods(lane) - lane.starts.size;
  }

  #roomInFunction(): number {
    return this.#fn.version.limits.maxServices - this.#fn.countPods() - this.#starts.size;
  }

  /** Begins as many of the starts as earlier failures permit, and returns how many. */
  #launchUnlessHeld(lane: Lane<Cause>, wanted: number): number {
    const { clock } = this.#settings;
    const streak = this.#failures?.of(lane.affinityKey);
    const now = clock.now();
    if (streak?.next === "back-off" && streak.resumeAt > now) {
      this.#refuse(lane, withRetryAfter(streak.error, streak.resumeAt - now));
      if (lane.demand + this.#fn.floorOf(lane) === 0) {
        lane.stopTimers();
        return 0;
      }
    }
    const pauseMs = Math.max(lane.resumeAt, streak?.resumeAt ?? 0) - now;
    if (pauseMs > 0) {
      lane.timer ??= clock.setTimer(() => {
        lane.timer = undefined;
        this.#fn.settle(lane);
      }, pauseMs);
      return 0;
    }
    const inScope = this.#failures?.ofFunction ? this.#starts : lane.starts;
    const isProbing = streak && [...inScope].some(({ startedAt }) => startedAt >= streak.resumeAt);
    const count = streak ? Number(!isProbing) : wanted;
    for (let launched = 0; launched < count; launched++) void this.#launch(lane);
    return count;
  }

  async #launch(lane: Lane<Cause>): Promise<void> {
    const { version } = this.#fn;
    const { affinityKey } = lane;
    const startedAt = this.#settings.clock.now();
    const deadlineAt = lane.retryDeadlineAt ?? startedAt + version.limits.startTimeoutMs;
    const unwanted = new AbortController();
    const start = {
      generation: version.generation,
      countsInGroup: version.limits.countsInGroup ?? true,
      epoch: this.#epoch,
      beganAheadOfDemand: lane.demand === 0,
      startedAt,
      deadlineAt,
      unwanted,
    };
    const cause = lane.causeOfNextStart(version.limits.requestsPerService);
    lane.retryDeadlineAt = undefined;
    lane.starts.add(start);
    this.#starts.add(start);
    try {
      // The record may be in the middle of a change, and `start` may call back into it.
      await Promise.resolve();
      const service = await this.#settings.start({
        version,
        affinityKey,
        cause,
        deadlineAt,
        unwanted: unwanted.signal,
        isForFloor: start.beganAheadOfDemand && !lane.isPrewarming,
        isAheadOfDemand: () => lane.demand === 0,
      });
      this.#end(lane, start);
      this.#succeeded(lane, start, service);
    } catch (error) {
      this.#end(lane, start);
      this.#failed(lane, start, error);
    }
    this.#fn.settle(lane);
  }

  #end(lane: Lane<Cause>, start: Start): void {
    lane.starts.delete(start);
    this.#starts.delete(start);
    lane.isPrewarming = false;
  }

  #succeeded(lane: Lane<Cause>, start: Start, service: FuncSvc): void {
    const isNew = this.#fn.record(service, start.generation, lane.affinityKey, start.startedAt);
    this.#failures?.succeeded(lane.affinityKey);
    lane.resumeNow();
    if (start.epoch === this.#epoch) this.#settings.onStarted(this.#fn.version);
    // Starting again at once would spin on a service that is invalid, or known and full.
    const isInvalid = service.kind === "service" && lane.countServing() === 0;
    if (isInvalid || !isNew) lane.resumeAt = this.#settings.clock.now() + SAMPLE_MS;
  }

  #failed(lane: Lane<Cause>, start: Start, error: unknown): void {
    const { version, isClosed } = this.#fn;
    const now = this.#settings.clock.now();
    const wasCalledOff = start.unwanted.signal.aborted && error === start.unwanted.signal.reason;
    const isOutdated = start.epoch !== this.#epoch && now < start.deadlineAt;
    if (isClosed || wasCalledOff || isOutdated || start.generation !== version.generation) return;

    // Warming yields to callers, so that it ran out of time without a pod says nothing about the function.
    if (start.beganAheadOfDemand && lackedPod(error) && isExecutorError(error, "timeout")) return;

    if (this.#settings.retryStarts) {
      this.#failures ??= new FailureHistory();
      const streak = this.#failures.failed(lane.affinityKey, { ...start, error }, now);
      // A failed load costs a pod. The other starts are called off, or each would lose one the same way.
      const alike = lackedPod(error) ? [] : lane.starts;
      for (const other of this.#failures.ofFunction ? this.#starts : alike) other.unwanted.abort();
      if (streak.next === "retry") return void (lane.retryDeadlineAt = start.deadlineAt);
      if (streak.next === "back-off") {
        if (streak.error === error) this.#settings.onBackoff(version, error);
        this.#fn.dismissStandIns(lane);
        return this.#refuse(lane, withRetryAfter(error, streak.resumeAt - now));
      }
    }
    this.#refuse(lane, error);
    if (lane.demand + this.#fn.floorOf(lane) > 0) lane.resumeAt = now + pauseAfter(error);
  }

  /** Rejects the waiters that have nothing left to wait for. */
  #refuse(lane: Lane<Cause>, error: unknown): void {
    const wantedStarts = [...lane.starts].filter((it) => !it.unwanted.signal.aborted).length;
    const mayWait = mayStillBeServed(error, { serving: lane.countServing(), wantedStarts });
    for (const waiter of lane.waiters) {
      // A waiter with `accepts` has already passed over the services that are running.
      if (!mayWait || waiter.accepts || lane.impatient.has(waiter)) waiter.reject(error);
    }
  }
}

function withRetryAfter(error: unknown, retryAfterMs: number): unknown {
  return isExecutorError(error) ? error.with({ retryAfterMs }) : error;
}
