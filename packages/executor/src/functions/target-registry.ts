import { keyOf } from "@fnexec/core";
import type { FunctionResource, NamespacedName } from "@fnexec/core";
import { forEachYielding, MultiMap } from "@fnexec/core/internal";
import { SingleFlight } from "@fnexec/throttler";
import { EventEmitter } from "eventemitter3";
import { departureOf, unknownResource } from "../catalog/ownership.js";
import type { Departure, Ownership } from "../catalog/ownership.js";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import { revise } from "./revision.js";
import type { Revision, RevisionParts } from "./revision.js";

type LiveFunction = Ownership<FunctionResource>;

interface TargetEvents {
  revised: [current: Revision, previous: Revision | undefined];
  removed: [last: Revision, departure: Departure];
}

interface RegistryParts extends RevisionParts {
  catalog: Pick<ScopedCatalog, "getFunction" | "locateFunction">;
  signal: AbortSignal;
}

interface Target {
  revision: Revision;
  /** The catalog's cache no longer shows it, and a live read has yet to say why. */
  isStale: boolean;
  readonly lifetime: AbortController;
}

/**
 * The targets that are being served, each with its newest revision. A target is what gets pods: a
 * live function, or one of its versions. Its key is its `metadata.uid`. The catalog's cache can add
 * and edit targets, but only a live read removes one, so that a lagging cache destroys nothing.
 */
export class TargetRegistry extends EventEmitter<TargetEvents> {
  readonly #parts: RegistryParts;
  /** By `namespace/name`. */
  readonly #byName = new Map<string, Target>();
  readonly #byUid = new Map<string, Target>();
  /** The targets that are versions, by their function's `namespace/name`. */
  readonly #versions = new MultiMap<Target>();
  readonly #reads = new SingleFlight<LiveFunction>();

  constructor(parts: RegistryParts) {
    super();
    this.#parts = parts;
  }

  /** The warm path: the target's revision, unless it is stale. */
  fresh(name: string): Revision | undefined {
    const target = this.#byName.get(name);
    return target?.isStale === false ? target.revision : undefined;
  }

  byName(name: string): Revision | undefined {
    return this.#byName.get(name)?.revision;
  }

  byUid(uid: string): Revision | undefined {
    return this.#byUid.get(uid)?.revision;
  }

  /** The function's versions that are being served, whether or not the catalog still lists them. */
  versionsOf(name: string): Revision[] {
    return [...this.#versions.get(name)].map(({ revision }) => revision);
  }

  /** May be iterated in steps. A target that is removed before its turn is left out. */
  *values(): Generator<Revision> {
    for (const { revision } of this.#byUid.values()) yield revision;
  }

  /** Aborts when the target is removed. */
  lifetimeOf(uid: string): AbortSignal | undefined {
    return this.#byUid.get(uid)?.lifetime.signal;
  }

  /** Takes note of what the cache shows. */
  observe(fn: FunctionResource): void {
    if (fn.metadata.deletionTimestamp) return this.markStale(fn.metadata.uid);
    const namesake = this.#byName.get(keyOf(fn.metadata));
    if (namesake && endOf(namesake.revision, { is: "mine", resource: fn })) namesake.isStale = true;
    else this.#put(fn);
  }

  markStale(uid: string): void {
    const target = this.#byUid.get(uid);
    if (target) target.isStale = true;
  }

  /** Reads the name live, by a call that begins after this one, and applies the answer. */
  async read(name: NamespacedName, signal?: AbortSignal): Promise<LiveFunction> {
    if (this.#reads.has(keyOf(name))) await this.#joinRead(name, signal);
    return this.#joinRead(name, signal);
  }

  async removeNamespace(namespace: string): Promise<void> {
    await forEachYielding(this.#byUid.values(), (target) => {
      if (target.revision.function.namespace === namespace) this.#remove(target, "anothers");
    });
  }

  #joinRead(name: NamespacedName, signal?: AbortSignal): Promise<LiveFunction> {
    return this.#reads.run(keyOf(name), () => this.#readAndApply(name), signal);
  }

  async #readAndApply(name: NamespacedName): Promise<LiveFunction> {
    const { catalog, signal } = this.#parts;
    const knownBefore = this.#byName.get(keyOf(name));
    const cachedBefore = catalog.getFunction(name);
    const live = await catalog.locateFunction(name, signal);
    const known = this.#byName.get(keyOf(name));
    const departure = known && endOf(known.revision, live);
    // The answer may be older than a target that appeared while we waited for it.
    if (departure && known !== knownBefore) return this.#readAndApply(name);
    if (departure) this.#remove(known, departure);
    if (live.is !== "mine") return live;

    const target = this.#put(live.resource);
    target.isStale = false;
    // An edit may have reached the cache during the read. It is newer than the answer.
    const cached = catalog.getFunction(name);
    if (cached !== cachedBefore && cached?.metadata.uid === target.revision.function.uid) {
      this.observe(cached);
    }
    return live;
  }

  #put(fn: FunctionResource): Target {
    const { uid, generation = 0, resourceVersion } = fn.metadata;
    const known = this.#byUid.get(uid);
    const previous = known?.revision;
    if (known && generation < known.revision.generation) return known;
    if (known && this.#byName.get(keyOf(fn.metadata)) !== known) {
      // An app's catalog has moved the UID to another name, which ends the old target.
      this.#remove(known, "gone");
      return this.#put(fn);
    }
    const isSameCopy = resourceVersion === previous?.fn.metadata.resourceVersion;
    if (known && generation === known.revision.generation && isSameCopy) return known;

    const revision = revise(fn, previous, this.#parts);
    const target = known ?? { revision, isStale: false, lifetime: new AbortController() };
    target.revision = revision;
    this.#byName.set(keyOf(fn.metadata), target);
    this.#byUid.set(uid, target);
    if (fn.version) this.#versions.add(keyOf(fn.version.function), target);
    this.emit("revised", revision, previous);
    return target;
  }

  #remove(target: Target, departure: Departure): void {
    const { revision, lifetime } = target;
    const { version } = revision.fn;
    if (version) this.#versions.delete(keyOf(version.function), target);
    this.#byName.delete(keyOf(revision.function));
    this.#byUid.delete(revision.function.uid);
    this.emit("removed", revision, departure);
    lifetime.abort(unknownResource("Function", revision.function, departure));
  }
}

/** A version is frozen, so a namesake of another generation is a new version and ends the old one. */
function endOf({ fn, generation }: Revision, live: LiveFunction): Departure | undefined {
  const isReplaced =
    fn.version && live.is === "mine" && live.resource.metadata.generation !== generation;
  return isReplaced ? "gone" : departureOf(fn.metadata.uid, live);
}
