import { randomUUID } from "node:crypto";
import { describeObject, digest, invalidSpec, keyOf, parseKey } from "@fnexec/core";
import type {
  Catalog,
  CatalogChange,
  Change,
  EnvironmentResource,
  EnvironmentSpec,
  FunctionResource,
  FunctionSpec,
  Labels,
  NamespacedName,
  Unsubscribe,
} from "@fnexec/core";
import { LRUCache } from "lru-cache";

/** A Function or Environment as an app describes it. */
export interface CatalogEntry<Spec> {
  name: string;
  /** Default: `default`. */
  namespace?: string;
  /**
   * Store `uid` and `generation` with the entry and pass them again after a restart, or its pods
   * are taken for orphans. It goes into labels, so it has at most 63 letters, digits, `-`, `_` and
   * `.`. No two entries of a kind share one. Default: the one that it has here, or a new one.
   */
  uid?: string;
  /**
   * A whole number that never falls for one `uid`. It must rise when `spec` changes, and when a
   * deleted `uid` comes back. Raise it also to reload code that `spec` omits. Default: 1, and then
   * one more whenever it must rise; that count starts again with the process.
   */
  generation?: number;
  labels?: Labels;
  annotations?: Labels;
  spec: Spec;
}

type Stored<Spec> = Pick<FunctionResource, "metadata"> & { spec: Spec };

/** What was last put under one UID. */
interface Version {
  key: string;
  generation: number;
  specDigest: string;
}

/** A deleted UID matters only while an executor or a pod still knows it. */
const REMEMBERED_DELETIONS = 10_000;
const LABEL_VALUE = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

/**
 * A catalog that an app fills from its own store. What it lacks counts as deleted, so fill it
 * before the executor starts.
 */
export class MemoryCatalog implements Catalog {
  readonly #functions = new Map<string, FunctionResource>();
  readonly #environments = new Map<string, EnvironmentResource>();
  readonly #listeners = new Set<(change: CatalogChange) => void>();
  /** Both by `kind/uid`. */
  readonly #living = new Map<string, Version>();
  readonly #deleted = new LRUCache<string, Version>({ max: REMEMBERED_DELETIONS });
  #version = 0;

  /**
   * Creates or replaces a function. Throws `invalid_spec`, and changes nothing, for a `uid` or
   * `generation` that cannot be used.
   */
  putFunction(entry: CatalogEntry<FunctionSpec>): FunctionResource {
    return this.#put("Function", this.#functions, entry, (change) =>
      this.#emit({ kind: "Function", ...change }),
    );
  }

  /** The same for an Environment. */
  putEnvironment(entry: CatalogEntry<EnvironmentSpec>): EnvironmentResource {
    return this.#put("Environment", this.#environments, entry, (change) =>
      this.#emit({ kind: "Environment", ...change }),
    );
  }

  /** Takes `namespace/name`, or a bare name in `default`. Returns whether it existed. */
  deleteFunction(name: string): boolean {
    const previous = this.getFunction(parseKey(name));
    if (!previous) return false;
    this.#functions.delete(keyOf(previous.metadata));
    this.#emit({ kind: "Function", previous });
    return true;
  }

  /** Takes `namespace/name`, or a bare name in `default`. Returns whether it existed. */
  deleteEnvironment(name: string): boolean {
    const previous = this.getEnvironment(parseKey(name));
    if (!previous) return false;
    this.#environments.delete(keyOf(previous.metadata));
    this.#emit({ kind: "Environment", previous });
    return true;
  }

  getFunction(name: NamespacedName): FunctionResource | undefined {
    return this.#functions.get(keyOf(name));
  }

  getEnvironment(name: NamespacedName): EnvironmentResource | undefined {
    return this.#environments.get(keyOf(name));
  }

  listFunctions(): FunctionResource[] {
    return [...this.#functions.values()];
  }

  listEnvironments(): EnvironmentResource[] {
    return [...this.#environments.values()];
  }

  readFunction(name: NamespacedName): Promise<FunctionResource | undefined> {
    return Promise.resolve(this.getFunction(name));
  }

  readEnvironment(name: NamespacedName): Promise<EnvironmentResource | undefined> {
    return Promise.resolve(this.getEnvironment(name));
  }

  subscribe(listener: (change: CatalogChange) => void): Unsubscribe {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #put<Spec>(
    kind: CatalogChange["kind"],
    store: Map<string, Stored<Spec>>,
    { name, namespace = "default", uid, generation, labels, annotations, spec }: CatalogEntry<Spec>,
    emit: (change: Change<Stored<Spec>>) => void,
  ): Stored<Spec> {
    const key = keyOf({ namespace, name });
    if (uid !== undefined) this.#checkUid(kind, { namespace, name }, uid);
    let previous = store.get(key);
    uid ??= previous?.metadata.uid ?? randomUUID();
    const id = `${kind}/${uid}`;
    const specDigest = digest(spec);
    const object = describeObject(kind, { namespace, name });
    generation = this.#generationFor(object, id, specDigest, generation);
    const resourceVersion = String(++this.#version);
    const metadata = { name, namespace, labels, annotations, uid, generation, resourceVersion };
    const current = structuredClone({ metadata, spec });
    if (previous && uid !== previous.metadata.uid) {
      store.delete(key);
      emit({ previous });
      previous = undefined;
    }
    store.set(key, current);
    this.#living.set(id, { key, generation, specDigest });
    this.#deleted.delete(id);
    emit({ previous, current });
    return current;
  }

  /**
   * Executors pass over a generation that is not above the one that they know. One that is given is
   * refused and never adjusted: it is on pods, and the app will give it again after a restart.
   */
  #generationFor(object: string, id: string, specDigest: string, given?: number): number {
    const refuse = (reason: string): Error => invalidSpec(object, "generation", reason);
    if (given != null && !(Number.isSafeInteger(given) && given >= 0)) {
      const shown = `the ${typeof given} ${String(given)}`;
      throw refuse(`must be a whole number that is not negative, not ${shown}`);
    }
    const living = this.#living.get(id);
    const last = living ?? this.#deleted.get(id);
    if (!last) return given ?? 1;
    const least = last.generation + Number(living?.specDigest !== specDigest);
    if (given == null || given >= least) return given ?? least;
    const why = !living
      ? `this uid was deleted at ${last.generation}`
      : given < last.generation
        ? "it never falls, even in a rollback"
        : "the spec has changed";
    throw refuse(`must be at least ${least}, not ${given}: ${why}`);
  }

  #checkUid(kind: CatalogChange["kind"], name: NamespacedName, uid: string): void {
    const refuse = (reason: string): Error =>
      invalidSpec(describeObject(kind, name), "uid", reason);
    if (typeof uid !== "string" || !LABEL_VALUE.test(uid)) {
      throw refuse(`${JSON.stringify(uid)} cannot be the value of a Kubernetes label`);
    }
    const holder = this.#living.get(`${kind}/${uid}`)?.key;
    if (holder && holder !== keyOf(name)) throw refuse(`"${uid}" is already that of ${holder}`);
  }

  #emit(change: CatalogChange): void {
    const { kind, previous, current } = change;
    if (previous && !current) {
      const id = `${kind}/${previous.metadata.uid}`;
      this.#deleted.set(id, this.#living.get(id));
      this.#living.delete(id);
    }
    for (const listener of this.#listeners) listener(change);
  }
}
