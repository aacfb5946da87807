import { ExecutorError, checkOptionTypes, silentLogger, systemClock } from "@fnexec/core";
import type {
  Change,
  Clock,
  Indexer,
  KubeClient,
  KubeObject,
  Logger,
  ObjectName,
  ResourceKind,
  Unsubscribe,
  WatchCache,
} from "@fnexec/core";
import { guarded } from "./guarded.js";
import { ObjectStore } from "./object-store.js";
import { Reflector } from "./reflector.js";
import { Waiters } from "./waiters.js";

export interface InformerOptions<T extends KubeObject> {
  kube: KubeClient;
  kind: ResourceKind<T>;
  /** Each namespace gets its own watch. Default: `"all"`. Ignored for a cluster-scoped kind. */
  namespaces?: readonly string[] | "all";
  labelSelector?: string;
  fieldSelector?: string;
  /**
   * Reduces each object before it is cached. It must keep the name, namespace, UID and
   * resourceVersion. If it throws, that version of the object is skipped.
   */
  transform?: (object: T) => T;
  /** Each must give the same values for the same object every time. */
  indexes?: Record<string, Indexer<T>>;
  clock?: Clock;
  logger?: Logger;
  /**
   * Called for each failed list or watch, which is then retried in any case. `synced` says whether
   * that namespace has ever been listed. Default: a warning in the log.
   */
  onError?(error: unknown, context: { namespace?: string; synced: boolean }): void;
}

interface Scope<T extends KubeObject> {
  reflector: Reflector<T>;
  /** Whether it was added on demand and is not listed yet. If so, it is dropped when nobody waits. */
  provisional: boolean;
  firstList: Waiters;
}

/** A cache of one kind of object, filled by a list and kept fresh by a watch. */
export class Informer<T extends KubeObject> implements WatchCache<T> {
  readonly #options: InformerOptions<T>;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #store: ObjectStore<T>;
  /** By namespace. The key `undefined` stands for all, and is then the only one. */
  readonly #scopes = new Map<string | undefined, Scope<T>>();
  readonly #runs = new Set<Promise<void>>();
  readonly #syncWaiters = new Waiters();
  #state: "new" | "running" | "stopped" = "new";
  #synced = false;

  constructor(options: InformerOptions<T>) {
    checkOptionTypes("Informer", options, {
      kube: "object",
      kind: "object",
      namespaces: (value) =>
        value === "all" || Array.isArray(value) ? undefined : 'must be "all" or a list',
      labelSelector: "string",
      fieldSelector: "string",
      transform: "function",
      indexes: "object",
      clock: "object",
      logger: ["object", "function"],
      onError: "function",
    });
    const { kind, namespaces = "all" } = options;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#logger = options.logger ?? silentLogger;
    this.#store = new ObjectStore(options.indexes ?? {}, this.#logger);
    if (namespaces === "all" || !kind.namespaced) this.#addScope(undefined, false);
    else for (const namespace of namespaces) this.#addScope(namespace, false);
  }

  /** Whether every namespace it started with has been listed. Once true, it stays true. */
  get synced(): boolean {
    return this.#synced;
  }

