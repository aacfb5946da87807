import { randomUUID } from "node:crypto";
import { describeObject, digest, invalidSpec, keyOf } from "@fnexec/core";
import type { Change, KubeObject, Labels, NamespacedName } from "@fnexec/core";
import { isLabelValue, quote } from "@fnexec/core/internal";
import { LRUCache } from "lru-cache";
import { nameProblem } from "./names.js";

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
   * deleted `uid` comes back. Raise it also to reload code that `spec` omits. Give the same one
   * with an edit of a function's timeouts and counts alone, and its pods stay. Default: 1, and then one
   * more with each edit; that count starts again with the process.
   */
  generation?: number;
  labels?: Labels;
  annotations?: Labels;
  spec: Spec;
}

type Stored<Spec> = KubeObject & { spec: Spec };

/** A deleted UID matters only while an executor or a pod still knows it. */
const REMEMBERED_DELETIONS = 10_000;

/** The resources of one kind in a `MemoryCatalog`. It keeps the rules for UIDs and generations. */
export class MemoryStore<Spec> {
  readonly #kind: string;
  readonly #essenceOf: (spec: Spec) => unknown;
  readonly #emit: (change: Change<Stored<Spec>>) => void;
  readonly #byName = new Map<string, Stored<Spec>>();
  /** Digests are kept apart, since an app may edit the stored spec in place and put it again. */
  readonly #byUid = new Map<string, { stored: Stored<Spec>; spec: string; essence: string }>();
  /** The last generation of each deleted UID. */
  readonly #deleted = new LRUCache<string, number>({ max: REMEMBERED_DELETIONS });
  #writes = 0;

  /** `essenceOf` gives the part of a spec that cannot change without a new generation. */
  constructor(
    kind: string,
    emit: (change: Change<Stored<Spec>>) => void,
    essenceOf = (spec: Spec): unknown => spec,
  ) {
    this.#essenceOf = essenceOf;
    this.#kind = kind;
    this.#emit = emit;
  }

  get(name: NamespacedName): Stored<Spec> | undefined {
    return this.#byName.get(keyOf(name));
  }

  list(): Stored<Spec>[] {
    return [...this.#byName.values()];
  }

  put(entry: CatalogEntry<Spec>): Stored<Spec> {
    const { name, namespace = "default", labels, annotations, spec } = entry;
    const problem = nameProblem({ namespace, name });
    if (problem) throw invalidSpec(this.#kind, problem.field, problem.reason);
    const namesake = this.get({ namespace, name });
    const { uid = namesake?.metadata.uid ?? randomUUID() } = entry;
    const object = describeObject(this.#kind, { namespace, name });
    if (typeof uid !== "string" || !isLabelValue(uid)) {
      throw invalidSpec(
        object,
        "uid",
        `${quote(String(uid))} cannot be the value of a Kubernetes label`,
      );
    }
    const previous = this.#byUid.get(uid)?.stored;
    if (previous && previous !== namesake) {
      throw invalidSpec(object, "uid", `"${uid}" is already that of ${keyOf(previous.metadata)}`);
    }
    const generation = this.#generationFor(object, uid, entry);
    const resourceVersion = String(++this.#writes);
    const metadata = { name, namespace, labels, annotations, uid, generation, resourceVersion };
    const current = structuredClone({ metadata, spec });
    if (!previous) this.delete(metadata);
    this.#byName.set(keyOf(metadata), current);
    this.#byUid.set(uid, {
      stored: current,
      spec: digest(spec),
      essence: digest(this.#essenceOf(spec)),
    });
    this.#emit({ previous, current });
    return current;
  }

  delete(name: NamespacedName): boolean {
    const previous = this.get(name);
    if (!previous) return false;
    this.#byName.delete(keyOf(name));
    this.#byUid.delete(previous.metadata.uid);
    this.#deleted.set(previous.metadata.uid, previous.metadata.generation);
    this.#emit({ previous });
    return true;
  }

  /**
   * Executors ignore an edit whose generation has not risen. A generation that the app gives is
   * refused rather than raised, because pods record it and the app will give it again after a restart.
   */
  #generationFor(object: string, uid: string, { generation: given, spec }: CatalogEntry<Spec>) {
    const refuse = (reason: string): Error => invalidSpec(object, "generation", reason);
    if (given != null && !(Number.isSafeInteger(given) && given >= 0)) {
      const shown = `the ${typeof given} ${String(given)}`;
      throw refuse(`must be a whole number that is not negative, not ${shown}`);
    }
    const living = this.#byUid.get(uid);
    const last = living?.stored.metadata.generation ?? this.#deleted.get(uid);
    if (last === undefined) return given ?? 1;
    // The code counts as unchanged only if the app gives the same generation again.
    const isSame =
      given == null
        ? living?.spec === digest(spec)
        : living?.essence === digest(this.#essenceOf(spec));
    const least = isSame ? last : last + 1;
    if (given == null || given >= least) return given ?? least;
    const whyEdit = given < last ? "it never falls, even in a rollback" : "the spec has changed";
    const why = living ? whyEdit : `this uid was deleted at ${last}`;
    throw refuse(`must be at least ${least}, not ${given}: ${why}`);
  }
}
