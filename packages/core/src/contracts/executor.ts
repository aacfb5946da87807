import type { ExecutorEvents, ExecutorState } from "./events.js";
import type { AddressFault, FuncSvc } from "./func-svc.js";
import type { Unsubscribe } from "../ports/watch-cache.js";
import type { PodClient } from "./pod-client.js";
import type { FunctionId, ServiceControl } from "./service-control.js";
import type { ObjectIdentity } from "../resources/object.js";
import type { ExecutorSnapshot, LazySnapshot } from "./snapshot.js";

export interface AcquireOptions {
  /** Aborting rejects with the signal's reason. A load that has begun goes on. */
  signal?: AbortSignal;
  /**
   * Requests with one key share services, and share none with other keys. Where pods cannot be kept
   * apart, as in a Deployment or an `infinite` Environment, a key is an `invalid_request`.
   */
  affinityKey?: string;
  /** Passed to the pod if this call causes a load. */
  requestId?: string;
  /**
   * `false` never starts a pod: without one, the call is `no_service`. `true` also starts one for a key
   * whose pod has died, which a strategy that keeps keyed pods otherwise reports as `no_service`.
   */
  create?: boolean;
  /** `false` may wait for a start, but never for room: it is `capacity_exceeded` at once. */
  wait?: boolean;
}

export interface LeaseOptions extends AcquireOptions {
  /**
   * Offers to make several calls on the lease, one after the other. If the executor agrees, the lease
   * has `recordCall`. It then calls this once when it wants the slot back: another caller waits for it,
   * or the same request would no longer get this service. The holder must begin no further call, and
   * must release as soon as none is running.
   */
  onRecall?: () => void;
}

/** One request slot. */
export interface Lease {
  /** What follows `http://`. */
  readonly address: string;
  /** Whether the address is one pod's, or that of a Service in front of several. */
  readonly kind: FuncSvc["kind"];
  /** Send these with the request: a pod that holds several functions tells them apart by them. */
  readonly headers: Readonly<Record<string, string>>;
  /** The function's timeout: how long a response may take to begin. */
  readonly timeoutMs: number;
  /** How long the whole call may take, if the function limits that. `fetch` enforces it. */
  readonly maxDurationMs?: number;
  /** The pod, unless the address is a Service's. */
  readonly pod?: ObjectIdentity;
  /** The version that a call of a version or an alias was given. */
  readonly version?: string;
  /** Gives the slot back. Idempotent. */
  release(): void;
  /**
   * Releases, and steers later callers away from the pod. One that is `unreachable` is passed over
   * for 2 s. One that is `unresponsive` may still be running the call, so a pool replaces it.
   */
  fail(fault: AddressFault): void;
  /**
   * Present if the lease may be reused: see `onRecall`. Emits `leaseEnded` for one call that has ended,
   * after which `release` emits none. A `fault` also ends the lease, as `fail` does.
   */
  recordCall?(heldMs: number, fault?: AddressFault): void;
}

export interface FetchOptions extends AcquireOptions {
  method?: string;
  headers?: RequestInit["headers"];
  body?: RequestInit["body"];
}

/** Calls functions, through an executor in this process or a remote one. */
export interface FunctionClient {
  /** Waits for a slot, starting a service if need be. Rejects with an `ExecutorError`. */
  acquire(fn: FunctionId, options?: LeaseOptions): Promise<Lease>;
  /**
   * Acquires, sends the request, and releases when the response's body ends or is cancelled: always
   * do one or the other. Bodies stream both ways and are not decompressed. Redirects are not
   * followed. A failure to connect is retried. A GET, HEAD or OPTIONS whose reused connection breaks
   * is sent once more, to the same pod. After an abort, the slot stays taken until the pod answers or
   * times out. A path at which runtimes load code is an `invalid_request`.
   */
  fetch(fn: FunctionId, path?: string, options?: FetchOptions): Promise<Response>;
}

export interface CheckOutOptions extends AcquireOptions {
  /**
   * The router finds every pod that it knows full: answer with one that has only just started, or
   * with `capacity_exceeded` if no more may start.
   */
  fresh?: boolean;
}

export interface CheckedOut {
  address: string;
  function: ObjectIdentity;
  headers: Readonly<Record<string, string>>;
  /** Whether a slot is held. If not, the address is a Service's, and looking it up was a tap. */
  leased: boolean;
}

/** Slots for routers in other processes, which hold an address instead of a `Lease`. */
export interface AddressLedger {
  /** Like `acquire`. The slot comes back by itself 30 s after the function's timeout. */
  checkOut(fn: FunctionId, options?: CheckOutOptions): Promise<CheckedOut>;
  /** Gives back the oldest slot checked out at the address. One too many does nothing. */
  checkIn(address: string, functionUid?: string): void;
  /** Marks the address as used now, and extends its slots. Returns whether it is known. */
  tap(address: string, functionUid?: string): boolean;
}

export interface Executor extends FunctionClient, PodClient {
  readonly name: string;
  readonly state: ExecutorState;
  readonly addresses: AddressLedger;
  readonly services: ServiceControl;

  /**
   * Resolves when the executor is `ready`, or with leader election when its caches are synced.
   * After a rejection it is `stopped`. An executor starts once.
   */
  start(options?: { signal?: AbortSignal }): Promise<void>;
  /**
   * Refuses new callers, waits for running requests up to `drainTimeoutMs` (default 30 s), and
   * stops. Pods keep running, for the next instance to adopt. Idempotent. An elected leader gives
   * its Lease up after half a second, or some seconds later if work in progress hangs. Running
   * requests go on, and callers that still wait are refused.
   */
  stop(options?: { drainTimeoutMs?: number }): Promise<void>;
  /** Resolves when no reconcile, retirement or sweep is due or running. Later retries do not count. */
  settled(options?: { signal?: AbortSignal }): Promise<void>;

  /** Resolves once the namespace is served. If it cannot be watched, rejects and changes nothing. */
  addNamespace(namespace: string, options?: { signal?: AbortSignal }): Promise<void>;
  /** Stops serving the namespace. Running requests finish, and its objects stay as they are. */
  removeNamespace(namespace: string): Promise<void>;

  /** Listeners run synchronously. One that throws harms nothing. */
  on<Name extends keyof ExecutorEvents>(
    name: Name,
    listener: (event: ExecutorEvents[Name]) => void,
  ): Unsubscribe;
  snapshot(): ExecutorSnapshot;
  /** The same, for a reader that yields to the event loop between functions because there are many. */
  lazySnapshot?(): LazySnapshot;
}
