import type { Change, Indexer, KubeObject, Logger, ObjectName, Unsubscribe } from "@fnexec/core";
import { guarded } from "./guarded.js";

interface Index<T> {
  valuesOf: Indexer<T>;
  /** Holds no empty set. */
  buckets: Map<string, Set<T>>;
}

/** Objects by name and by index, which tells listeners of each change. */
export class ObjectStore<T extends KubeObject> {
  /** By namespace (`""` for none), then by name. Holds no empty map. */
  readonly #objects = new Map<string, Map<string, T>>();
  readonly #indexes = new Map<string, Index<T>>();
  readonly #listeners = new Set<{ listener: (change: Change<T>) => void }>();
  readonly #logger: Logger;
  #size = 0;

  constructor(indexes: Record<string, Indexer<T>>, logger: Logger) {
    this.#logger = logger;
    for (const [name, valuesOf] of Object.entries(indexes)) {
      this.#indexes.set(name, { valuesOf, buckets: new Map() });
    }
  }

  get size(): number {
    return this.#size;
  }

  get({ namespace = "", name }: ObjectName): T | undefined {
    return this.#objects.get(namespace)?.get(name);
  }

  /** The objects of one namespace, or of all. */
  list(namespace?: string): T[] {
    if (namespace !== undefined) return [...(this.#objects.get(namespace)?.values() ?? [])];
    // Several times faster than `flatMap`, which matters for 100,000 objects.
    const all: T[] = [];
    for (const objects of this.#objects.values()) for (const it of objects.values()) all.push(it);
    return all;
  }

  byIndex(name: string, value: string): T[] {
    const index = this.#indexes.get(name);
    if (!index) throw new RangeError(`there is no index named "${name}"`);
    return [...(index.buckets.get(value) ?? [])];
  }

  subscribe(listener: (change: Change<T>) => void): Unsubscribe {
    const subscription = { listener };
    this.#listeners.add(subscription);
    return () => void this.#listeners.delete(subscription);
  }

  /** Adds or updates. A namesake with another UID is deleted first. */
  put(current: T): void {
    const { name, uid } = current.metadata;
    const namespace = current.metadata.namespace ?? "";
    let previous = this.get(current.metadata);
    if (previous === current) return;
    if (previous && previous.metadata.uid !== uid) {
      this.delete(previous.metadata);
      previous = undefined;
    }
    if (previous) this.#unindex(previous);
    else this.#size++;
    const objects = this.#objects.get(namespace) ?? new Map<string, T>();
    this.#objects.set(namespace, objects.set(name, current));
    this.#index(current);
    this.#notify(previous ? { previous, current } : { current });
  }

  delete({ namespace = "", name }: ObjectName): void {
    const objects = this.#objects.get(namespace);
    const previous = objects?.get(name);
    if (!objects || !previous) return;
    objects.delete(name);
    if (objects.size === 0) this.#objects.delete(namespace);
    this.#size--;
    this.#unindex(previous);
    this.#notify({ previous });
  }

  #index(object: T): void {
    for (const index of this.#indexes.values()) {
      for (const value of this.#valuesOf(index, object)) {
        index.buckets.set(value, (index.buckets.get(value) ?? new Set<T>()).add(object));
      }
    }
  }

  #unindex(object: T): void {
    for (const index of this.#indexes.values()) {
      for (const value of this.#valuesOf(index, object)) {
        const bucket = index.buckets.get(value);
        if (bucket?.delete(object) && bucket.size === 0) index.buckets.delete(value);
      }
    }
  }

  #valuesOf(index: Index<T>, object: T): readonly string[] {
    return guarded(this.#logger, "an indexer", () => index.valuesOf(object)) ?? [];
  }

  #notify(change: Change<T>): void {
    for (const { listener } of this.#listeners) {
      guarded(this.#logger, "a cache listener", () => listener(change));
    }
  }
}