  /** Whether any of its namespaces has been listed. */
  get partlySynced(): boolean {
    return [...this.#scopes.values()].some(({ reflector }) => reflector.listed);
  }

  get size(): number {
    return this.#store.size;
  }

  /** When the stalest namespace last heard from the server. If healthy, at most 80 s ago. */
  get lastContactAt(): number {
    let oldest = this.#clock.now();
    for (const { reflector } of this.#scopes.values()) {
      oldest = Math.min(oldest, reflector.lastContactAt);
    }
    return oldest;
  }

  /** Does nothing the second time, or after `stop`. */
  start(): void {
    if (this.#state !== "new") return;
    this.#state = "running";
    for (const { reflector } of [...this.#scopes.values()]) this.#run(reflector);
    this.#checkSynced();
  }

  /** Ends every call and timer. Pending waits reject with `not_running`; reads go on working. */
  async stop(): Promise<void> {
    this.#state = "stopped";
    const error = this.#notRunning("was stopped");
    this.#syncWaiters.reject(error);
    for (const { reflector, firstList } of this.#scopes.values()) {
      reflector.stop();
      firstList.reject(error);
    }
    await Promise.all(this.#runs);
  }

  async whenSynced(signal?: AbortSignal): Promise<void> {
    if (this.#synced) return;
    if (this.#state === "stopped") throw this.#notRunning("was stopped");
    await this.#syncWaiters.wait(signal);
  }

  get(name: ObjectName): T | undefined {
    return this.#store.get(name);
  }

  /** The objects of one namespace, or of all. */
  list(namespace?: string): T[] {
    return this.#store.list(namespace);
  }

  /** Throws a `RangeError` for an index that was not declared. */
  byIndex(index: string, value: string): T[] {
    return this.#store.byIndex(index, value);
  }

  /** A listener that subscribes before the first list gets the listed objects as additions. */
  subscribe(listener: (change: Change<T>) => void): Unsubscribe {
    return this.#store.subscribe(listener);
  }

  /**
   * Resolves when the namespace has been listed. Rejects if that list fails, or if the caller
   * aborts. A new namespace that no caller waits for is then dropped, unless `keepTrying` is set.
   * An informer that has no namespace yet can be given `undefined`, which stands for all.
   */
  async addNamespace(
    namespace: string | undefined,
    signal?: AbortSignal,
    { keepTrying = false }: { keepTrying?: boolean } = {},
  ): Promise<void> {
    signal?.throwIfAborted();
    if (this.#state === "stopped") throw this.#notRunning("was stopped");
    const scope =
      this.#scopes.get(undefined) ??
      this.#scopes.get(namespace) ??
      this.#addScope(namespace, !keepTrying);
    if (scope.reflector.listed) return;
    try {
      await scope.firstList.wait(signal);
    } finally {
      const abandoned = scope.provisional && scope.firstList.size === 0;
      if (abandoned && this.#scopes.get(namespace) === scope) this.#removeScope(namespace);
    }
  }

  /** Its objects leave the cache as deletions. Does nothing when all namespaces are watched. */
  removeNamespace(namespace: string): void {
    this.#removeScope(namespace);
  }

  #removeScope(namespace: string | undefined): void {
    const scope = this.#scopes.get(namespace);
    if (!scope) return;
    this.#scopes.delete(namespace);
    scope.reflector.stop();
    scope.firstList.reject(this.#notRunning(`no longer watches ${namespace ?? "the cluster"}`));
    for (const { metadata } of this.#store.list(namespace)) this.#store.delete(metadata);
    this.#checkSynced();
  }

  #addScope(namespace: string | undefined, provisional: boolean): Scope<T> {
    const { kube, kind, labelSelector, fieldSelector, transform } = this.#options;
    const reflector = new Reflector({
      kube,
      kind,
      selection: { namespace, labelSelector, fieldSelector },
      transform,
      store: this.#store,
      clock: this.#clock,
      logger: this.#logger,
      onListed: () => {
        scope.provisional = false;
        scope.firstList.resolve();
        this.#checkSynced();
      },
      onError: (error) => {
        scope.firstList.reject(error);
        this.#report(error, { namespace, synced: scope.reflector.listed });
      },
    });
    const scope: Scope<T> = { reflector, provisional, firstList: new Waiters() };
    this.#scopes.set(namespace, scope);
    if (this.#state === "running") this.#run(reflector);
    return scope;
  }

  #run(reflector: Reflector<T>): void {
    const run: Promise<void> = reflector.run().then(() => void this.#runs.delete(run));
    this.#runs.add(run);
  }

  #checkSynced(): void {
    if (this.#synced || this.#state !== "running") return;
    for (const { reflector } of this.#scopes.values()) if (!reflector.listed) return;
    this.#synced = true;
    this.#syncWaiters.resolve();
  }

  #report(err: unknown, context: { namespace?: string; synced: boolean }): void {
    const options = this.#options;
    if (options.onError) guarded(this.#logger, "onError", () => options.onError?.(err, context));
    else this.#logger.warn({ err, kind: options.kind.kind, ...context }, "a list or watch failed");
  }

  #notRunning(what: string): ExecutorError {
    const reason = `the cache of ${this.#options.kind.plural} ${what}`;
    return new ExecutorError(reason, { code: "not_running", phase: "lookup" });
  }
}
