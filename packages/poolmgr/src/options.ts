import { checkOptionTypes, invalidOption } from "@fnexec/core";
import type {
  FunctionResource,
  Limits,
  OptionTypes,
  Specializer,
  StrategyHost,
} from "@fnexec/core";
import { optionTypes } from "@fnexec/workloads";
import type { PodOptions } from "@fnexec/workloads";
import { FETCHER_SPECIALIZER_TYPES } from "./fetcher/fetcher-specializer.js";
import type { FetcherSpecializerOptions } from "./fetcher/fetcher-specializer.js";
import { demandSizing } from "./pool/sizing.js";
import type { PoolSizing } from "./pool/sizing.js";

/** What `poolmgr` and `warmPool` both take. */
export interface PoolOptions extends PodOptions {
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
  /** Keeps a pod whose load failed for this long, for its logs. Default: 0. */
  keepFailedPodsMs?: number;
  /** How many unclaimed pods to keep above `poolsize`. Default: none while nobody waits. */
  sizing?: PoolSizing;
  /** The most unclaimed pods above `poolsize`, per Environment. Default: 100. */
  maxExtraPods?: number;
  /**
   * The most claimed pods per Environment. At the limit, functions that hold more than their share
   * give pods up to those that wait. Default: no limit.
   */
  maxPodsPerEnvironment?: number;
  /** Passes over pods above 85% of their CPU limits, where metrics are served. Default: true. */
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

const POOL_TYPES: OptionTypes<PoolOptions & { specializer: SpecializerOption }> = {
  ...optionTypes.pod,
  servicePerPod: "boolean",
  endpointSlices: "boolean",
  keepFailedPodsMs: "number",
  sizing: (value) => {
    if (value === demandSizing) return "must be called: demandSizing()";
    return typeof value === "function" ? undefined : "must be a function";
  },
  maxExtraPods: "number",
  maxPodsPerEnvironment: "number",
  cpuAdmission: "boolean",
  websocketEvents: "boolean",
  specializer: ["object", "function"],
};
const LEAST = { keepFailedPodsMs: 0, maxExtraPods: 1, maxPodsPerEnvironment: 1, startTimeoutMs: 1 };

export function checkPoolmgrOptions(options: PoolmgrOptions): void {
  checkOptionTypes("poolmgr", options, {
    ...POOL_TYPES,
    ...FETCHER_SPECIALIZER_TYPES,
    name: "string",
    startTimeoutMs: "number",
  });
  checkRanges("poolmgr", options);
}

export function checkWarmPoolOptions(options: WarmPoolOptions): void {
  checkOptionTypes("warmPool", options, {
    ...POOL_TYPES,
    limits: "function",
    isSingleUse: "function",
  });
  for (const field of ["specializer", "limits"] as const) {
    if (!options[field]) throw invalidOption("warmPool", field, "is required");
  }
  checkRanges("warmPool", options);
}

function checkRanges(owner: string, options: Partial<typeof LEAST>): void {
  for (const [field, least] of Object.entries(LEAST)) {
    if ((options[field as keyof typeof LEAST] ?? least) >= least) continue;
    throw invalidOption(owner, field, `must be a number of at least ${least}`);
  }
}
