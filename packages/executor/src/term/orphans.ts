import { describeObject, executorTypeOf, ignoring, onAbort, ownerOf, sleep } from "@fnexec/core";
import type {
  Change,
  ExecutorType,
  KubeObject,
  ObjectIdentity,
  ResourceKind,
  WatchCache,
} from "@fnexec/core";
import type { OrphanCandidate } from "@fnexec/reaper";
import { Throttler } from "@fnexec/throttler";
import { ownedObjects } from "../cluster/owned-objects.js";
import type { Term } from "./term.js";

const CLEAN_SLATE_WAIT_MS = 30_000;

interface Holding {
  strategy: string;
  type: ExecutorType;
  kind: ResourceKind;
  cache: WatchCache<KubeObject>;
}

/** Finds the objects of ours that nothing wants any more. */
export class Orphans {
  readonly #term: Term;
  readonly #holdings: Holding[];

  constructor(term: Term) {
    const { watches, naming } = term.context;
    this.#term = term;
    this.#holdings = term.strategies.all().flatMap(([strategy, type]) =>
      (type.owns ?? []).map((kind) => ({
        strategy,
        type,
        kind,
        cache: ownedObjects(watches, naming, kind),
      })),
    );
  }

  /**
   * Kubernetes deletes what a deleted resource owns, perhaps before the catalog's cache shows why.
   * Each such owner is read live first, or its objects would be made and collected without pause.
   */
  watchForCollection(): void {
    const { context, signal, directory, functions, environments } = this.#term;
    const suspectOwner = ({ previous, current }: Change<KubeObject>): void => {
      if (current || !previous) return;
      const uid = previous.metadata.ownerReferences?.[0]?.uid ?? "";
      const binding = directory.byUid(uid);
      const environment = ownerOf(context.naming, "environment", previous);
      if (binding) functions.suspect(binding.function);
      else if (environment?.uid === uid) environments.suspect(environment);
    };
    for (const cache of new Set(this.#holdings.map((it) => it.cache))) {
      onAbort(signal, cache.subscribe(suspectOwner));
    }
  }

  *candidates(): Iterable<OrphanCandidate> {
    const { naming, namespaces, catalog } = this.#term.context;
    for (const { holding, object } of this.#objects()) {
      const fn = ownerOf(naming, "function", object);
      const owner = fn ?? ownerOf(naming, "environment", object);
      if (!owner || !namespaces.has(owner.namespace) || this.#isInUse(holding, object, fn)) {
        continue;
      }
      if (
        fn
          ? this.#looksWanted(holding, fn)
          : catalog.getEnvironment(owner)?.metadata.uid === owner.uid
      ) {
        continue;
      }
      const confirm = async (signal: AbortSignal): Promise<string | undefined> => {
        const reason = await (fn
          ? this.#whyFunctionLeft(holding, fn, signal)
          : this.#whyEnvironmentLeft(owner, signal));
        return this.#isInUse(holding, object, fn) ? undefined : reason;
      };
      yield { kind: holding.kind, object, confirm };
    }
  }

  /** Deletes what earlier instances made, and waits a while for the caches to show that. */
  async removeEarlierInstances(): Promise<void> {
    const { context, kube, signal } = this.#term;
    const { naming, namespaces, clock } = context;
    const earlier = [...this.#objects()].filter(({ object }) => {
      const owner = ownerOf(naming, "function", object) ?? ownerOf(naming, "environment", object);
      return (
        owner &&
        namespaces.has(owner.namespace) &&
        object.metadata.annotations?.[naming.keys.instance]
      );
    });
    const throttler = new Throttler({ concurrency: 8 });
    const remove = ({
      holding: { kind },
      object: { metadata },
    }: (typeof earlier)[number]): Promise<void> =>
      ignoring(kube.delete(kind, metadata, { uid: metadata.uid, signal }), "not_found", "conflict");
    await Promise.all(earlier.map((it) => throttler.run(() => remove(it), { signal })));

    const lingers = ({ holding, object }: (typeof earlier)[number]): boolean => {
      const { uid, deletionTimestamp } = holding.cache.get(object.metadata)?.metadata ?? {};
      return uid === object.metadata.uid && !deletionTimestamp;
    };
    const deadline = clock.now() + CLEAN_SLATE_WAIT_MS;
    while (earlier.some(lingers) && clock.now() < deadline) await sleep(clock, 20, signal);
  }

  *#objects(): Iterable<{ holding: Holding; object: KubeObject }> {
    const typeLabel = this.#term.context.naming.keys.type;
    for (const holding of this.#holdings) {
      for (const object of holding.cache.list()) {
        if (object.metadata.labels?.[typeLabel] === holding.strategy) yield { holding, object };
      }
    }
  }

  #isInUse(
    { strategy, type }: Holding,
    object: KubeObject,
    fn: ObjectIdentity | undefined,
  ): boolean {
    const { cache } = this.#term.services;
    return (
      cache.ofObject(object.metadata.uid).length > 0 ||
      (fn !== undefined &&
        cache.ofFunction(fn.uid).some(({ service }) => service.strategy === strategy)) ||
      (type.isDraining?.(object) ?? false)
    );
  }

  #looksWanted({ strategy }: Holding, fn: ObjectIdentity): boolean {
    const binding = this.#term.directory.byUid(fn.uid);
    return (
      binding !== undefined &&
      (binding.refusal !== undefined || binding.route!.members.has(strategy))
    );
  }

  async #whyFunctionLeft(
    holding: Holding,
    fn: ObjectIdentity,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { directory, strategies } = this.#term;
    // Through the directory, so that a function which the cache lacks is served from now on.
    const live = await directory.read(fn, signal);
    const name = describeObject("Function", fn);
    if (live?.metadata.uid !== fn.uid || live.metadata.deletionTimestamp) return `${name} is gone`;
    const route = strategies.routeFor(executorTypeOf(live));
    const hasMoved =
      route && !route.members.has(holding.strategy) && !this.#looksWanted(holding, fn);
    return hasMoved ? `${name} is now served by ${executorTypeOf(live)}` : undefined;
  }

  async #whyEnvironmentLeft(
    environment: ObjectIdentity,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const live = await this.#term.context.catalog.readEnvironment(environment, signal);
    return live?.metadata.uid === environment.uid
      ? undefined
      : `${describeObject("Environment", environment)} is gone`;
  }
}
