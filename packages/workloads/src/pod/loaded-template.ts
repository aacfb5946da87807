import { digest, functionTimeoutMs, startTimeoutMs } from "@fnexec/core";
import type { Container, EnvironmentResource, FunctionResource, PodTemplate } from "@fnexec/core";
import { FETCHER_CONTAINER, FETCHER_PORT } from "../fetcher/fetcher-names.js";
import { specializeBody } from "../fetcher/specialize-body.js";
import { withFetcher } from "../fetcher/with-fetcher.js";
import type { FetcherOptions } from "../fetcher/with-fetcher.js";
import { environmentInputs, formerEnvironmentInputs } from "./environment-template.js";
import { functionTemplate } from "./function-template.js";
import { overrideResources } from "./override-resources.js";
import type { PodOptions } from "./pod-options.js";
import { variableInputs, withVariables } from "./with-variables.js";

export interface LoadedTemplateOptions extends PodOptions {
  fetcher?: FetcherOptions;
  /** The least time that a load gets. Default: 120 s. */
  startTimeoutMs?: number;
}

/**
 * An Environment's pod whose fetcher loads one function as it starts. The function's resources
 * and variables override the Environment's. Throws `invalid_spec`.
 */
export function loadedTemplate(
  fn: FunctionResource,
  environment: EnvironmentResource,
  options: LoadedTemplateOptions,
): PodTemplate {
  const { metadata, spec } = functionTemplate(fn, environment, {
    ...options,
    preparePod: (pod) => withFetcher(pod, options.fetcher ?? {}, specializeBody(fn, environment)),
  });
  const adjust = (container: Container): Container => {
    if (container.name !== FETCHER_CONTAINER) return container;
    // The fetcher tries its load once, and would stay unready for good. A restart tries again.
    const livenessProbe = {
      httpGet: { path: "/readiness-healthz", port: FETCHER_PORT },
      initialDelaySeconds: Math.ceil(startTimeoutMs(fn, options.startTimeoutMs) / 1000),
      periodSeconds: 10,
    };
    return { ...container, livenessProbe };
  };
  return {
    metadata,
    spec: withVariables({ ...spec, containers: spec.containers.map(adjust) }, fn),
  };
}

/** A digest of all that `loadedTemplate` takes from the function and its Environment. */
export function loadedInputs(fn: FunctionResource, environment: EnvironmentResource): string {
  return digestWith(fn, environment, environmentInputs(environment));
}

/** What release 0.1.0 may have stored as `loadedInputs`, when it made the template `live`. */
export function formerLoadedInputs(
  fn: FunctionResource,
  environment: EnvironmentResource,
  live: PodTemplate,
): string[] {
  const former = formerEnvironmentInputs(environment, live.metadata);
  return former.map((inputs) => digestWith(fn, environment, inputs));
}

function digestWith(
  fn: FunctionResource,
  environment: EnvironmentResource,
  inputs: string,
): string {
  return digest({
    environment: inputs,
    load: specializeBody(fn, environment),
    resources: overrideResources({}, fn.spec.resources),
    ...variableInputs(fn),
    timeoutsMs: [functionTimeoutMs(fn), startTimeoutMs(fn, 0)],
  });
}
