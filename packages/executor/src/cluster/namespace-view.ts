import type { Informer } from "@fnexec/controller";
import type { Change, KubeObject, ObjectName, Unsubscribe, WatchCache } from "@fnexec/core";
import { callSafely } from "@fnexec/core/internal";

/**
 * Some namespaces of a cache that watches the whole cluster. It behaves as if each had a watch of its
 * own: a namespace's objects arrive as additions when it is shown, and leave as deletions.
 */
export class NamespaceView<T extends KubeObject> implements WatchCache<T> {
  readonly #source: Informer<T>;
  readonly #shown: Set<string>;
  readonly #onListenerError: (error: unknown) => void;
  readonly #subscriptions = new Set<{ listener: (change: Change<T>) => void }>();

  constructor(
    source: Informer<T>,
    shown: Iterable<string>,
    onListenerError: (error: unknown) => void,
  ) {
    this.#source = source;
    this.#shown = new Set(shown);
    this.#onListenerError = onListenerError;
    source.subscribe((change) => {
      if (this.#shows((change.current ?? change.previous)!)) this.#notify(change);
    });
  }

  get synced(): boolean {
    return this.#source.synced;
  }

  whenSynced(signal?: AbortSignal): Promise<void> {
    return this.#source.whenSynced(signal);
  }

  get(name: ObjectName): T | undefined {
    return this.#shown.has(name.namespace ?? "") ? this.#source.get(name) : undefined;
  }

  list(): T[] {
    return this.#source.list().filter(this.#shows);
  }

  byIndex(index: string, value: string): T[] {
    return this.#source.byIndex(index, value).filter(this.#shows);
  }

  subscribe(listener: (change: Change<T>) => void): Unsubscribe {
    const subscription = { listener };
    this.#subscriptions.add(subscription);
    return () => void this.#subscriptions.delete(subscription);
  }

  show(namespace: string): void {
    if (this.#shown.has(namespace)) return;
    this.#shown.add(namespace);
    for (const current of this.#source.list(namespace)) this.#notify({ current });
  }

  hide(namespace: string): void {
    if (!this.#shown.delete(namespace)) return;
    for (const previous of this.#source.list(namespace)) this.#notify({ previous });
  }

  readonly #shows = ({ metadata }: T): boolean => this.#shown.has(metadata.namespace);

  #notify(change: Change<T>): void {
    for (const { listener } of this.#subscriptions) {
      callSafely(() => listener(change), this.#onListenerError);
    }
  }
}
