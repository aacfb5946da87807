import type { FuncSvc, Limits, RetireReason } from "./func-svc.js";
import type { EnvironmentResource, FunctionResource } from "../resources/fission.js";
import type { ResourceKind } from "../resources/kinds.js";
import type { KubeObject, ObjectIdentity } from "../resources/object.js";
import type { PoolSnapshot } from "./snapshot.js";

export interface FuncSvcRequest {
  fn: FunctionResource;
  affinityKey: string | undefined;
  /** Aborts at the deadline, when the function is deleted, and at stop. Reject with its reason. */
  signal: AbortSignal;
  /**
   * Aborts when no caller needs this service any more. Reject with its reason if nothing has been
   * spent yet; otherwise finish, and the service is kept idle.
   */
  unwanted: AbortSignal;
  /** Of the request that caused this start. */
  requestId: string | undefined;
  /** The function's group. Share what is scarce fairly between groups. */
  group?: string | undefined;
  /**
   * Whether no caller is waiting for this start, as when it only keeps pods warm. Let other starts
   * go first. The answer changes when a caller comes, so ask each time. Left out: one is waiting.
   */
  isAheadOfDemand?(this: void): boolean;
  /** Says which step begins now, for timings and for the message of a time-out. */
  enterPhase(phase: "provision" | "claim" | "load"): void;
}

/**
 * A strategy. The runtime caches, queues, limits, retries and reaps; a strategy says only how a
 * service comes and goes. An instance lives for one term of leadership. Its `reconcile` and
 * `delete` methods are level-triggered: they may run at any time, are retried when they reject,
 * never overlap for one name, and must write nothing when nothing differs. `getFuncSvc` and
 * `retire` may overlap with them.
 */
export interface ExecutorType {
  /** Must be pure. Refuse a spec that cannot work by throwing `invalidSpec(...)`. */
  limits(fn: FunctionResource): Limits;

  /**
   * Brings one more service up, also if the function has not been reconciled yet. After a
   * retryable error it is called twice more; any other error reaches the waiters and starts a back-off. Returning a
   * service that is already recorded updates it.
   */
  getFuncSvc(request: FuncSvcRequest): Promise<FuncSvc>;

  /**
   * Whether the service can take a request now. Called before every lease: no I/O. An invalid one
   * is skipped, not removed; call `services.recheck` when it may have recovered.
   */
  isValid(service: FuncSvc): boolean;

  /**
   * The service admits no more, and will be retired when its running requests end. Hide it from
   * routers that admit on their own.
   */
  withhold?(service: FuncSvc): void;

  /**
   * Says whether the service is one of those that fill its function's warm floor, for a strategy that
   * marks them on the cluster. Called when that changes, and once for an adopted service.
   */
  keepWarm?(service: FuncSvc, isKept: boolean): void;

  /** Deletes the pod, or scales down. The service has left the record. Retried when it rejects. */
  retire(service: FuncSvc, reason: RetireReason, fn: ObjectIdentity): Promise<void>;

  /** This instance leads, and its watch caches are synced. Subscribe to them here. */
  start?(): void | Promise<void>;
  /**
   * Runs after `start` and before the executor is ready. Record what is on the cluster with
   * `services.add`, and wait for no pod.
   */
  adoptExistingResources?(): void | Promise<void>;
  /** Cancel timers, and leave serving pods alone. `host.signal` has aborted. */
  stop?(): void | Promise<void>;

  /** Also runs when the function's Environment, or the data of a Secret or ConfigMap, changes. */
  reconcileFunction?(fn: FunctionResource, signal: AbortSignal): Promise<void>;
  /**
   * The function is gone for certain, or has moved to another strategy and its requests here have
   * ended. After a deletion, requests may still be running: do not wait for them.
   */
  deleteFunction?(fn: ObjectIdentity, signal: AbortSignal): Promise<void>;
  reconcileEnvironment?(environment: EnvironmentResource, signal: AbortSignal): Promise<void>;
  /** The Environment is gone for certain. */
  deleteEnvironment?(environment: ObjectIdentity, signal: AbortSignal): Promise<void>;
  /**
   * The function still exists, but this executor no longer serves it: it left the label selector,
   * or its namespace was removed. Drop what you remember of it, and leave its objects as they are.
   */
  forgetFunction?(fn: ObjectIdentity): void;
  /** The same for an Environment. */
  forgetEnvironment?(environment: ObjectIdentity): void;

  /**
   * The kinds that the orphan sweep examines. An object with `host.labels` is an orphan when the
   * Function that its labels name, or else the Environment, is gone or is no longer this
   * strategy's.
   */
  readonly owns?: readonly ResourceKind[];
  /**
   * Whether the function has pods, even if no service is on record for them. A version without an alias is
   * reconciled only while it has a service, or while this is true.
   */
  isRunning?(fn: ObjectIdentity): boolean;
  /** Spares an orphan that the strategy is still draining. */
  isDraining?(object: KubeObject): boolean;
  /** For `executor.snapshot()`. */
  describePools?(): PoolSnapshot[];
}
