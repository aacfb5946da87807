import { invalidOption } from "@fnexec/core";
import type { ExecutorTypeDefinition } from "@fnexec/core";
import { checkScalingOptions } from "../scaling/scaling-options.js";
import { DeploymentExecutor } from "./deployment-executor.js";
import type { DeploymentStrategyOptions, WorkloadRecipe } from "./workload-recipe.js";

/**
 * A strategy that gives each function a Service, a Deployment and an autoscaler, wakes it from zero
 * on demand and scales it down when idle. It is called `defaultName` unless the options say
 * otherwise. Throws `invalid_options`.
 */
export function deploymentStrategy(
  defaultName: string,
  recipe: WorkloadRecipe,
  options: DeploymentStrategyOptions = {},
): ExecutorTypeDefinition {
  const { name = defaultName, startTimeoutMs = 1 } = options;
  if (!Number.isFinite(startTimeoutMs) || startTimeoutMs <= 0) {
    throw invalidOption(defaultName, "startTimeoutMs", "must be a positive number");
  }
  checkScalingOptions(defaultName, options.scaling);
  return { name, create: (host) => new DeploymentExecutor(host, recipe, options) };
}
