import type { ExecutorError, Phase } from "./errors.js";
import type { AddressFault, RetireReason, ServiceState } from "./func-svc.js";
import type { Attribution } from "./service-control.js";
import type { NamespacedName, ObjectIdentity } from "../resources/object.js";

/** `standby` runs with warm caches, and waits for leadership. */
export type ExecutorState = "new" | "starting" | "standby" | "ready" | "stopping" | "stopped";

export interface ColdStart {
  function: ObjectIdentity;
  strategy: string;
  startedAt: number;
  durationMs: number;
  /** The time spent in each phase, in the order entered. */
  phasesMs: Partial<Record<Phase, number>>;
  /** Set if it began to fill a warm floor, with no caller waiting. */
  forWarmFloor?: true;
  /** Set if it failed. */
  error?: ExecutorError;
}

/** One call, for billing. */
export interface LeaseEnded extends Attribution {
  /** Left out for a Service in front of several pods. */
  pod?: ObjectIdentity;
  /** From the call until it got its slot. */
  waitedMs: number;
  /** The part of `waitedMs` in which its pod was starting. The rest was spent in the queue. */
  coldStartMs: number;
  /** From then until the slot came back. */
  heldMs: number;
  outcome: "released" | AddressFault;
}

/** The time for which this executor kept one pod for a function, for billing. */
export interface PodEnded extends Attribution {
  pod: ObjectIdentity;
  /** When it was loaded or adopted, in milliseconds since the epoch. */
  since: number;
  lifetimeMs: number;
  /** After `handed_over` the pod goes on running, and the next leader counts from its adoption. */
  reason: RetireReason | "withdrawn" | "handed_over";
}

/** Event names, and what their listeners receive. Only `leaseEnded` is emitted on the warm path. */
export interface ExecutorEvents {
  state: { state: ExecutorState; leader: string | undefined };
  /** An attempt to bring a service up ended, well or badly. */
  coldStart: ColdStart;
  /** A caller that had to wait got its slot. */
  waited: { function: ObjectIdentity; waitedMs: number };
  /** Emitted for the calls that begin while it has a listener. */
  leaseEnded: LeaseEnded;
  podEnded: PodEnded;
  serviceAdded: ServiceState;
  serviceRemoved: { state: ServiceState; reason: RetireReason | "withdrawn" };
  /** A window of `provisionedConcurrency` opened or closed, and `size` pods are now kept warm. */
  warmWindowChanged: { function: ObjectIdentity; size: number };
  /** The function cannot start, or its spec is refused. */
  functionFailed: { function: ObjectIdentity; error: ExecutorError };
  functionRemoved: { function: ObjectIdentity };
  /** The Service through which routers find a function's pods was checked. */
  functionService: { function: ObjectIdentity; result: "created" | "updated" | "exists" | "error" };
  /** An idle pool of one image was deleted. With `error` it could not be, and will be tried again. */
  poolReaped: { strategy: string; environment: NamespacedName; error?: unknown };
  /** The sweep deleted an object, or in a dry run would have. */
  orphan: NamespacedName & { kind: string; reason: string; dryRun: boolean };
  /** Something failed in the background, or deserves an operator's attention. */
  warning: { message: string; object?: string; error?: unknown };
}
