import { abortable, declaredFunction, describeObject, digest, ownerMetadata } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  Specializer,
  StrategyHost,
} from "@fnexec/core";
import {
  RUNTIME_PORT,
  checkPackage,
  ensureFetcherAccount,
  loadedInputs,
  loadedTemplate,
  userMetadata,
} from "@fnexec/workloads";
import type { LoadedTemplateOptions, PodOptions, WorkloadRecipe } from "@fnexec/workloads";
import {
  SpecPath,
  checkVariableNamespace,
  fetcherOptionsIn,
  formerLoadedInputs,
  ignoredState,
  specializedInputs,
  specializedTemplate,
  untracked,
  withoutTimeouts,
} from "@fnexec/workloads/internal";
import { replaceEarlyPods } from "./early-pods.js";
import { PackageMounts } from "./package-mounts.js";
import { loadsOtherCode } from "./startup-load.js";

const COMMON = { defaultIdleMs: 120_000, port: RUNTIME_PORT };

/** Each pod has a fetcher, which loads the function from its Package. */
export function fetcherRecipe(
  options: LoadedTemplateOptions & { createFetcherAccount?: boolean; imageVolumes?: boolean },
): WorkloadRecipe {
  const mounts = new WeakMap<StrategyHost, PackageMounts>();
  const mountsOf = (host: StrategyHost): PackageMounts | undefined => {
    if (options.imageVolumes && !mounts.has(host)) mounts.set(host, new PackageMounts(host));
    return mounts.get(host);
  };
  const prepare: NonNullable<WorkloadRecipe["prepare"]> = async (host, fn, signal) => {
    if (options.createFetcherAccount === false) return;
    await ensureFetcherAccount(host, fn.metadata.namespace, signal);
  };
  // Options roll no pods, but a stateful function cannot work until its pods have this one.
  const inputsOf = (fn: FunctionResource, environment: EnvironmentResource): string => {
    const inputs = loadedInputs(fn, untracked(environment));
    return fn.spec.state ? digest([inputs, options.fetcher?.stateUrl]) : inputs;
  };
  return {
    ...COMMON,
    loadsOnce: true,
    validate(fn) {
      requireEnvironment(fn);
      if (fn.spec.package?.packageref?.name) return;
      specOf(fn).at("package", "packageref", "name").refuse("is required");
    },
    check: checkPackage,
    async describe(host, target, signal) {
      replaceEarlyPods(host);
      checkVariableNamespace(host, target);
      const environment = await host.environmentOf(target, signal);
      const fn = declaredFunction(target);
      const fetcher = fetcherOptionsIn(host, fn.metadata.namespace, options.fetcher);
      const plain = loadedTemplate(fn, environment, { ...options, fetcher });
      const pod = { plain, prepare: () => prepare(host, fn, signal) };
      return {
        ...metadataFrom(host, environment),
        template: plain,
        ...(await mountsOf(host)?.choose(target, environment, pod, signal)),
        inputs: inputsOf(fn, environment),
        inputsWithoutTimeouts: inputsOf(withoutTimeouts(fn), environment),
        formerInputs: (live) => formerLoadedInputs(fn, environment, live),
        isOutdated: (template) => loadsOtherCode(template, fn),
        warning: ignoredState(fn, fetcher),
      };
    },
    hasFallbackFor: (host, pod) => mountsOf(host)?.faultOf(pod) !== undefined,
    prepare,
  };
}

/** The executor loads each pod through `specializer`. */
export function specializerRecipe(specializer: Specializer, options: PodOptions): WorkloadRecipe {
  return {
    ...COMMON,
    specializer,
    validate: requireEnvironment,
    async describe(host, fn, signal) {
      const environment = await host.environmentOf(fn, signal);
      return {
        ...metadataFrom(host, environment),
        template: specializedTemplate(fn, environment, specializer, options),
        inputs: specializedInputs(fn, environment, specializer),
        // Another program's Deployment has pods that this specializer cannot load.
        isOutdated: () => true,
      };
    },
    async prepare(host, { metadata }, signal) {
      const namespace = host.workloadNamespace(metadata.namespace);
      await abortable(Promise.resolve(specializer.prepareNamespace?.(namespace, signal)), signal);
    },
  };
}

function metadataFrom({ naming }: StrategyHost, environment: EnvironmentResource) {
  const user = userMetadata(untracked(environment));
  const owner = ownerMetadata(naming, "environment", environment);
  return {
    labels: { ...user.labels, ...owner.labels },
    annotations: { ...user.annotations, ...owner.annotations },
  };
}

function requireEnvironment(fn: FunctionResource): void {
  if (!fn.spec.environment?.name) specOf(fn).at("environment", "name").refuse("is required");
}

function specOf({ metadata }: FunctionResource): SpecPath {
  return new SpecPath(describeObject("Function", metadata), "spec");
}
