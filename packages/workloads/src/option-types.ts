import { isReservedKey } from "@fnexec/core";
import type { OptionType, OptionTypes } from "@fnexec/core";
import { isLabelValue, numberFrom, oneOf, quote, wholeNumber } from "@fnexec/core/internal";
import type { FetcherOptions } from "./fetcher/with-fetcher.js";
import type { PodOptions } from "./pod/pod-options.js";
import { isMap } from "./pod/spec-path.js";
import { scalingOptionTypes } from "./scaling/scaling-options.js";
import type { DeploymentStrategyOptions } from "./workload-recipe.js";

const pullPolicy = oneOf("Always", "IfNotPresent", "Never");

const httpUrl: OptionType = (value) =>
  typeof value === "string" && /^https?:\/\//.test(value) && URL.canParse(value)
    ? undefined
    : "must be an http or https URL";

/** Kubernetes keeps adding fields to pod specs, so this refuses only what is known to be wrong. */
const podPatch: OptionType = (value) => {
  if (!isMap(value)) return "must be an object";
  const outer = ["spec", "template", "metadata", "kind", "apiVersion"].find((key) => key in value);
  if (outer) return `must hold the fields of a pod's spec themselves, and has "${outer}"`;
  const list = ["containers", "initContainers", "volumes"].find(
    (key) => !Array.isArray(value[key] ?? []),
  );
  return list && `must have a list as its "${list}"`;
};

function metadataOf(what: string, isValid: (text: string) => boolean): OptionType {
  return (value) => {
    if (!isMap(value)) return "must be an object";
    for (const [key, text] of Object.entries(value)) {
      if (isReservedKey(key)) return `must not set ${quote(key)}, which the executor uses`;
      if (typeof text !== "string" || !isValid(text)) return `must have ${what} at ${quote(key)}`;
    }
    return undefined;
  };
}

/**
 * The options that strategies share, for `checkOptionTypes`.
 * @internal
 */
export const optionTypes: {
  readonly pod: OptionTypes<PodOptions>;
  readonly fetcher: OptionTypes<FetcherOptions>;
  readonly deploymentStrategy: OptionTypes<DeploymentStrategyOptions>;
} = {
  pod: {
    podPatch,
    podLabels: metadataOf("a label value", (text) => text === "" || isLabelValue(text)),
    podAnnotations: metadataOf("a string", () => true),
    drainSeconds: wholeNumber(0),
    imagePullPolicy: pullPolicy,
    istio: "boolean",
  },
  fetcher: {
    image: "string",
    imagePullPolicy: pullPolicy,
    resources: "object",
    env: "list",
    requireTenantKey: "boolean",
    stateUrl: httpUrl,
  },
  deploymentStrategy: {
    name: "string",
    startTimeoutMs: numberFrom(1, Number.MAX_SAFE_INTEGER),
    scaling: scalingOptionTypes,
  },
};
