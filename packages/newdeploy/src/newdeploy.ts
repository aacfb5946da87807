import { checkOptionTypes, invalidOption } from "@fnexec/core";
import type { ExecutorTypeDefinition, Specializer } from "@fnexec/core";
import { withMethods } from "@fnexec/core/internal";
import type { OptionRule } from "@fnexec/core/internal";
import { deploymentStrategy, optionTypes } from "@fnexec/workloads";
import type { DeploymentStrategyOptions, LoadedTemplateOptions } from "@fnexec/workloads";
import { fetcherRecipe, specializerRecipe } from "./recipes.js";

export interface NewdeployOptions extends DeploymentStrategyOptions, LoadedTemplateOptions {
  /** Creates the fetcher's ServiceAccount and Role where they are missing. Default: true. */
  createFetcherAccount?: boolean;
  /**
   * Mounts a Package's OCI image into the pods, where the cluster can do that, so that the fetcher
   * need not pull it. Default: false.
   */
  imageVolumes?: boolean;
  /**
   * Loads each pod in place of a fetcher, so that functions need no Package. It must have a
   * `loadedProbe`, as `directSpecializer` does.
   */
  specializer?: Specializer;
}

const aSpecializer: OptionRule = (value) =>
  withMethods("specialize")(value) ??
  ((value as Specializer).loadedProbe
    ? undefined
    : "must have a loadedProbe, or requests would reach pods before their load");

/**
 * The strategy that gives each function a Deployment on its Environment's image. A fetcher, or the
 * given specializer, loads the function as each pod starts. Throws `invalid_options`.
 */
export function newdeploy(options: NewdeployOptions = {}): ExecutorTypeDefinition {
  checkOptionTypes("newdeploy", options, {
    ...optionTypes.deploymentStrategy,
    ...optionTypes.pod,
    fetcher: optionTypes.fetcher,
    createFetcherAccount: "boolean",
    imageVolumes: "boolean",
    specializer: aSpecializer,
  });
  const { specializer } = options;
  const needsFetcher = (["fetcher", "imageVolumes"] as const).find((name) => options[name]);
  if (specializer && needsFetcher) {
    const reason = "has no use with a specializer, since pods get no fetcher";
    throw invalidOption("newdeploy", needsFetcher, reason);
  }
  const recipe = specializer ? specializerRecipe(specializer, options) : fetcherRecipe(options);
  return deploymentStrategy("newdeploy", recipe, options);
}
