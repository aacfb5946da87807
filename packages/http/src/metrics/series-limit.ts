import { keyOf } from "@fnexec/core";
import type { NamespacedName } from "@fnexec/core";

/** Stands for all that have no series of their own. No Kubernetes object can have this name. */
const OTHER: NamespacedName = { namespace: "(other)", name: "(other)" };

/** Decides which objects have series of their own in one metric: the first `max` that ask. */
export class SeriesLimit {
  readonly #max: number;
  readonly #admitted = new Set<string>();

  constructor(max: number) {
    this.#max = max;
  }

  /** The name under which the object is counted. */
  admit(object: NamespacedName): NamespacedName {
    const key = keyOf(object);
    if (this.#admitted.size < this.#max) this.#admitted.add(key);
    return this.#admitted.has(key) ? object : OTHER;
  }

  /** Frees the object's place, and returns whether it had one. */
  release(object: NamespacedName): boolean {
    return this.#admitted.delete(keyOf(object));
  }
}
