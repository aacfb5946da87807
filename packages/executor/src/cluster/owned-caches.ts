import { kinds, onAbort } from "@fnexec/core";
import type {
  Indexer,
  KubeObject,
  Naming,
  OwnerRole,
  Pod,
  ResourceKind,
  WatchCache,
} from "@fnexec/core";
import { ownerUidOf } from "@fnexec/core/internal";
import type { Watches } from "./watches.js";

const indexesByNaming = new WeakMap<Naming, Record<string, Indexer<KubeObject>>>();

/** All of an executor's objects of one kind, whichever strategy made them. */
export function ownedCache<T extends KubeObject>(
  watches: Watches,
  naming: Naming,
  kind: ResourceKind<T>,
): WatchCache<T> {
  const byOwner =
    (role: OwnerRole): Indexer<KubeObject> =>
    (object) => {
      const uid = ownerUidOf(naming, role, object);
      return uid ? [uid] : [];
    };
  const indexes = indexesByNaming.get(naming) ?? {
    function: byOwner("function"),
    environment: byOwner("environment"),
  };
  indexesByNaming.set(naming, indexes);
  const isPod = kind.apiVersion === kinds.Pod.apiVersion && kind.kind === kinds.Pod.kind;
  const transform = isPod ? (slimPod as unknown as (object: T) => T) : undefined;
  return watches.get(kind, { labelSelector: naming.selector, indexes, transform });
}

/** A view of the objects that pass `accepts`, whose subscriptions end with `signal`. */
export function viewOf<T extends KubeObject>(
  cache: WatchCache<T>,
  signal: AbortSignal,
  accepts: (object: T) => boolean = () => true,
): WatchCache<T> {
  const only = (object: T | undefined): T | undefined =>
    object && accepts(object) ? object : undefined;
  return {
    get synced() {
      return cache.synced;
    },
    whenSynced: (until) => cache.whenSynced(until),
    get: (name) => only(cache.get(name)),
    list: () => cache.list().filter(accepts),
    byIndex: (index, value) => cache.byIndex(index, value).filter(accepts),
    subscribe(listener) {
      const unsubscribe = cache.subscribe((change) => {
        const [previous, current] = [only(change.previous), only(change.current)];
        if (previous || current) listener({ previous, current });
      });
      const stopListening = onAbort(signal, unsubscribe);
      return () => {
        stopListening();
        unsubscribe();
      };
    },
  };
}

/** Pods are the most numerous objects, and most of each repeats its template. */
function slimPod({ apiVersion, kind, metadata, spec, status }: Pod): Pod {
  return {
    apiVersion,
    kind,
    metadata,
    spec: {
      nodeName: spec.nodeName,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      containers: spec.containers.map(({ name, image, ports, resources }) => ({
        name,
        image,
        ports,
        resources,
      })),
    },
    status: status && {
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      podIP: status.podIP,
      conditions: status.conditions?.filter(
        (it) => it.type === "Ready" || it.type.startsWith("PodResize") || it.status !== "True",
      ),
      initContainerStatuses: status.initContainerStatuses,
      containerStatuses: status.containerStatuses?.map(
        ({ name, ready, restartCount, state, lastState, resources }) => ({
          name,
          ready,
          restartCount,
          state,
          lastState,
          resources,
        }),
      ),
    },
  };
}
