import type { ExecutorError } from "./errors.js";
import type { ColdStart, ExecutorState } from "./events.js";
import type { AliasRecord } from "../ports/version-catalog.js";
import type { NamespacedName, ObjectIdentity } from "../resources/object.js";

export interface PoolSnapshot {
  strategy: string;
  environment: NamespacedName;
  /** How many unclaimed pods the pool aims for. */
  size: number;
  waiting: number;
  /** The unclaimed pods. */
  pods: { name: string; ready: boolean }[];
  /** Why pods do not start. */
  problem?: string;
}

export interface ServiceSnapshot {
  strategy: string;
  kind: "pod" | "service";
  /** Of the pod or Deployment. */
  name: string;
  address: string;
  generation: number;
  affinityKey?: string;
  leases: number;
  /** Left out when unlimited. */
  slots?: number;
  valid: boolean;
  draining: boolean;
  pinned: boolean;
  lastUsedAt: number;
  expiresAt?: number;
}

/** A function, or one of its versions, whose `name` is `function:version`. */
export interface FunctionSnapshot extends ObjectIdentity {
  generation: number;
  strategy: string;
  version?: string;
  /** Of a function that has some. */
  aliases?: readonly AliasRecord[];
  group?: string;
  /** How many pods are to be kept warm now, if any. */
  warmFloor?: number;
  /** How many of those can take requests, if any. A Deployment's replicas are not counted. */
  warmPods?: number;
  starting: number;
  waiting: number;
  services: ServiceSnapshot[];
  /** Why it does not work now. */
  failure?: ExecutorError;
}

/** A snapshot whose functions are each described when the iteration reaches them. Iterate it once. */
export interface LazySnapshot extends Omit<ExecutorSnapshot, "functions"> {
  functions: Iterable<FunctionSnapshot>;
}

/** What an executor is doing. It can be given to `JSON.stringify`. Times are epoch milliseconds. */
export interface ExecutorSnapshot {
  name: string;
  instanceId: string;
  state: ExecutorState;
  leader?: string;
  takenAt: number;
  namespaces: readonly string[] | "all";
  pools: PoolSnapshot[];
  functions: FunctionSnapshot[];
  /** `staleMs` is the time since the API server was last heard on that watch. */
  watches: { kind: string; objects: number; staleMs: number }[];
  /** The latest hundred, oldest first. */
  coldStarts: ColdStart[];
  failures: { at: number; function: ObjectIdentity; error: ExecutorError }[];
}
