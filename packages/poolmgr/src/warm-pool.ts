import { kinds } from "@fnexec/core";
import type { ExecutorType, StrategyHost } from "@fnexec/core";
import { Chores } from "./chores.js";
import { Disposal } from "./claimed/disposal.js";
import { Holdings } from "./claimed/holdings.js";
import { loadConfig, OutdatedPods } from "./claimed/outdated-pods.js";
import { PodLoader } from "./claimed/pod-loader.js";
import { PodTracker } from "./claimed/pod-tracker.js";
import { SharedPods } from "./claimed/shared-pods.js";
import { Strays } from "./claimed/strays.js";
import { sampleCpu } from "./cpu-admission.js";
import { FunctionServices } from "./function-services.js";
import { checkWarmPoolOptions } from "./options.js";
import type { WarmPoolOptions } from "./options.js";
import { Pools } from "./pool/pools.js";
import type { Scope } from "./scope.js";
import { watchWebsocketEvents } from "./websocket-events.js";

/**
 * Poolmgr's pool as a strategy with your own limits and `Specializer`: a pool per Environment, a
 * pod per start, adoption and clean-up. Return it from `create`, or spread it and replace methods.
 */
export function warmPool(host: StrategyHost, given: WarmPoolOptions): Required<ExecutorType> {
  const scope = createScope(host, given);
  const { options, specializer, holdings, chores, strays, pods } = scope;
  const pools = new Pools(scope);
  const disposal = new Disposal(scope, pools);
  const loader = new PodLoader(scope, disposal, (holding, lostVersion) =>
    tracker.reconsider(holding, lostVersion),
  );
  const shared = new SharedPods(scope, loader, disposal);
  const tracker: PodTracker = new PodTracker(scope, pools, disposal, shared);
  const outdated = new OutdatedPods(scope, pools, loader, shared);
  const functionServices = new FunctionServices(scope);
  const websockets = options.websocketEvents === false ? undefined : watchWebsocketEvents(scope);

  return {
    owns: [kinds.Deployment, kinds.Pod, kinds.Service],
    limits: (fn) => options.limits(fn),

    async getFuncSvc(request) {
      const { fn, signal } = request;
      const environment = await host.environmentOf(fn, signal);
      const config = await loadConfig(host, fn, environment, signal);
      await specializer.check?.(fn, signal);
      const pool = await pools.ensure(environment, signal);
      return (pool.blueprint.isShared ? shared : loader).start(request, pool, config);
    },

    isValid({ object }) {
      const holding = holdings.get(object.uid);
      return holding?.state === "serving" && holding.isReady && !holding.isCpuBusy;
    },

    withhold({ object }) {
      const holding = holdings.get(object.uid);
      if (holding) disposal.withhold(holding);
    },

    async retire({ object }) {
      const holding = holdings.get(object.uid);
      if (!holding) return;
      if (!holding.functionUid) return shared.discardIfUnused(holding);
      disposal.discard(holding, holding.drainMs);
      await chores.attempted(object.uid);
    },

    start() {
      pools.start();
      tracker.start();
      functionServices.start();
      websockets?.start();
      if (options.cpuAdmission !== false) void sampleCpu(scope);
    },

    adoptExistingResources() {
      tracker.adoptAll();
      websockets?.replay();
    },

    async stop() {
      pools.stop();
      strays.stop();
      for (const holding of holdings.all()) holding.timer?.cancel();
      await chores.stop();
    },

    async reconcileFunction(fn, signal) {
      tracker.adoptFor(fn);
      const draining = outdated.drainFor(fn, signal);
      await Promise.allSettled([draining]);
      await functionServices.reconcile(fn, signal);
      await draining;
    },

    async deleteFunction({ uid }, signal) {
      // The runtime drains the pods that it knows; these are the ones that were never adopted.
      for (const pod of pods.byIndex("function", uid)) {
        if (holdings.has(pod.metadata.uid) || pod.metadata.deletionTimestamp) continue;
        disposal.discard(holdings.hold(pod, undefined, ""));
      }
      await functionServices.delete(uid, signal);
    },

    async reconcileEnvironment(environment, signal) {
      if (!pools.for(environment).blueprint.isShared) shared.abandon(environment.metadata.uid);
      await pools.reconcile(environment, signal);
    },

    async deleteEnvironment({ uid }, signal) {
      shared.abandon(uid);
      for (const { pod } of [...holdings.ofEnvironment(uid)]) {
        for (const state of host.services.ofObject(pod.metadata.uid)) {
          host.services.drain(state.function.uid, state.service.id, "superseded");
        }
      }
      await pools.delete(uid, signal);
    },

    isDraining: ({ metadata }) => holdings.get(metadata.uid)?.timer !== undefined,
    describePools: () => pools.describe(),
  };
}

function createScope(host: StrategyHost, given: WarmPoolOptions): Scope {
  checkWarmPoolOptions(given);
  const servicePerPod = given.servicePerPod ?? given.istio;
  const chores = new Chores(host);
  return {
    host,
    options: { ...given, servicePerPod, endpointSlices: given.endpointSlices && !servicePerPod },
    specializer:
      typeof given.specializer === "function" ? given.specializer(host) : given.specializer,
    pods: host.owned(kinds.Pod),
    chores,
    holdings: new Holdings(host.naming),
    strays: new Strays(host, chores),
  };
}
