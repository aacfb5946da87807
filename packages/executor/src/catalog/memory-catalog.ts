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
  /** Default: one more than before if `spec` differs. Raise it to reload code that `spec` omits. */
  generation?: number;
  labels?: Labels;
  annotations?: Labels;
  spec: Spec;
}

type Stored<Spec> = Pick<FunctionResource, "metadata"> & { spec: Spec };

const LABEL_VALUE = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

/**
 * A catalog that an app fills from its own store. What it lacks counts as deleted, so fill it
 * before the executor starts.
 */
export class MemoryCatalog implements Catalog {
  readonly #functions = new Map<string, FunctionResource>();
  readonly #environments = new Map<string, EnvironmentResource>();
  readonly #listeners = new Set<(change: CatalogChange) => void>();
  /** By `kind/uid`: the key of the entry that has it. */
  readonly #keysByUid = new Map<string, string>();
  #version = 0;

  /** Creates or replaces a function. Throws `invalid_spec` for a `uid` that cannot be used. */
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
    if (previous && uid !== undefined && uid !== previous.metadata.uid) {
      store.delete(key);
      emit({ previous });
      previous = undefined;
    }
    const isEdit = !previous || digest(previous.spec) !== digest(spec);
    const metadata = {
      name,
      namespace,
      labels,
      annotations,
      uid: uid ?? previous?.metadata.uid ?? randomUUID(),
      generation: generation ?? (previous?.metadata.generation ?? 0) + Number(isEdit),
      resourceVersion: String(++this.#version),
    };
    const current = structuredClone({ metadata, spec });
    store.set(key, current);
    emit({ previous, current });
    return current;
  }

  #checkUid(kind: CatalogChange["kind"], name: NamespacedName, uid: string): void {
    const refuse = (reason: string): Error =>
      invalidSpec(describeObject(kind, name), "uid", reason);
    if (typeof uid !== "string" || !LABEL_VALUE.test(uid)) {
      throw refuse(`${JSON.stringify(uid)} cannot be the value of a Kubernetes label`);
    }
    const holder = this.#keysByUid.get(`${kind}/${uid}`);
    if (holder && holder !== keyOf(name)) throw refuse(`"${uid}" is already that of ${holder}`);
  }

  #emit(change: CatalogChange): void {
    const { kind, previous, current } = change;
    if (previous) this.#keysByUid.delete(`${kind}/${previous.metadata.uid}`);
    if (current) this.#keysByUid.set(`${kind}/${current.metadata.uid}`, keyOf(current.metadata));
    for (const listener of this.#listeners) listener(change);
  }
}
