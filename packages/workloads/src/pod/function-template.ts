import { describeObject } from "@fnexec/core";
import type { Container, EnvironmentResource, FunctionResource, PodTemplate } from "@fnexec/core";
import { checkResources } from "./check-overlay.js";
import { environmentTemplate } from "./environment-template.js";
import type { EnvironmentTemplateOptions } from "./environment-template.js";
import { overrideResources } from "./override-resources.js";
import { SpecPath } from "./spec-path.js";
import { graceSecondsFor } from "./with-drain.js";

/**
 * An Environment's pod that runs one function alone. The function's resources override the
 * Environment's, and its timeout gives the default grace period. Throws `invalid_spec`.
 */
export function functionTemplate(
  fn: FunctionResource,
  environment: EnvironmentResource,
  options: Omit<EnvironmentTemplateOptions, "labels">,
): PodTemplate {
  const path = new SpecPath(describeObject("Function", fn.metadata), "spec.resources");
  checkResources(fn.spec.resources, path);
  const { metadata, spec } = environmentTemplate({ labels: {} }, environment, {
    ...options,
    labels: {},
    defaultGraceSeconds: graceSecondsFor(fn),
  });
  const [runtime, ...sidecars] = spec.containers as [Container, ...Container[]];
  const resources = overrideResources(runtime.resources, fn.spec.resources);
  return { metadata, spec: { ...spec, containers: [{ ...runtime, resources }, ...sidecars] } };
}
