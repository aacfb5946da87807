import { describeObject, executorTypeOf, ignoring, onAbort, ownerOf, sleep } from "@fnexec/core";
import type {
  Change,
  Clock,
  KubeClient,
  KubeObject,
  Naming,
  ObjectIdentity,
  ResourceKind,
  WatchCache,
} from "@fnexec/core";
import type { OrphanCandidate } from "@fnexec/reaper";
import { Throttler } from "@fnexec/throttler";
import { departureOf } from "../catalog/ownership.js";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import { ownedCache } from "../cluster/owned-caches.js";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import type { Watches } from "../cluster/watches.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import type { Services } from "../services/services.js";
import type { Strategies } from "../strategies/strategies.js";
import type { ReconcileQueue } from "./reconcile-queue.js";

const CLEAN_SLATE_WAIT_MS = 30_000;

interface OrphanParts {
  instances: ReturnType<Strategies["create"]>;
  strategies: Pick<Strategies, "get">;
  targets: Pick<TargetRegistry, "byUid" | "read">;
  catalog: Pick<ScopedCatalog, "getEnvironment" | "locateEnvironment">;
  services: { cache: Pick<Services["cache"], "ofObject" | "ofFunction"> };
  functions: { queue: Pick<ReconcileQueue, "verify"> };
  environments: { queue: Pick<ReconcileQueue, "verify"> };
  namespaces: Pick<ServedNamespaces, "has">;
  watches: Watches;
  naming: Naming;
  kube: Pick<KubeClient, "delete">;
  clock: Clock;
  signal: AbortSignal;
}

/** One kind of object that one strategy makes. */
interface OwnedKind {
  strategy: string;
  kind: ResourceKind;
  cache: WatchCache<KubeObject>;
}

/** An object of ours, with the Function or else the Environment that it was made for. */
interface OwnedObject extends OwnedKind {
  object: KubeObject;
  owner: ObjectIdentity;
  ownerKind: "Function" | "Environment";
}

/** Finds the objects of ours that nothing wants any more. */
export class Orphans {
  readonly #parts: OrphanParts;
  readonly #kinds: OwnedKind[];

  constructor(parts: OrphanParts) {
    const { instances, watches, naming } = parts;
    this.#parts = parts;
    this.#kinds = instances.flatMap(([strategy, { owns = [] }]) =>
      owns.map((kind) => ({ strategy, kind, cache: ownedCache(watches, naming, kind) })),
    );
  }

  /**
   * Kubernetes deletes what a deleted resource owns, perhaps before the catalog's cache shows why.
   * Each such owner is read live first, or we would make its objects again and lose them in a loop.
   */
  watchForCollection(): void {
    const { targets, functions, environments, naming, signal } = this.#parts;
    const verifyOwner = ({ previous, current }: Change<KubeObject>): void => {
      if (current || !previous) return;
      const uid = previous.metadata.ownerReferences?.[0]?.uid ?? "";
      const revision = targets.byUid(uid);
      const environment = ownerOf(naming, "environment", previous);
      // A version's objects are owned by its function, but are made again for the version.
      const target = revision && targets.byUid(ownerOf(naming, "function", previous)?.uid ?? uid);
      if (revision) functions.queue.verify((target ?? revision).function);
      else if (environment?.uid === uid) environments.queue.verify(environment);
    };
    const caches = new Set(this.#kinds.map((it) => it.cache));
    for (const cache of caches) onAbort(signal, cache.subscribe(verifyOwner));
  }

  *candidates(): Iterable<OrphanCandidate> {
    for (const owned of this.#objects()) {
      if (this.#looksWanted(owned) || this.#isInUse(owned)) continue;
      const confirm = async (signal: AbortSignal): Promise<string | undefined> => {
        const reason = await this.#whyUnwanted(owned, signal);
        return this.#isInUse(owned) ? undefined : reason;
      };
      yield { kind: owned.kind, object: owned.object, confirm };
    }
  }

  /** Deletes what earlier instances made, and waits a while for the caches to show that. */
  async removeEarlierInstances(): Promise<void> {
    const { kube, naming, clock, signal } = this.#parts;
    const earlier = [...this.#objects()].filter(
      ({ object }) => object.metadata.annotations?.[naming.keys.instance],
    );
    const throttler = new Throttler({ concurrency: 8 });
    const remove = ({ kind, object: { metadata } }: OwnedObject): Promise<void> =>
      ignoring(kube.delete(kind, metadata, { uid: metadata.uid, signal }), "not_found", "conflict");
    await Promise.all(earlier.map((it) => throttler.run(() => remove(it), { signal })));

    const lingers = ({ cache, object }: OwnedObject): boolean => {
      const { uid, deletionTimestamp } = cache.get(object.metadata)?.metadata ?? {};
      return uid === object.metadata.uid && !deletionTimestamp;
    };
    const deadline = clock.now() + CLEAN_SLATE_WAIT_MS;
    while (earlier.some(lingers) && clock.now() < deadline) await sleep(clock, 20, signal);
  }

  *#objects(): Iterable<OwnedObject> {
    const { naming, namespaces } = this.#parts;
    for (const ownedKind of this.#kinds) {
      for (const object of ownedKind.cache.list()) {
        if (object.metadata.labels?.[naming.keys.type] !== ownedKind.strategy) continue;
        const fn = ownerOf(naming, "function", object);
        const owner = fn ?? ownerOf(naming, "environment", object);
        const ownerKind = fn ? "Function" : "Environment";
        if (owner && namespaces.has(owner.namespace)) {
          yield { ...ownedKind, object, owner, ownerKind };
        }
      }
    }
  }

  #isInUse({ strategy, object, owner }: OwnedObject): boolean {
    const { services, strategies } = this.#parts;
    return (
      services.cache.ofObject(object.metadata.uid).length > 0 ||
      services.cache.ofFunction(owner.uid).some(({ service }) => service.strategy === strategy) ||
      (strategies.get(strategy).isDraining?.(object) ?? false)
    );
  }

  /** Judges by the caches alone. A refused spec keeps its objects, whichever strategy made them. */
  #looksWanted({ strategy, owner, ownerKind }: OwnedObject): boolean {
    const { targets, catalog } = this.#parts;
    if (ownerKind === "Environment") {
      return catalog.getEnvironment(owner)?.metadata.uid === owner.uid;
    }
    const revision = targets.byUid(owner.uid);
    return revision?.refusal !== undefined || revision?.strategy?.members.has(strategy) === true;
  }

  async #whyUnwanted(owned: OwnedObject, signal: AbortSignal): Promise<string | undefined> {
    const { targets, catalog } = this.#parts;
    const { owner, ownerKind } = owned;
    // A function is read through the registry, so that one which the cache lacks is served from now on.
    const live = await (ownerKind === "Function"
      ? targets.read(owner, signal)
      : catalog.locateEnvironment(owner, signal));
    const name = describeObject(ownerKind, owner);
    if (departureOf(owner.uid, live) === "gone") return `${name} is gone`;
    const fn =
      ownerKind === "Function" && !this.#looksWanted(owned) && targets.byUid(owner.uid)?.fn;
    return fn ? `${name} is now served by ${executorTypeOf(fn)}` : undefined;
  }
}
