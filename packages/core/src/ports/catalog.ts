import type {
  EnvironmentResource,
  FunctionResource,
  FunctionStatus,
} from "../resources/fission.js";
import type { Condition, NamespacedName, OwnerReference } from "../resources/object.js";
import type { VersionCatalog } from "./version-catalog.js";
import type { Change, Unsubscribe } from "./watch-cache.js";

export type CatalogChange =
  | ({ kind: "Function" } & Change<FunctionResource>)
  | ({ kind: "Environment" } & Change<EnvironmentResource>);

/** The reads of a `Catalog`. */
export interface CatalogReader {
  /** Cached reads: no I/O, and they may lag. An unchanged resource is the same object each time. */
  getFunction(name: NamespacedName): FunctionResource | undefined;
  getEnvironment(name: NamespacedName): EnvironmentResource | undefined;
  listFunctions(): FunctionResource[];
  listEnvironments(): EnvironmentResource[];
  /** The function's versions as strategies see them. The runtime adds this: an app need not. */
  versionsOf?(fn: NamespacedName): FunctionResource[];

  /**
   * Authoritative reads. Resolving to nothing means that the resource is gone for certain, and
   * lets its workloads be destroyed. When in doubt, reject.
   */
  readFunction(name: NamespacedName, signal?: AbortSignal): Promise<FunctionResource | undefined>;
  readEnvironment(
    name: NamespacedName,
    signal?: AbortSignal,
  ): Promise<EnvironmentResource | undefined>;
}

/**
 * Says which Functions and Environments exist. Each has a `metadata.uid` that can be a label's
 * value and that no other has or will have, and a `metadata.generation` that grows with every edit
 * of its `spec` or code. An edit of a function's timeouts and counts alone may keep the generation,
 * and then keeps the pods. The catalog must be complete by the time that the executor starts.
 */
export interface Catalog extends CatalogReader {
  /** Calls back after each change to what the cached reads return. */
  subscribe(listener: (change: CatalogChange) => void): Unsubscribe;

  /** Left out: functions have no versions. */
  readonly versions?: VersionCatalog;

  /** The owner to put on a resource's workloads. Left out: they get none. */
  ownerReferenceOf?(resource: FunctionResource | EnvironmentResource): OwnerReference;
  /**
   * Writes the given fields in one step. A count of 0 removes its field. Each condition replaces the
   * one of its type, and the others stay. It may reject if `fn` is stale, and is then called again.
   */
  setStatus?(fn: FunctionResource, status: FunctionStatus, signal?: AbortSignal): Promise<void>;
  /** Sets one condition and leaves the others alone. It is called only if `setStatus` is left out. */
  setCondition?(fn: FunctionResource, condition: Condition): Promise<void>;
  /** Adds or removes one finalizer and leaves the others alone. */
  setFinalizer?(fn: FunctionResource, finalizer: string, present: boolean): Promise<void>;
}
