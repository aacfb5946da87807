import { isExecutorError } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  ServiceState,
  StrategyHost,
} from "@fnexec/core";
import { environmentInputs } from "@fnexec/workloads";
import type { Pools } from "../pool/pools.js";
import type { Scope } from "../scope.js";
import type { PodLoader } from "./pod-loader.js";
import type { SharedPods } from "./shared-pods.js";

/** What a load depends on beside the Function and the pod. */
export async function loadConfig(
  host: StrategyHost,
  fn: FunctionResource,
  environment: EnvironmentResource,
  signal: AbortSignal,
): Promise<string> {
  return (await host.configDigest(fn, signal)) + (environment.spec.keeparchive ? "+archive" : "");
}

/** Drains the pods that a change of Environment, Secret or ConfigMap has outdated. */
export class OutdatedPods {
  readonly #scope: Scope;
  readonly #pools: Pools;
  readonly #loader: PodLoader;
  readonly #shared: SharedPods;

  constructor(scope: Scope, pools: Pools, loader: PodLoader, shared: SharedPods) {
    this.#scope = scope;
    this.#pools = pools;
    this.#loader = loader;
    this.#shared = shared;
  }

  async drainFor(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { host, holdings } = this.#scope;
    // Taken first: a pod that is loaded while we read may be newer than what we read.
    const states = host.services
      .ofFunction(fn.metadata.uid)
      .filter(({ service }) => service.strategy === host.strategy);
    const drain = ({ function: { uid }, service }: ServiceState): void =>
      host.services.drain(uid, service.id, "superseded");
    const environment = await host.environmentOf(fn, signal).catch((error: unknown) => {
      if (isExecutorError(error, "unknown_environment")) states.forEach(drain);
      throw error;
    });
    const pool = this.#pools.for(environment);
    const config = await loadConfig(host, fn, environment, signal);

    const { inputs, isShared } = pool.blueprint;
    if (isShared) this.#shared.presumeLoaded(fn, pool, config);
    const onOldEnvironment: ServiceState[] = [];
    for (const state of states) {
      const holding = holdings.get(state.service.object.uid);
      if (holding?.state !== "serving" || state.draining) continue;
      if (holding.inputs === "" && holding.functionUid) {
        // Fission loaded it, and is trusted to have kept it current.
        Object.assign(holding, { inputs, config });
        this.#loader.record(fn, holding);
      }
      const isSameKind =
        holding.environmentUid === environment.metadata.uid && isShared === !holding.functionUid;
      if ((this.#shared.configOf(holding, fn.metadata.uid) ?? holding.config) !== config) {
        drain(state);
      } else if (!isSameKind || (pool.isRolledOut && holding.inputs !== inputs)) {
        onOldEnvironment.push(state);
      }
    }
    if (onOldEnvironment.length === 0) return;
    // A cache that lags shows an old Environment, from which good pods differ too.
    const live = await host.catalog.readEnvironment(environment.metadata, signal);
    const isCurrent =
      live?.metadata.uid === environment.metadata.uid && environmentInputs(live) === inputs;
    if (isCurrent) onOldEnvironment.forEach(drain);
  }
}
