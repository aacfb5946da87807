import type {
  Clock,
  FuncSvc,
  Limits,
  ObjectIdentity,
  RetireReason,
  ServiceState,
} from "@fnexec/core";
import type { GroupQuotas } from "./group-quotas.js";

/** One version of a function, and the limits that hold for it. */
export interface FunctionVersion {
  function: ObjectIdentity;
  /** Services of other generations are drained, unless they are `rolling`. */
  generation: number;
  limits: Limits;
  /** The functions of one group share the limit that `maxPodsOf` gives. */
  group?: string | undefined;
}

export interface StartRequest<Version, Cause> {
  version: Version;
  affinityKey: string | undefined;
  /** Aborts when no waiter needs the service any more. Giving up then is no failure. */
  unwanted: AbortSignal;
  /** What a waiter that this start is for passed to `acquire`. */
  cause: Cause | undefined;
  /** When to give up. A retry has the deadline of the attempt that it repeats. */
  deadlineAt?: number;
  /** Whether no caller is waiting for this start at the moment. */
  isAheadOfDemand?(this: void): boolean;
  /** Whether it began to fill the warm floor, with no caller waiting. */
  isForFloor?: boolean;
}

export interface ServiceCacheOptions<Version extends FunctionVersion, Cause> {
  /**
   * Brings one more service up. A rejection reaches the waiters, unless they have a running service
   * to wait for. An error of the phase `provision` means that no pod could be had, so they may also
   * wait for other starts. While they wait, starts pause for the error's `retryAfterMs`, or 1 s.
   */
  start(request: StartRequest<Version, Cause>): Promise<FuncSvc>;
  /**
   * Tries a start that fails with a retryable `ExecutorError` twice more. A function that keeps
   * failing gets a back-off of 1 s to 30 s, in which callers get its error. Default: false.
   */
  retryStarts?: boolean;
  /** A start succeeded, and nothing has changed since it began. */
  onStarted?(version: Version): void;
  /** A start failed for good, and a back-off began. */
  onBackoff?(version: Version, error: unknown): void;
  /** Asked before each lease. Default: always valid. */
  isValid?(service: FuncSvc): boolean;
  /**
   * Where to dial a service. If it throws, a start fails and its service is retired; a service given to
   * `add` is kept, and passed over until it can be resolved. Default: the endpoint itself.
   */
  addressOf?(endpoint: FuncSvc["endpoint"]): string;
  /** The most pods that a group's functions may have, starting ones included. Default: no limit. */
  maxPodsOf?(group: string): number;
  clock?: Clock;
  /** The most waiters of one function. Default: 1,000. */
  maxQueued?: number;
  /**
   * How many services a function may start without showing that its queue is slow to drain.
   * Default: 20.
   */
  burstServices?: number;
  /** The most starts at once that only fill one function's floor. Default: no limit. */
  maxFloorStarts?: number;
  /** A service was recorded, updated or unpinned. */
  onAdded?(state: ServiceState, isNew: boolean): void;
  /** A service admits no more, and stays for its leases. Must not call back into the cache. */
  onDraining?(state: ServiceState): void;
  /** A service left the record. Unless it was withdrawn, it is the listener's to retire. */
  onRemoved?(state: ServiceState, reason: RetireReason | "withdrawn"): void;
  /** A service's last lease ended, or it was tapped. On the warm path. */
  onIdle?(state: ServiceState): void;
}

/** The options with their defaults, as a function's entry gets them. */
export interface CacheSettings<Version extends FunctionVersion, Cause> extends Required<
  ServiceCacheOptions<Version, Cause>
> {
  /** A closed function has no service and no start left. */
  onEmptied(uid: string): void;
  /** A service's address has become known. */
  onResolved(state: ServiceState): void;
  groups: GroupQuotas;
}

export interface WaitOptions<Cause> {
  affinityKey?: string | undefined;
  signal?: AbortSignal | undefined;
  /** Narrows the services that this caller will take. */
  accepts?: ((state: ServiceState) => boolean) | undefined;
  /** Fail at once, instead of waiting for a release, when no more services may start. */
  needsStart?: boolean | undefined;
  /** As in `AcquireOptions`. */
  create?: boolean | undefined;
  cause?: Cause | undefined;
}

/** One request slot. */
export interface Slot {
  readonly state: ServiceState;
  /** Idempotent. */
  release(): void;
}
