import type {
  FunctionResource,
  Labels,
  Pod,
  PodTemplate,
  Specializer,
  StrategyHost,
} from "@fnexec/core";
import type { ScalingOptions } from "./scaling/scaling-options.js";

/** What one function's Deployment runs. */
export interface Workload {
  /** The function's labels, and those that mark the pods as its own, are added. */
  template: PodTemplate;
  /** A digest of what the user gave for the template. A change of it rolls the pods. */
  inputs: string;
  /**
   * The same digest without the function's timeouts, if `inputs` has them. An edit that changes
   * neither this nor the function's generation rolls nothing.
   */
  inputsWithoutTimeouts?: string;
  /**
   * What an earlier release may have given as `inputs` for the same function, when it made the
   * template `live`. A Deployment that has one of these is not rolled.
   */
  formerInputs?: (live: PodTemplate) => string[];
  /** For the Deployment, Service and autoscaler, under the function's own. */
  labels?: Labels;
  annotations?: Labels;
  /** Asked of a Deployment that another program made: does it run an earlier version? */
  isOutdated?: (template: PodTemplate) => boolean;
  /** Asked of any live template: must `template` replace it, even if the inputs are the same? */
  mustReplace?: (live: PodTemplate) => boolean;
  /** Emitted as a `warning` event about the function, and not again while it stays the same. */
  warning?: string | undefined;
}

/** All that differs between strategies that give each function a Deployment. */
export interface WorkloadRecipe {
  /** For a function with no `idletimeout`. */
  defaultIdleMs: number;
  /** Where the function listens. Left out: at the first port of the template's first container. */
  port?: number;
  /** The code is loaded once per pod, so a pod that a container's restart leaves unfit is replaced. */
  loadsOnce?: boolean;
  /**
   * Loads the function into each pod as it starts, and again when its runtime restarts. The runtime
   * must listen on port 8888, and have the specializer's `loadedProbe` as its readiness probe.
   */
  specializer?: Specializer;
  /** Must be pure. Throws `invalidSpec(...)`. */
  validate(fn: FunctionResource): void;
  /**
   * Runs at every reconcile and wake, so it should read only from caches. If it rejects with
   * `unknown_environment`, an existing Deployment carries on as it is.
   */
  describe(
    host: StrategyHost,
    fn: FunctionResource,
    signal: AbortSignal,
  ): Workload | Promise<Workload>;
  /**
   * Whether `describe` will answer this pod's failure with another template. If so, the function is
   * reconciled, and its callers wait for the next pod.
   */
  hasFallbackFor?(host: StrategyHost, pod: Pod): boolean;
  /** Runs before a wake, to refuse what cannot start before it costs a pod. */
  check?(host: StrategyHost, fn: FunctionResource, signal: AbortSignal): Promise<void>;
  /** Runs before a Deployment is created. */
  prepare?(host: StrategyHost, fn: FunctionResource, signal: AbortSignal): Promise<void>;
}

export interface DeploymentStrategyOptions {
  /** What Functions call the strategy. */
  name?: string;
  /** How long a wake may take, unless the function allows more. Default: 120 s. */
  startTimeoutMs?: number;
  /** Scales on requests, in place of a HorizontalPodAutoscaler. */
  scaling?: ScalingOptions;
}
