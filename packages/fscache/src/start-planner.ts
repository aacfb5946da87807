import { isExecutorError } from "@fnexec/core";
import type { Clock, FuncSvc, ServiceState, Timer } from "@fnexec/core";
import { needsMoreServices, REVIEW_MS } from "./burst-growth.js";
import type { Lane, Start } from "./lane.js";
import type { FunctionVersion, StartRequest } from "./options.js";

const PAUSE_AFTER_FAILURE_MS = 1000;

/** What the planner needs of its function. */
export interface PlannedFunction<Version, Cause> {
  readonly version: Version;
  readonly clock: Clock;
  readonly burstServices: number;
  /** Set while it takes no callers. */
  readonly closed: object | undefined;
  readonly records: ReadonlyMap<string, ServiceState>;
  /** How many records count against `maxServices`. */
  readonly counted: number;
  /** How many of the lane's services take requests, or would once a slot frees. */
  serving(lane: Lane<Cause>): number;
  isValid(service: FuncSvc): boolean;
  start(request: StartRequest<Version, Cause>): Promise<FuncSvc>;
  /** Returns whether the service is new to the record. */
  record(service: FuncSvc, generation: number, affinityKey: string | undefined): boolean;
  /** Serves waiters and plans again, in every lane that has some. */
  settle(lane?: Lane<Cause>): void;
}

/** Decides how many services one function starts for its waiters, and runs those starts. */
export class StartPlanner<Version extends FunctionVersion, Cause> {
  readonly #fn: PlannedFunction<Version, Cause>;
  #starting = 0;
  #pause: Timer | undefined;

  constructor(fn: PlannedFunction<Version, Cause>) {
    this.#fn = fn;
  }

  get starting(): number {
    return this.#starting;
  }

