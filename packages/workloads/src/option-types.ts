import type { OptionType, OptionTypes } from "@fnexec/core";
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

const pullPolicy: OptionType = (value) =>
  value === "Always" || value === "IfNotPresent" || value === "Never"
    ? undefined
    : 'must be "Always", "IfNotPresent" or "Never"';

/** Kubernetes adds fields to pod specs, so only those of what surrounds one are known to be wrong. */
const podPatch: OptionType = (value) => {
  if (typeof value !== "object" || !value || Array.isArray(value)) return "must be an object";
  const outer = ["spec", "template", "metadata", "kind", "apiVersion"].find((key) => key in value);
  if (outer) return `must hold the fields of a pod's spec themselves, and has "${outer}"`;
  const list = ["containers", "initContainers", "volumes"].find(
    (key) => !Array.isArray(Reflect.get(value, key) ?? []),
  );
  return list && `must have a list as its "${list}"`;
};

/** The options that strategies share, for `checkOptionTypes`. */
export const optionTypes: {
  readonly pod: OptionTypes<PodOptions>;
  readonly fetcher: OptionTypes<FetcherOptions>;
  readonly deploymentStrategy: OptionTypes<DeploymentStrategyOptions>;
} = {
  pod: { podPatch, imagePullPolicy: pullPolicy, istio: "boolean" },
  fetcher: { image: "string", imagePullPolicy: pullPolicy, resources: "object", env: "list" },
  deploymentStrategy: { name: "string", startTimeoutMs: "number", scaling },
};
