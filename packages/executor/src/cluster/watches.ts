import {
  abortable,
  ExecutorError,
  isKubeError,
  messageOf,
  toExecutorError,
  withSignals,
} from "@fnexec/core";
import type {
  Clock,
  ExecutorSnapshot,
  HostWatchOptions,
  KubeClient,
  KubeObject,
  Logger,
  ResourceKind,
  WatchCache,
} from "@fnexec/core";
import { Informer } from "@fnexec/controller";
import type { Emitter } from "../events/event-bus.js";
import type { NamespaceScope, ServedNamespaces } from "./served-namespaces.js";

export interface WatchRequest<T> extends Omit<HostWatchOptions<T>, "namespaces"> {
  namespaces?: NamespaceScope;
}

interface Watch {
  key: string;
  kind: ResourceKind;
  request: WatchRequest<never>;
  scope: NamespaceScope;
  informer: Informer<KubeObject>;
  lastWarning?: { message: string; at: number };
}

interface WatchesParts {
  cluster: KubeClient;
  clock: Clock;
  logger: Logger;
  events: Emitter;
  namespaces: ServedNamespaces;
}

/** Every watch cache of an executor. Equal requests share one, and all follow its namespaces. */
export class Watches {
  readonly #parts: WatchesParts;
  readonly #watches: Watch[] = [];
  #state: "new" | "running" | "stopped" = "new";
  /** Set while `start` waits. */
  #onStartupError: ((watch: Watch, error: unknown) => void) | undefined;

  constructor(parts: WatchesParts) {
    this.#parts = parts;
  }

  get<T extends KubeObject>(kind: ResourceKind<T>, request: WatchRequest<T> = {}): WatchCache<T> {
    const {
      labelSelector,
      fieldSelector,
      transform,
      indexes,
      namespaces: scope = "workloads",
    } = request;
    const key = JSON.stringify([kind.apiVersion, kind.plural, labelSelector, fieldSelector, scope]);
    const shared = this.#watches.find(
      (it) =>
        it.key === key && it.request.transform === transform && it.request.indexes === indexes,
    );
    if (shared) return shared.informer as unknown as WatchCache<T>;

    const { cluster: kube, clock, logger } = this.#parts;
    const informer = new Informer({
      kube,
      kind,
      clock,
      logger,
      labelSelector,
      fieldSelector,
      transform,
      indexes,
      namespaces: this.#namespacesOf(scope),
      onError: (error, { synced }) => this.#failed(watch, error, synced),
    });
    const watch = { key, kind, request, scope, informer } as unknown as Watch;
    this.#watches.push(watch);
    if (this.#state === "running") informer.start();
    return informer;
  }

  /** The cache for this kind and selector, if one has been asked for. It never starts a watch. */
  find({ plural }: ResourceKind, selector: string): WatchCache<KubeObject> | undefined {
    return this.#watches.find(
      (it) => it.kind.plural === plural && it.request.labelSelector === selector,
    )?.informer;
  }

  /**
   * Resolves when the required caches are synced. Rejects at once for what waiting will not cure,
   * and after `connectTimeoutMs` of other failures or of silence.
   */
  async start(signal: AbortSignal, connectTimeoutMs: number): Promise<void> {
    const { clock } = this.#parts;
    const giveUpAt = clock.now() + connectTimeoutMs;
    const failure = new AbortController();
    let reason = new ExecutorError(
      `the cluster did not answer within ${connectTimeoutMs / 1000} s`,
      {
        code: "cluster_unavailable",
        phase: "startup",
        retryable: true,
      },
    );
    this.#onStartupError = ({ kind }, error) => {
      const isFinal = isKubeError(error) && !error.retryable;
      reason = explain(kind, error);
      if (isFinal || clock.now() >= giveUpAt) failure.abort(reason);
    };
    // A cluster that has answered one list may take its time over a long one.
    const silence = clock.setTimer(() => {
      if (!this.#watches.some(({ informer }) => informer.partlySynced)) failure.abort(reason);
    }, connectTimeoutMs);
    this.#state = "running";
    for (const { informer } of this.#watches) informer.start();
    const required = this.#watches.filter(({ request }) => !request.optional);
    try {
      await withSignals([signal, failure.signal], (either) =>
        abortable(Promise.all(required.map(({ informer }) => informer.whenSynced())), either),
      );
    } finally {
      silence.cancel();
      this.#onStartupError = undefined;
    }
  }

  /** Watches one more namespace. If a required cache cannot list it, rejects: call `prune` then. */
  async extend(namespace: string, signal?: AbortSignal): Promise<void> {
    const added = this.#watches.flatMap(({ informer, kind, scope, request }) =>
      this.#parts.namespaces.expand(namespace, scope).map((name) =>
        informer
          .addNamespace(name, signal, { keepTrying: request.optional })
          .catch((error: unknown) => {
            signal?.throwIfAborted();
            if (!request.optional) throw explain(kind, error);
            this.#parts.events.emit("warning", {
              message: `cannot watch ${kind.plural} in ${name}`,
              error,
            });
          }),
      ),
    );
    await Promise.allSettled(added);
    await Promise.all(added);
  }

  /** Stops the watches that only this namespace, which is not served, called for. */
  prune(namespace: string): void {
    const { namespaces } = this.#parts;
    for (const { informer, scope } of this.#watches) {
      const needed = this.#namespacesOf(scope);
      for (const name of namespaces.expand(namespace, scope)) {
        if (needed !== "all" && !needed.includes(name)) informer.removeNamespace(name);
      }
    }
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    await Promise.all(this.#watches.map(({ informer }) => informer.stop()));
  }

  describe(): ExecutorSnapshot["watches"] {
    const now = this.#parts.clock.now();
    return this.#watches.map(({ kind, informer }) => ({
      kind: kind.kind,
      objects: informer.size,
      staleMs: now - informer.lastContactAt,
    }));
  }

  #namespacesOf(scope: NamespaceScope): string[] | "all" {
    const { namespaces } = this.#parts;
    const served = namespaces.list();
    if (served === "all") return "all";
    return [...new Set(served.flatMap((it) => namespaces.expand(it, scope)))];
  }

  #failed(watch: Watch, error: unknown, synced: boolean): void {
    if (!synced && !watch.request.optional) this.#onStartupError?.(watch, error);
    const { clock, events } = this.#parts;
    const { kind, informer, lastWarning } = watch;
    const message = `cannot watch ${kind.plural}: ${messageOf(error)}`;
    // One outage fails the same way every few seconds.
    if (lastWarning?.message === message && informer.lastContactAt <= lastWarning.at) return;
    watch.lastWarning = { message, at: clock.now() };
    events.emit("warning", { message });
  }
}

function explain({ apiVersion, plural }: ResourceKind, cause: unknown): ExecutorError {
  if (!isKubeError(cause, "not_found")) {
    return toExecutorError(cause, "startup", `listing ${plural}`);
  }
  const reason = `the cluster does not serve ${plural} of ${apiVersion}: install their CRDs`;
  return new ExecutorError(reason, { code: "missing_crds", phase: "startup", cause });
}
