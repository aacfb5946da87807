import { isExecutorError, ownerOf } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  ServiceState,
  StrategyHost,
} from "@fnexec/core";
import { holdsState } from "@fnexec/core/internal";
import { environmentInputs } from "@fnexec/workloads";
import { untracked } from "@fnexec/workloads/internal";
import { assumeFissionPodsCurrent } from "../fission-takeover.js";
import type { FissionTakeoverParts } from "../fission-takeover.js";
import type { WarmPoolOptions } from "../options.js";
import type { Placements } from "../placement/placement.js";
import type { ChosenEnvironments } from "../pool/chosen-environments.js";
import type { Pools } from "../pool/pools.js";
import { sizeOf } from "../size/size.js";
import { whyOutdated } from "./why-outdated.js";

export type OutdatedPodsParts = FissionTakeoverParts & {
  host: StrategyHost;
  options: Pick<WarmPoolOptions, "limits" | "functionResources">;
  environments: Pick<ChosenEnvironments, "of">;
  pools: Pick<Pools, "for">;
  placements: Placements;
};

/** A digest of what a load depends on, beside the Function and the pod. Pods store it. */
export async function configOf(
  host: Pick<StrategyHost, "configDigest">,
  fn: FunctionResource,
  environment: EnvironmentResource,
  signal: AbortSignal,
): Promise<string> {
  return (await host.configDigest(fn, signal)) + (environment.spec.keeparchive ? "+archive" : "");
}

/** Drains the function's services that a change of Environment, Secret or ConfigMap has outdated. */
export async function drainOutdatedPods(
  parts: OutdatedPodsParts,
  fn: FunctionResource,
  signal: AbortSignal,
): Promise<void> {
  const { host, options, environments, pools, claimedPods, placements } = parts;
  const { uid } = fn.metadata;
  // The services are listed before the reads, since a pod that is loaded meanwhile may hold newer data.
  const states = host.services
    .ofFunction(uid)
    .filter((it) => it.service.strategy === host.strategy);
  const drain = ({ service }: ServiceState): void =>
    host.services.drain(uid, service.id, "superseded");
  const { keepsKeyedServices } = options.limits(fn);
  const isKept = (state: ServiceState): boolean => Boolean(keepsKeyedServices) && holdsState(state);
  const isFromNamedEnvironment = ({ service }: ServiceState): boolean => {
    const pod = claimedPods.get(service.object.uid)?.pod;
    return (
      pod !== undefined &&
      ownerOf(host.naming, "environment", pod)?.name === fn.spec.environment?.name
    );
  };
  const environment = await environments.of(fn, signal).catch((error: unknown) => {
    const isGone = isExecutorError(error, "unknown_environment");
    if (isGone || isExecutorError(error, "invalid_spec")) {
      // A kept pod outlasts an edit that names a wrong Environment, but not the deletion of its own.
      states.filter((it) => !isKept(it) || (isGone && isFromNamedEnvironment(it))).forEach(drain);
    }
    throw error;
  });
  const pool = pools.for(environment);
  const config = await configOf(host, fn, environment, signal);
  const size = options.functionResources ? (sizeOf(fn)?.key ?? "") : undefined;
  const wanted = { ...pool.wanted, config, size };
  assumeFissionPodsCurrent(parts, fn, wanted);

  const onOldEnvironment: ServiceState[] = [];
  for (const state of states) {
    const claimed = claimedPods.get(state.service.object.uid);
    if (!claimed?.isInService || state.draining || isKept(state)) continue;
    const revision = placements[claimed.use.kind].revisionIn(claimed, uid);
    const cause = whyOutdated(claimed.facts, wanted, revision);
    if (cause === "revision") drain(state);
    if (cause === "environment") onOldEnvironment.push(state);
  }
  if (onOldEnvironment.length === 0) return;
  // If the cache lags, current pods differ from its Environment too. So a live read must confirm it.
  const live = await host.catalog.readEnvironment(environment.metadata, signal);
  const isConfirmed =
    live?.metadata.uid === environment.metadata.uid &&
    environmentInputs(untracked(live)) === wanted.inputs;
  if (isConfirmed) onOldEnvironment.forEach(drain);
}
