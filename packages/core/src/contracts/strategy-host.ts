import type { ExecutorError } from "./errors.js";
import type { ExecutorEvents } from "./events.js";
import type { ExecutorType } from "./executor-type.js";
import type { FuncSvc, RetireReason, ServiceState } from "./func-svc.js";
import type { Naming } from "../metadata/naming.js";
import type { CatalogReader } from "../ports/catalog.js";
import type { Clock } from "../ports/clock.js";
import type { KubeClient } from "../ports/kube-client.js";
import type { Logger } from "../ports/logger.js";
import type { PodNetwork } from "../ports/pod-network.js";
import type { Indexer, WatchCache } from "../ports/watch-cache.js";
import type { EnvironmentResource, FunctionResource } from "../resources/fission.js";
import type { ResourceKind } from "../resources/kinds.js";
import type { KubeObject, Labels, NamespacedName, OwnerReference } from "../resources/object.js";

/** A strategy's view of the runtime's record: its own services, and those of strategies it uses. */
export interface ServiceRegistry {
  /**
   * Records a service that no caller asked for, or updates a recorded one, which keeps its leases
   * and idle time. If `fn` is outdated, the service is drained; if it is gone, nothing happens.
   */
  add(fn: FunctionResource, service: FuncSvc, affinityKey?: string): void;
  get(functionUid: string, serviceId: string): ServiceState | undefined;
  ofFunction(functionUid: string): ServiceState[];
  /** The services of one pod or Deployment, by its UID. */
  ofObject(objectUid: string): ServiceState[];
  /** How many callers wait for a slot of the function. */
  waiting(functionUid: string): number;
  /**
   * How many pods the function's `provisionedConcurrency` asks for now. The runtime starts that many,
   * unless one service stands for all of them. `reconcileFunction` runs when the number changes.
   */
  floor(functionUid: string): number;
  /** Forgets a service that is dead, at once. `retire` is not called. */
  withdraw(functionUid: string, serviceId: string): void;
  /** Stops admitting, and retires the service when its last lease ends. */
  drain(functionUid: string, serviceId: string, reason: RetireReason): void;
  /**
   * Puts a hold on a service, or lifts it. A service with a hold is never evicted, and lifting the
   * last one starts its idle time anew. Holds with different reasons do not affect each other.
   */
  pin(functionUid: string, serviceId: string, pinned: boolean, reason?: string): void;
  /** `isValid` may have changed: serve waiters, or start more services. */
  recheck(functionUid: string): void;
}

export interface HostWatchOptions<T> {
  labelSelector?: string;
  fieldSelector?: string;
  /** Where workloads run (the default), or where Functions and their Packages are. */
  namespaces?: "workloads" | "functions";
  /** Reduces each object before it is cached. Keep it and `indexes` in module constants. */
  transform?: (object: T) => T;
  indexes?: Record<string, Indexer<T>>;
  /** The executor starts without waiting for it, and also when it is forbidden. */
  optional?: boolean;
}

/** What the runtime gives a strategy. The built-in strategies use nothing else. */
export interface StrategyHost {
  /** This strategy's name, for `FuncSvc.strategy`. */
  readonly strategy: string;
  /** Differs for each process and term of leadership. Never put it into a pod template. */
  readonly instanceId: string;
  readonly naming: Naming;
  /** Mark an object as this executor's and this strategy's. Put them in every selector too. */
  readonly labels: Readonly<Labels>;
  /** Writes fail with `not_leader` unless this instance is sure that it leads. */
  readonly kube: KubeClient;
  readonly catalog: CatalogReader;
  readonly network: PodNetwork;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Aborts when this term of leadership ends. */
  readonly signal: AbortSignal;
  readonly services: ServiceRegistry;

  emit<Name extends keyof ExecutorEvents>(name: Name, event: ExecutorEvents[Name]): void;

  /** Where the workloads of a namespace's Functions and Environments run. */
  workloadNamespace(namespace: string): string;
  /** Whether workloads in this namespace belong to a tenant, which has keys of its own. */
  isTenant(workloadNamespace: string): boolean;
  /** For a workload of `owner`. Nothing if they are in different namespaces, or owners are off. */
  ownerReferences(owner: FunctionResource | EnvironmentResource): OwnerReference[] | undefined;

  /**
   * The objects that carry `labels`. The indexes `function` and `environment` find them by their
   * owner's UID. Subscriptions end with the term. Of a pod's spec, only its node, its grace period
   * and its containers' names, images, ports and resources are kept.
   */
  owned<T extends KubeObject>(kind: ResourceKind<T>): WatchCache<T>;
  /** Any other objects in the served namespaces. Equal requests share one watch. */
  watch<T extends KubeObject>(kind: ResourceKind<T>, options?: HostWatchOptions<T>): WatchCache<T>;

  /** Whether the function is this strategy's, directly or through one that uses it. */
  serves(fn: FunctionResource): boolean;
  /** The newest copy of a function that this strategy serves, even if its spec is refused. */
  functionOf(uid: string): FunctionResource | undefined;
  /** The function's group, if the executor has `groups`. */
  groupOf(functionUid: string): string | undefined;
  /** One of the definition's `uses`, by name. */
  use(name: string): ExecutorType;
  /** The function's Environment, by an authoritative read if the cache lacks it. */
  environmentOf(fn: FunctionResource, signal: AbortSignal): Promise<EnvironmentResource>;
  /**
   * A digest of the data in the function's Secrets and ConfigMaps; `""` if it names none. Rejects
   * with `missing_dependency` if one is confirmed not to exist.
   */
  configDigest(fn: FunctionResource, signal: AbortSignal): Promise<string>;

  requeueFunction(name: NamespacedName): void;
  requeueEnvironment(name: NamespacedName): void;
  /** Says that the function works, or why it does not, outside of any cold start. */
  reportStatus(fn: FunctionResource, failure?: ExecutorError): void;
}
