import { checkOptionTypes } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  Limits,
  OptionTypes,
  Specializer,
  StrategyHost,
} from "@fnexec/core";
import { numberFrom, required } from "@fnexec/core/internal";
import { optionTypes } from "@fnexec/workloads";
import type { PodOptions } from "@fnexec/workloads";
import { FETCHER_SPECIALIZER_TYPES } from "./fetcher/fetcher-specializer.js";
import type { FetcherSpecializerOptions } from "./fetcher/fetcher-specializer.js";
import { demandSizing } from "./pool/sizing.js";
import type { PoolSizing } from "./pool/sizing.js";

/** What `poolmgr` and `warmPool` both take. */
export interface PoolOptions extends PodOptions {
  /**
   * Chooses the Environments to keep pools for. A function that names another is refused. It must
   * depend on the Environment alone. Default: all of them.
   */
  environments?(this: void, environment: EnvironmentResource): boolean;
  /**
   * Keeps the pod of an affinity key through edits of the function, its Secrets and ConfigMaps and its
   * Environment. A key whose pod has died gets a new one only with `create: true`. Default: false.
   */
  keepKeyedPods?: boolean;
  /**
   * Gives a pod its function's `resources` before the load: by resizing a warm pod in place, or else
   * by starting a pod of that size. Default: false, and pods have their Environment's resources.
   */
  functionResources?: boolean;
  /**
   * Addresses each claimed pod through a Service of its own, for networks in which pod IPs cannot
   * be dialled. Default: as `istio`.
   */
  servicePerPod?: boolean;
  /**
   * Keeps a headless Service per function, from whose EndpointSlices routers find pods without
   * asking. A pod is then withdrawn, and deleted a function's timeout later (30 to 300 s).
   * Default: false. It has no effect with `servicePerPod`.
   */
  endpointSlices?: boolean;
  /**
   * Gives each OCI image that a function's Package names a pool of its own, whose pods have the image
   * mounted at `/userfunc/deployarchive`. Where that fails, the plain pool serves. Default: false.
   */
  imageVolumes?: boolean;
  /** An image pool with no claimed pod is deleted this long after its last cold start. Default: 300,000. */
  imagePoolIdleMs?: number;
  /** Keeps a pod whose load failed for this long, for its logs. Default: 0. */
  keepFailedPodsMs?: number;
  /** How many unclaimed pods to keep above `poolsize`. Default: none while nobody waits. */
  sizing?: PoolSizing;
  /** The most unclaimed pods above `poolsize`, per Environment. Default: 100. */
  maxExtraPods?: number;
  /**
   * How many of a pool's pods start at once, for each node that they land on. Twice a node's cores
   * is a good value. Default: no limit.
   */
  maxStartsPerNode?: number;
  /**
   * The most claimed pods per Environment. At the limit, groups and functions that hold more than their share
   * give pods up to those that wait. Default: no limit.
   */
  maxPodsPerEnvironment?: number;
  /** Skips pods whose runtime is above 85% of its CPU limit, where metrics are served. Default: true. */
  cpuAdmission?: boolean;
  /** Follows the Events by which runtimes report open websockets. Default: true. */
  websocketEvents?: boolean;
}

export type SpecializerOption = Specializer | ((host: StrategyHost) => Specializer);

export interface WarmPoolOptions extends PoolOptions {
  specializer: SpecializerOption;
  /** As `ExecutorType.limits`. `requestsPerService` becomes each pod's slots. */
  limits(fn: FunctionResource): Limits;
  /** Whether the function's pods serve one request each. Default: never. */
  isSingleUse?(fn: FunctionResource): boolean;
}

export interface PoolmgrOptions extends PoolOptions, FetcherSpecializerOptions {
  /** What Functions call the strategy. Default: `poolmgr`. */
  name?: string;
  /** Default: Fission's fetcher, which `fetcher`, `authSecret` and `createFetcherAccount` set up. */
  specializer?: SpecializerOption;
  /** The least time that a cold start gets, whatever the function says. Default: 120,000. */
  startTimeoutMs?: number;
}

const functionRule = (value: unknown): string | undefined =>
  typeof value === "function" ? undefined : "must be a function";
const specializerRule = (value: unknown): string | undefined =>
  value === Object(value) && !Array.isArray(value) ? undefined : "must be an object or a function";

const POOL_TYPES: OptionTypes<PoolOptions> = {
  ...optionTypes.pod,
  environments: "function",
  keepKeyedPods: "boolean",
  functionResources: "boolean",
  servicePerPod: "boolean",
  endpointSlices: "boolean",
  imageVolumes: "boolean",
  imagePoolIdleMs: numberFrom(1),
  keepFailedPodsMs: numberFrom(0),
  sizing: (value) =>
    value === demandSizing ? "must be called: demandSizing()" : functionRule(value),
  maxExtraPods: numberFrom(1),
  maxStartsPerNode: numberFrom(1),
  maxPodsPerEnvironment: numberFrom(1),
  cpuAdmission: "boolean",
  websocketEvents: "boolean",
};

export function checkPoolmgrOptions(options: PoolmgrOptions): void {
  checkOptionTypes("poolmgr", options, {
    ...POOL_TYPES,
    ...FETCHER_SPECIALIZER_TYPES,
    name: "string",
    specializer: specializerRule,
    startTimeoutMs: numberFrom(1),
  });
}

export function checkWarmPoolOptions(options: WarmPoolOptions): void {
  checkOptionTypes("warmPool", options, {
    ...POOL_TYPES,
    specializer: required(specializerRule),
    limits: required(functionRule),
    isSingleUse: "function",
  });
}
