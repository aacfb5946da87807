// All that the pool knows about the objects that Fission's own executor made, and about its router.
import type { Deployment, FunctionResource, Naming, Pod } from "@fnexec/core";
import type { StrategyHost, WatchCache } from "@fnexec/core";
import { INPUTS_ANNOTATION } from "@fnexec/workloads";
import type { ClaimedPod } from "./claimed/claimed-pod.js";
import type { ClaimedPods } from "./claimed/claimed-pods.js";
import type { Wanted } from "./outdated/why-outdated.js";
import { marks } from "./pods/marks.js";

/** Names the variant of a pool that Fission made for one OCI image. */
export const IMAGE_POOL_LABEL = "ociImageHash";
/** `true` on the pods that `provisionedConcurrency` keeps. */
export const PROVISIONED_LABEL = "fission.io/provisioned";
/** Fission's digest of the Environment that a pool's template was made from. */
const RUNTIME_HASH_LABEL = "fission.io/env-runtime-hash";

/** Whether the executor replaces Fission's. Only then does it use Fission's names and serve its router. */
export function isBehindFissionRouter({ keys }: Naming): boolean {
  return keys.address === "svcHost";
}

/** Fission loads an `infinite` Environment's functions into a pod without claiming that pod. */
export function wasLoadedInPool({ keys }: Naming, { metadata }: Pod): boolean {
  const { labels = {}, annotations = {} } = metadata;
  return keys.address in annotations && !(keys.functionUid in labels);
}

/** The function's versions, each as a function of its own. */
export function versionsOf(
  { catalog }: Pick<StrategyHost, "catalog">,
  fn: FunctionResource,
): readonly FunctionResource[] {
  return catalog.versionsOf?.(fn.metadata) ?? [];
}

/**
 * The version that a pod serves although it has no version label. Fission's executor lets a version
 * use the pods that were loaded while its generation was the live one, and does not label them.
 */
export function unlabelledVersionIn(
  host: Pick<StrategyHost, "catalog" | "naming">,
  { metadata: { labels = {}, annotations = {} } }: Pod,
  fn: FunctionResource,
): FunctionResource | undefined {
  const generation = Number(labels[host.naming.keys.functionGeneration]);
  const wasLoadedByFission = !(marks.config in annotations);
  if (!wasLoadedByFission || fn.version || generation === fn.metadata.generation) return undefined;
  return versionsOf(host, fn).find(({ metadata }) => metadata.generation === generation);
}

/** Whether Fission made the pod before an edit of its Environment, and had yet to replace it. */
export function isFromEarlierEnvironment(pod: Pod, pool: Deployment | undefined): boolean {
  const own = pod.metadata.labels?.[RUNTIME_HASH_LABEL];
  const newest = pool?.spec.template.metadata?.labels?.[RUNTIME_HASH_LABEL];
  return own !== undefined && newest !== undefined && own !== newest;
}

/**
 * The inputs to assume for pool pods of Fission's template, which carry none. They count as current,
 * unless the Deployment shows that the pool has changed since an executor took it over.
 */
export function inputsOfFissionPods(
  deployment: Deployment | undefined,
  { inputs, templateInputs }: { inputs: string; templateInputs: string },
): string {
  const takenOverWith = deployment?.metadata.annotations?.[INPUTS_ANNOTATION] ?? templateInputs;
  return takenOverWith === templateInputs ? inputs : "";
}

export interface FissionTakeoverParts {
  host: { naming: Naming };
  pods: Pick<WatchCache<Pod>, "byIndex">;
  deployments: Pick<WatchCache<Deployment>, "byIndex">;
  claimedPods: Pick<ClaimedPods, "get" | "of">;
  placements: {
    dedicated: { assumeLoaded(claimed: ClaimedPod, fn: FunctionResource, config: string): void };
    shared: { assumeBegun(pod: Pod, fn: FunctionResource, config: string): void };
  };
}

/**
 * Fission does not record what it loaded its pods with, so this fills the records in. Unless a pod's
 * labels say otherwise, it trusts Fission to have kept the pod current until now.
 */
export function assumeFissionPodsCurrent(
  { host, pods, deployments, claimedPods, placements }: FissionTakeoverParts,
  fn: FunctionResource,
  wanted: Wanted & { config: string },
): void {
  for (const claimed of claimedPods.of(fn.metadata.uid)) {
    if (claimed.facts.inputs === undefined) {
      const pools = deployments.byIndex("environment", claimed.environmentUid);
      const isOutdated = pools.some((pool) => isFromEarlierEnvironment(claimed.pod, pool));
      claimed.assumeInputs(isOutdated ? "" : wanted.inputs);
    }
    placements.dedicated.assumeLoaded(claimed, fn, wanted.config);
  }
  if (wanted.kind !== "shared") return;
  const poolPods = pods.byIndex("environment", wanted.environment.metadata.uid);
  const used = poolPods.find((pod) => wasLoadedInPool(host.naming, pod));
  if (used) placements.shared.assumeBegun(used, fn, wanted.config);
}
