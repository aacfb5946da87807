import type { ServiceRegistry, ServiceState, StrategyHost } from "@fnexec/core";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import { ownedCache, viewOf } from "../cluster/owned-caches.js";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import type { Watches } from "../cluster/watches.js";
import type { Emitter } from "../events/event-bus.js";
import type { ConfigDigests } from "../functions/config-digests.js";
import type { StatusReporter } from "../status/status-reporter.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import type { EnvironmentReconciler } from "../reconcile/environment-reconciler.js";
import type { ReconcileQueue } from "../reconcile/reconcile-queue.js";
import type { Services } from "../services/services.js";
import type { WarmFloors } from "../services/warm-floors.js";
import type { Strategies } from "./strategies.js";
import { checkedService } from "./strategy-contract.js";

type PassedOn = "instanceId" | "signal" | "kube" | "naming" | "network" | "clock" | "logger";

interface HostParts extends Pick<StrategyHost, PassedOn> {
  events: Emitter;
  settings: { ownerReferences: boolean };
  catalog: ScopedCatalog;
  namespaces: Pick<ServedNamespaces, "workloadNamespace" | "isTenant">;
  watches: Watches;
  strategies: Pick<Strategies, "get">;
  targets: Pick<TargetRegistry, "byUid" | "observe">;
  config: Pick<ConfigDigests, "digestOf">;
  status: Pick<StatusReporter, "report" | "failureOf">;
  services: Pick<Services, "cache" | "add">;
  floors: Pick<WarmFloors, "review">;
  functions: { queue: Pick<ReconcileQueue, "add"> };
  environments: Pick<EnvironmentReconciler, "queue" | "environmentOf">;
}

/** What one strategy sees of the term. `members` are the strategy and those that it uses. */
export function createHost(
  parts: HostParts,
  strategy: string,
  members: ReadonlySet<string>,
): StrategyHost {
  const { instanceId, signal, kube, naming, network, clock, logger, catalog } = parts;
  const { namespaces, watches, targets, status } = parts;
  const functionOf: StrategyHost["functionOf"] = (uid) => {
    const revision = targets.byUid(uid);
    // With a spec that was never valid here, any strategy may have objects of it left to reap.
    return (revision?.strategy?.members.has(strategy) ?? true) ? revision?.fn : undefined;
  };
  return {
    strategy,
    instanceId,
    naming,
    kube,
    catalog,
    network,
    clock,
    logger,
    signal,
    labels: { ...naming.labels, [naming.keys.type]: strategy },
    services: createServiceRegistry(parts, strategy, members),
    emit: (name, event) => parts.events.emit(name, event),

    workloadNamespace: (namespace) => namespaces.workloadNamespace(namespace),
    isTenant: (namespace) => namespaces.isTenant(namespace),
    ownerReferences(owner) {
      const { namespace } = owner.metadata;
      const isBeside = namespaces.workloadNamespace(namespace) === namespace;
      const reference =
        parts.settings.ownerReferences && isBeside && catalog.ownerReferenceOf(owner);
      return reference ? [reference] : undefined;
    },
    owned: (kind) =>
      viewOf(
        ownedCache(watches, naming, kind),
        signal,
        ({ metadata }) => metadata.labels?.[naming.keys.type] === strategy,
      ),
    watch: (kind, options) => viewOf(watches.get(kind, options), signal),

    functionOf,
    groupOf: (uid) => targets.byUid(uid)?.group,
    serves: ({ metadata }) => functionOf(metadata.uid) !== undefined,
    use(name) {
      if (members.has(name)) return parts.strategies.get(name);
      throw new Error(`the strategy ${strategy} does not list "${name}" in its uses`);
    },
    environmentOf: (fn, until) => parts.environments.environmentOf(fn, until),
    configDigest: (fn, until) => parts.config.digestOf(fn, until),

    requeueFunction: (name) => parts.functions.queue.add(name),
    requeueEnvironment: (name) => parts.environments.queue.add(name),
    reportStatus({ metadata: { uid, generation = 0 } }, failure) {
      const revision = targets.byUid(uid);
      if (revision?.generation !== generation || revision.refusal) return;
      const hasRecovered = !failure && status.failureOf(uid) !== undefined;
      status.report(revision, failure);
      if (hasRecovered) parts.services.cache.endBackoff(uid);
    },
  };
}

function createServiceRegistry(
  { targets, services, floors }: HostParts,
  strategy: string,
  members: ReadonlySet<string>,
): ServiceRegistry {
  const { cache } = services;
  const isOurs = (state?: ServiceState): boolean => members.has(state?.service.strategy ?? "");
  const get = (uid: string, id: string): ServiceState | undefined => {
    const state = cache.get(uid, id);
    return isOurs(state) ? state : undefined;
  };
  return {
    add(fn, service, affinityKey) {
      const { uid, generation = 0 } = fn.metadata;
      if (generation > (targets.byUid(uid)?.generation ?? Infinity)) targets.observe(fn);
      services.add(uid, checkedService(strategy, members, service), generation, affinityKey);
    },
    get,
    ofFunction: (uid) => cache.ofFunction(uid).filter(isOurs),
    ofObject: (uid) => cache.ofObject(uid).filter(isOurs),
    waiting: (uid) => cache.waiting(uid),
    floor: (uid) => cache.floor(uid),
    withdraw: (uid, id) => get(uid, id) && cache.withdraw(uid, id),
    drain: (uid, id, reason) => get(uid, id) && cache.drain(uid, id, reason),
    pin: (uid, id, pinned, reason) => get(uid, id) && cache.pin(uid, id, pinned, reason),
    recheck(uid) {
      cache.recheck(uid);
      floors.review(uid);
    },
  };
}
