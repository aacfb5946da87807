import { kinds } from "@fnexec/core";
import type { Endpoint, ExecutorType, FunctionResource, Limits } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";
import { holdsState } from "@fnexec/core/internal";
import { BackgroundWrites } from "./background-writes.js";
import type { ClaimedPod } from "./claimed/claimed-pod.js";
import { ClaimedPods } from "./claimed/claimed-pods.js";
import { isBehindFissionRouter } from "./fission-takeover.js";
import { ignoredFields } from "./ignored-fields.js";
import { checkWarmPoolOptions } from "./options.js";
import type { WarmPoolOptions } from "./options.js";
import { configOf, drainOutdatedPods } from "./outdated/outdated-pods.js";
import { DedicatedPods } from "./placement/dedicated-pods.js";
import { SharedPods } from "./placement/shared-pods.js";
import { isShared } from "./pods/marks.js";
import { PodWatcher } from "./pods/pod-watcher.js";
import { ChosenEnvironments } from "./pool/chosen-environments.js";
import { Pools } from "./pool/pools.js";
import { CpuAdmission } from "./routing/cpu-admission.js";
import { FunctionServices } from "./routing/function-services.js";
import { PodServices } from "./routing/pod-services.js";
import { ProvisionedLabels } from "./routing/provisioned-labels.js";
import { WebsocketEvents } from "./routing/websocket-events.js";
import { PodResizer } from "./size/pod-resizer.js";
import { checkSize, sizeOf } from "./size/size.js";
import { ImagePools } from "./start/image-pools.js";
import { IpGuard } from "./start/ip-guard.js";
import { PodLoader } from "./start/pod-loader.js";
import { warnOnce } from "./warn-once.js";

/**
 * Poolmgr's pool as a strategy with your own limits and `Specializer`: a pool per Environment, a
 * pod per start, adoption and clean-up. Return it from `create`, or spread it and replace methods.
 */
