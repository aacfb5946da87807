import { checkOptionTypes } from "@fnexec/core";
import type { ExecutorTypeDefinition } from "@fnexec/core";
import { deploymentStrategy, imageInputs, imageTemplate, optionTypes } from "@fnexec/workloads";
import type { DeploymentStrategyOptions, PodOptions, WorkloadRecipe } from "@fnexec/workloads";

export interface ContainerOptions extends DeploymentStrategyOptions, PodOptions {}

/**
 * The strategy that gives each function a Deployment of its own `spec.podspec`, with its Secrets
 * and ConfigMaps as environment variables. Throws `invalid_options`.
 */
export function container(options: ContainerOptions = {}): ExecutorTypeDefinition {
  checkOptionTypes("container", options, { ...optionTypes.deploymentStrategy, ...optionTypes.pod });
  const recipe: WorkloadRecipe = {
    defaultIdleMs: 60_000,
    validate: (fn) => void imageTemplate(fn, options),
    describe: (_host, fn) => ({ template: imageTemplate(fn, options), inputs: imageInputs(fn) }),
  };
  return deploymentStrategy("container", recipe, options);
}
