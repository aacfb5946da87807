import type { OptionTypes } from "@fnexec/core";
import type { FetcherOptions } from "./fetcher/with-fetcher.js";
import type { PodOptions } from "./pod/pod-options.js";
import type { ScalingOptions } from "./scaling/scaling-options.js";
import type { DeploymentStrategyOptions } from "./strategy/workload-recipe.js";

const scaling: OptionTypes<ScalingOptions> = {
  mode: "string",
  requestsPerPod: "number",
  targetPercent: "number",
  stableWindowMs: "number",
  panicWindowMs: "number",
};

/** The options that strategies share, for `checkOptionTypes`. */
export const optionTypes: {
  readonly pod: OptionTypes<PodOptions>;
  readonly fetcher: OptionTypes<FetcherOptions>;
  readonly deploymentStrategy: OptionTypes<DeploymentStrategyOptions>;
} = {
  pod: { podPatch: "object", imagePullPolicy: "string", istio: "boolean" },
  fetcher: { image: "string", imagePullPolicy: "string", resources: "object", env: "list" },
  deploymentStrategy: { name: "string", startTimeoutMs: "number", scaling },
};
