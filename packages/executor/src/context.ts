import type {
  Catalog,
  Clock,
  ExecutorTypeDefinition,
  FunctionResource,
  KeepAlivePolicy,
  KubeClient,
  Logger,
  Naming,
  PodNetwork,
} from "@fnexec/core";
import type { ServedNamespaces } from "./cluster/served-namespaces.js";
import type { Watches } from "./cluster/watches.js";
import type { EventBus } from "./event-bus.js";
import type { Settings } from "./options.js";

/** What the container resolved. */
export interface Ports {
  kube: KubeClient;
  /** Nothing: Fission's custom resources. */
  catalog: Catalog | undefined;
  network: PodNetwork;
  clock: Clock;
  logger: Logger;
  keepAlive: KeepAlivePolicy;
  naming: Naming;
  types: readonly ExecutorTypeDefinition[];
}

/** What the parts of an executor share. It outlives terms of leadership. */
export interface Context extends Ports {
  /** Narrowed to the served namespaces and the label selector. */
  catalog: Catalog;
  settings: Settings;
  namespaces: ServedNamespaces;
  watches: Watches;
  events: EventBus;
  /** Whatever their labels, in one namespace or in all. */
  listEveryFunction(
    namespace: string | undefined,
    signal: AbortSignal,
  ): Promise<FunctionResource[]>;
  /** Throws `not_leader` unless this instance is sure that it leads. */
  assertMayWrite(): void;
}