export function warmPool(host: StrategyHost, given: WarmPoolOptions): Required<ExecutorType> {
  checkWarmPoolOptions(given);
  const { servicePerPod = given.istio, keepFailedPodsMs = 0 } = given;
  const endpointSlices = Boolean(given.endpointSlices && !servicePerPod);
  const limits = (fn: FunctionResource): Limits => {
    const asked = given.limits(fn);
    if (given.functionResources) checkSize(fn);
    return given.keepKeyedPods ? { ...asked, keepsKeyedServices: true } : asked;
  };
  const options = { ...given, servicePerPod, endpointSlices, limits };
  const environments = new ChosenEnvironments(host, options);
  const specializer =
    typeof given.specializer === "function" ? given.specializer(host) : given.specializer;
  const pods = host.owned(kinds.Pod);
  const services = host.owned(kinds.Service);
  const deployments = host.owned(kinds.Deployment);
  const writes = new BackgroundWrites(host);
  const serviceEndpointOf = (it: ClaimedPod): Endpoint | undefined => podServices?.endpointOf(it);
  const claimedPods = new ClaimedPods({ host, writes, serviceEndpointOf });
  const basics = { host, writes, claimedPods, pods };

  const onVerified = (): void => pools.refreshThoseWithWaiters();
  const podServices = servicePerPod ? new PodServices({ ...basics, services }) : undefined;
  const ipGuard = servicePerPod ? undefined : new IpGuard({ ...basics, onVerified });
  const mayHandOut = (pod: Pod): boolean => ipGuard?.mayHandOut(pod) ?? true;
  const pools: Pools = new Pools({ ...basics, options, specializer, mayHandOut });
  const imagePools = new ImagePools({ ...basics, options, pools });

  const resizer = new PodResizer(basics);
  const loader = new PodLoader({
    host,
    specializer,
    keepFailedPodsMs,
    resizer,
    podServices,
    ipGuard,
  });
  const isPublished = (fn: FunctionResource): boolean => endpointSlices && !given.isSingleUse?.(fn);
  const functionServices = new FunctionServices({ ...basics, services, isPublished });
  const placements = {
    dedicated: new DedicatedPods({ ...basics, options, loader, functionServices, podServices }),
    shared: new SharedPods({ ...basics, options, loader }),
  };
  const watcher = new PodWatcher({ ...basics, pools, placements });
  claimedPods.events.on("left", ({ pod }) => {
    pools.of(pod)?.observe(pod);
    pools.of(pod)?.refresh();
  });
  claimedPods.events.on("released", ({ pod }, isReusable) => isReusable && watcher.revisit([pod]));

  const provisioned = isBehindFissionRouter(host.naming)
    ? new ProvisionedLabels(basics)
    : undefined;
  const websockets = given.websocketEvents === false ? undefined : new WebsocketEvents(basics);
  const cpu = new CpuAdmission(host, claimedPods);
  const warn = warnOnce(host);
  const outdatedParts = { ...basics, options, environments, deployments, pools, placements };

  function deletePool(environmentUid: string, signal: AbortSignal): Promise<void> {
    for (const claimed of claimedPods.of(environmentUid)) {
      // The function's own reconcile decides whether the pod of an affinity key stays.
      const keyed = claimed.services.find(holdsState);
      if (keyed) host.requeueFunction(keyed.function);
      else claimed.drain("superseded");
    }
    return pools.delete(environmentUid, signal);
  }

  return {
    owns: [kinds.Deployment, kinds.Pod, kinds.Service],
    limits,

    async getFuncSvc(request) {
      const { fn, signal } = request;
      const environment = await environments.of(fn, signal);
      const config = await configOf(host, fn, environment, signal);
      const size = given.functionResources ? sizeOf(fn) : undefined;
      if (size) checkSize(fn, pools.for(environment).blueprint.template);
      return imagePools.start(request, environment, (pool, asked) =>
        placements[pool.wanted.kind].start({ request: asked, pool, config, size }),
      );
    },

    isValid({ object }) {
      const claimed = claimedPods.get(object.uid);
      const isUp = claimed?.state === "serving" || claimed?.state === "draining";
      return isUp && !cpu.isBusy(claimed);
    },

    withhold({ object }) {
      const claimed = claimedPods.get(object.uid);
      if (claimed?.use.kind === "dedicated") placements.dedicated.withhold(claimed);
    },

    keepWarm({ object }, isKept) {
      const claimed = claimedPods.get(object.uid);
      if (claimed?.isInService) provisioned?.set(claimed, isKept);
    },

    async retire({ object }, reason) {
      const claimed = claimedPods.get(object.uid);
      if (claimed) placements[claimed.use.kind].retire(claimed, reason);
      // Waiting lets the executor limit how many deletions run at once.
      if (claimed?.left.aborted) await writes.attempted(object.uid);
    },

    start() {
      pools.start();
      void imagePools.reap();
      watcher.start();
      functionServices.start();
      podServices?.start();
      websockets?.start();
      if (given.cpuAdmission !== false) void cpu.run();
    },

    adoptExistingResources() {
      watcher.adoptAll();
      websockets?.replay();
    },

    async stop() {
      claimedPods.stop();
      await Promise.all([pools.stop(), watcher.stop(), writes.stop()]);
    },

    async reconcileFunction(fn, signal) {
      for (const message of ignoredFields(fn, host.strategy, given)) warn(fn, message);
      // The watch may have shown the function's pods before the catalog showed the function.
      watcher.revisit(pods.byIndex("function", fn.metadata.uid), fn);
      const limits = options.limits(fn);
      for (const { service } of host.services.ofFunction(fn.metadata.uid)) {
        const claimed = claimedPods.get(service.object.uid);
        if (claimed) placements[claimed.use.kind].applyPolicy(claimed, fn, limits);
      }
      try {
        await drainOutdatedPods(outdatedParts, fn, signal);
      } finally {
        // The Service must follow the function even if its Environment cannot be read.
        await functionServices.reconcile(fn, signal);
      }
    },

    async deleteFunction(fn, signal) {
      for (const placement of Object.values(placements)) placement.deleteFunction(fn);
      await functionServices.delete(fn.uid, signal);
    },

    forgetFunction({ uid }) {
      for (const claimed of claimedPods.of(uid)) claimed.handOver();
    },

    async reconcileEnvironment(environment, signal) {
      const { uid } = environment.metadata;
      if (!environments.has(environment)) return deletePool(uid, signal);
      // If this executor had stopped serving the Environment, it adopts the shared pod again.
      watcher.revisit(pods.byIndex("environment", uid).filter(isShared));
      if (!pools.for(environment).blueprint.isShared) placements.shared.drainCurrent(uid);
      await pools.reconcile(environment, signal);
    },

    deleteEnvironment: ({ uid }, signal) => deletePool(uid, signal),

    forgetEnvironment({ uid }) {
      pools.forget(uid);
      for (const claimed of claimedPods.of(uid)) {
        if (claimed.use.kind === "shared" && claimed.isInService) claimed.release();
      }
    },

    isRunning: ({ uid }) => [...claimedPods.of(uid)].some((claimed) => claimed.isInService),
    isDraining: ({ metadata }) => claimedPods.get(metadata.uid)?.state === "retiring",
    describePools: () => pools.describe(),
  };
}
