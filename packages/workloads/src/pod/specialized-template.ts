import { digest } from "@fnexec/core";
import type {
  Container,
  EnvironmentResource,
  FunctionResource,
  PodSpec,
  PodTemplate,
  Specializer,
} from "@fnexec/core";
import { untracked } from "../user-metadata.js";
import { environmentInputs } from "./environment-template.js";
import { functionTemplate } from "./function-template.js";
import { overrideResources } from "./override-resources.js";
import type { PodOptions } from "./pod-options.js";

/** On a pod that a specializer loads: the generation of the function that it was made for. */
export const GENERATION_ANNOTATION = "fnexec/generation";

/**
 * An Environment's pod that stays unready until `specializer` has loaded one function into it. The
 * function's resources override the Environment's. Throws `invalid_spec`.
 */
export function specializedTemplate(
  fn: FunctionResource,
  environment: EnvironmentResource,
  specializer: Specializer,
  options: PodOptions,
): PodTemplate {
  const { metadata, spec } = functionTemplate(fn, environment, {
    ...options,
    annotations: { [GENERATION_ANNOTATION]: String(fn.metadata.generation) },
    preparePod: (pod) => preparePod(specializer, pod, environment),
  });
  const [runtime, ...sidecars] = spec.containers as [Container, ...Container[]];
  // This comes after every overlay, since any other probe would let traffic reach an empty pod.
  const fitted = { ...runtime, readinessProbe: specializer.loadedProbe };
  return { metadata, spec: { ...spec, containers: [fitted, ...sidecars] } };
}

/**
 * A digest of what must roll the pods of a `specializedTemplate`. The generation stands for the
 * function's code and variables, so that no value has a digest that others can read.
 */
export function specializedInputs(
  fn: FunctionResource,
  environment: EnvironmentResource,
  specializer: Specializer,
): string {
  const bare = preparePod(specializer, { containers: [{ name: "runtime" }] }, environment);
  return digest({
    environment: environmentInputs(untracked(environment)),
    generation: fn.metadata.generation,
    resources: overrideResources({}, fn.spec.resources),
    // These hold the key that loads are checked by. Pods that are added later must get the new one.
    runtimeVariables: bare.containers.find(({ name }) => name === "runtime")?.env,
  });
}

/** A Deployment's pod holds one function, even if its Environment lets a pool's pods hold many. */
export function asDedicated(environment: EnvironmentResource): EnvironmentResource {
  return { ...environment, spec: { ...environment.spec, allowedFunctionsPerContainer: "single" } };
}

function preparePod(specializer: Specializer, pod: PodSpec, environment: EnvironmentResource) {
  return specializer.preparePod?.(pod, asDedicated(environment)) ?? pod;
}
