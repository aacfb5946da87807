import { describeObject, executionOf, invalidSpec, startTimeoutMs } from "@fnexec/core";
import type { FunctionResource, Limits } from "@fnexec/core";
import type { ScalingRules } from "../scaling/decide-replicas.js";
import { replicaRangeOf, requestScalingOf } from "../scaling/scaling-options.js";
import { EXECUTION_FIELD, validateFunction } from "../validate-function.js";
import type { DeploymentStrategyOptions, WorkloadRecipe } from "./workload-recipe.js";

/** Reads a function's limits and scaling rules. Each version is validated once. */
export class FunctionRules {
  readonly #recipe: WorkloadRecipe;
  readonly #options: DeploymentStrategyOptions;
  readonly #valid = new WeakSet<FunctionResource>();

  constructor(recipe: WorkloadRecipe, options: DeploymentStrategyOptions) {
    this.#recipe = recipe;
    this.#options = options;
  }

  /** Throws `invalid_spec`. */
  limitsOf(fn: FunctionResource): Limits {
    this.#validate(fn);
    return {
      // The runtime asks only for a wake, which all callers share. An autoscaler adds further pods.
      maxServices: 1,
      // A request that still runs on the strategy before must not hold the wake up.
      countsDraining: false,
      requestsPerService: Infinity,
      idleMs: this.#idleMsOf(fn),
      startTimeoutMs: startTimeoutMs(fn, this.#options.startTimeoutMs),
    };
  }

  /** Nothing if an HPA scales the function. Throws `invalid_spec`. */
  scalingOf(fn: FunctionResource): ScalingRules | undefined {
    this.#validate(fn);
    const scaling = requestScalingOf(fn, this.#options.scaling);
    return scaling && { ...scaling, ...replicaRangeOf(fn), idleMs: this.#idleMsOf(fn) };
  }

  isRefused(fn: FunctionResource): boolean {
    try {
      this.#validate(fn);
      return false;
    } catch {
      return true;
    }
  }

  #idleMsOf({ spec }: FunctionResource): number {
    return spec.idletimeout == null ? this.#recipe.defaultIdleMs : spec.idletimeout * 1000;
  }

  #validate(fn: FunctionResource): void {
    if (this.#valid.has(fn)) return;
    validateFunction(fn);
    const refuse = (field: string, reason: string): never => {
      const object = describeObject("Function", fn.metadata);
      throw invalidSpec(object, `${EXECUTION_FIELD}.${field}`, reason);
    };
    const { MinScale = 0, MaxScale, TargetCPUPercent = 0 } = executionOf(fn);
    if (MaxScale && MaxScale < MinScale) {
      refuse("MaxScale", `must be at least MinScale, ${MinScale}`);
    }
    if (TargetCPUPercent > 100) refuse("TargetCPUPercent", "must be from 0 to 100");
    requestScalingOf(fn, this.#options.scaling);
    this.#recipe.validate(fn);
    this.#valid.add(fn);
  }
}