  /** How many more services the limits let this lane start. */
  room(lane: Lane<Cause>): number {
    if (this.#hasAllSlots(lane)) return 0;
    const { limits } = this.#fn.version;
    const { maxServices, maxServicesPerKey = maxServices, countsDraining = true } = limits;
    const exempt = (records: Iterable<ServiceState>): number =>
      countsDraining
        ? 0
        : [...records].filter(({ service, draining }) => draining && service.kind === "pod").length;
    return Math.min(
      maxServices - this.#fn.counted + exempt(this.#fn.records.values()) - this.#starting,
      maxServicesPerKey - lane.counted + exempt(lane.records) - lane.starts.size,
    );
  }

  /** Starts services for waiters that no start will serve, and calls off starts without any. */
  plan(lane: Lane<Cause>): void {
    const { generation, limits } = this.#fn.version;
    const waiters = lane.waiters.size;
    const needsNone = waiters === 0 || this.#hasAllSlots(lane);
    let needed = needsNone ? 0 : Math.max(1, Math.ceil(waiters / limits.requestsPerService));
    for (const start of lane.starts) {
      if (start.generation !== generation) start.unwanted.abort();
      else if (needed > 0) needed--;
      else if (!start.aheadOfDemand) start.unwanted.abort();
    }
    if (waiters === 0) this.#endBurst(lane);
    if (needed === 0 || this.#pause) return;

    const wanted = Math.min(needed, this.room(lane));
    const allowance = Math.max(lane.allowance, this.#fn.burstServices);
    const count = Math.min(wanted, allowance - lane.counted - lane.starts.size);
    for (let launched = 0; launched < count; launched++) this.launch(lane);
    if (wanted > Math.max(0, count) && !lane.review) this.#review(lane, 0);
  }

  launch(lane: Lane<Cause>, aheadOfDemand = false): void {
    const { version } = this.#fn;
    const start = {
      generation: version.generation,
      unwanted: new AbortController(),
      aheadOfDemand,
    };
    const cause = this.#causeOfNextStart(lane);
    lane.starts.add(start);
    this.#starting++;
    const end = (): void => {
      lane.starts.delete(start);
      this.#starting--;
    };
    const { affinityKey } = lane;
    // Deferred, so that a strategy which calls back into the cache finds it at rest.
    void Promise.resolve({ version, affinityKey, unwanted: start.unwanted.signal, cause })
      .then((request) => this.#fn.start(request))
      .then(
        (service) => {
          end();
          const isNew = this.#fn.record(service, start.generation, affinityKey);
          // Starting again at once would spin on a service that is invalid, or known and full.
          const isInvalid = service.kind === "service" && this.#fn.serving(lane) === 0;
          if (isInvalid || (!isNew && lane.waiters.size > 0)) this.#pauseFor(REVIEW_MS);
          this.#fn.settle(lane);
        },
        (error: unknown) => {
          end();
          this.#failed(lane, start, error);
          this.#fn.settle(lane);
        },
      );
  }

  /** Lets starts begin again at once. */
  resume(): void {
    this.#pause?.cancel();
    this.#pause = undefined;
  }

  /** Whether one pod, such as a shared one, has the slots of all that the limits allow. */
  #hasAllSlots({ records }: Lane<Cause>): boolean {
    const { maxServices, requestsPerService } = this.#fn.version.limits;
    const allSlots = maxServices * requestsPerService;
    if (maxServices <= 1 || allSlots === Infinity) return false;
    for (const { service, draining } of records) {
      const isLarge = service.kind === "pod" && service.slots >= allSlots;
      if (isLarge && !draining && this.#fn.isValid(service)) return true;
    }
    return false;
  }

  #failed(lane: Lane<Cause>, start: Start, error: unknown): void {
    const gaveUp = start.unwanted.signal.aborted && error === start.unwanted.signal.reason;
    if (gaveUp || start.generation !== this.#fn.version.generation) return;
    // That one more pod cannot be had says nothing of the starts that have theirs already.
    const isShortage = isExecutorError(error) && error.phase === "provision";
    const mayBeServed =
      isShortage && [...lane.starts].some(({ unwanted }) => !unwanted.signal.aborted);
    if (this.#fn.serving(lane) === 0 && !mayBeServed) {
      for (const waiter of lane.waiters) waiter.reject(error);
      return;
    }
    // Those who will take no running service have nothing left to wait for.
    for (const waiter of lane.waiters) if (waiter.accepts) waiter.reject(error);
    this.#pauseFor((isExecutorError(error) && error.retryAfterMs) || PAUSE_AFTER_FAILURE_MS);
  }

  #pauseFor(delayMs: number): void {
    if (this.#fn.closed) return;
    this.#pause ??= this.#fn.clock.setTimer(() => {
      this.#pause = undefined;
      this.#fn.settle();
    }, delayMs);
  }

  #review(lane: Lane<Cause>, stoodMs: number): void {
    const serving = this.#fn.serving(lane);
    lane.releases = 0;
    lane.review = this.#fn.clock.setTimer(() => {
      const { waiters, starts, releases, counted } = lane;
      let stood = starts.size === 0 ? stoodMs + REVIEW_MS : 0;
      const sample = { waiters: waiters.size, serving, starting: starts.size, releases };
      // Services that are all draining or invalid must not use the allowance up for good.
      const stuck = starts.size === 0 && this.#fn.serving(lane) === 0;
      if (stuck || needsMoreServices({ ...sample, stoodMs: stood })) {
        lane.allowance = Math.max(lane.allowance, 2 * (counted + starts.size));
        stood = 0;
      }
      lane.review = undefined;
      if (this.room(lane) > 0) this.#review(lane, stood);
      this.plan(lane);
    }, REVIEW_MS);
  }

  #endBurst(lane: Lane<Cause>): void {
    lane.allowance = 0;
    lane.review?.cancel();
    lane.review = undefined;
  }

  #causeOfNextStart(lane: Lane<Cause>): Cause | undefined {
    let covered = lane.starts.size && lane.starts.size * this.#fn.version.limits.requestsPerService;
    for (const waiter of lane.waiters) if (covered-- <= 0) return waiter.cause;
    return undefined;
  }
}
