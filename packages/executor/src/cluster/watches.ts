import {
  abortable,
  ExecutorError,
  isKubeError,
  kinds,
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
import { NamespaceView } from "./namespace-view.js";
import type { NamespaceScope, ServedNamespaces, Tenancy } from "./served-namespaces.js";

/** Beside Fission's own kinds, these are all that `dynamic` lets an executor read cluster-wide. */
const CLUSTER_WIDE_WHEN_DYNAMIC: ResourceKind[] = [kinds.Pod, kinds.Service, kinds.Deployment];

export interface WatchRequest<T> extends Omit<HostWatchOptions<T>, "namespaces"> {
  namespaces?: NamespaceScope;
  /** If the watch spans the cluster, its cache also shows the namespaces that are not served. */
  showsUnserved?: boolean;
}

/** A watch of a kind that the cluster may lack or forbid. Until it is opened, it makes no call. */
export interface OnDemandWatch<T extends KubeObject> {
  cache: WatchCache<T>;
  /**
   * Resolves when the cache covers a served namespace, or all if none is given. If the first list
   * fails, it rejects, and nothing is retried or reported until the next call.
   */
  open(namespace: string | undefined): Promise<void>;
}

interface Watch {
  key: string;
  kind: ResourceKind;
  request: WatchRequest<never> & { isOnDemand?: boolean };
  scope: NamespaceScope;
  /** Whether one watch covers every namespace. Otherwise each namespace has its own. */
  isClusterWide: boolean;
  informer: Informer<KubeObject>;
  /** Hides the namespaces that a cluster-wide watch sees, but that are not served. */
  view?: NamespaceView<KubeObject>;
  /** By namespace. */
  lastWarnings: Map<string | undefined, { message: string; at: number }>;
}

interface WatchesParts {
  cluster: KubeClient;
  clock: Clock;
  logger: Logger;
  events: Emitter;
  namespaces: Pick<ServedNamespaces, "list" | "expand">;
  settings: { tenancy: Tenancy };
}

/** Every watch cache of an executor. Equal requests share one, and all follow its namespaces. */
export class Watches {
  readonly #parts: WatchesParts;
  readonly #watches: Watch[] = [];
  /** The namespaces that are served or about to be. Unset if all are served. */
  readonly #namespaces: Set<string> | undefined;
  #state: "new" | "running" | "stopped" = "new";
  /** Set while `start` waits. */
  #onStartupError: ((watch: Watch, error: unknown) => void) | undefined;

  constructor(parts: WatchesParts) {
    const served = parts.namespaces.list();
    this.#parts = parts;
    this.#namespaces = served === "all" ? undefined : new Set(served);
  }

  get<T extends KubeObject>(kind: ResourceKind<T>, request: WatchRequest<T> = {}): WatchCache<T> {
    return cacheOf(this.#watch(kind, request)) as WatchCache<T>;
  }

  onDemand<T extends KubeObject>(
    kind: ResourceKind<T>,
    request: WatchRequest<T>,
  ): OnDemandWatch<T> {
    const watch = this.#watch(kind, { ...request, optional: true, isOnDemand: true });
    return {
      cache: cacheOf(watch) as WatchCache<T>,
      open: async (namespace) => {
        if (watch.isClusterWide) return watch.informer.addNamespace(undefined);
        // The namespace may have been removed since the caller looked.
        if (namespace && this.#namespaces?.has(namespace)) {
          await watch.informer.addNamespace(namespace);
        }
      },
    };
  }

  /** The cache for this kind and selector, if one has been asked for. It never starts a watch. */
  find({ plural }: ResourceKind, selector: string): WatchCache<KubeObject> | undefined {
    const watch = this.#watches.find(
      (it) => it.kind.plural === plural && it.request.labelSelector === selector,
    );
    return watch && cacheOf(watch);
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
    this.#namespaces?.add(namespace);
    const narrow = this.#watches.filter((it) => !it.isClusterWide && !it.request.isOnDemand);
    const added = narrow.flatMap(({ informer, kind, scope, request }) =>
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
    for (const { view, scope } of this.#watches) {
      for (const name of this.#parts.namespaces.expand(namespace, scope)) view?.show(name);
    }
  }

  /** Stops watching a namespace, except where the workloads of another one run in it. */
  prune(namespace: string): void {
    this.#namespaces?.delete(namespace);
    for (const { informer, view, scope, lastWarnings } of this.#watches) {
      const needed = this.#namespacesOf(scope);
      for (const name of this.#parts.namespaces.expand(namespace, scope)) {
        if (needed.has(name)) continue;
        informer.removeNamespace(name);
        view?.hide(name);
        lastWarnings.delete(name);
      }
    }
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    await Promise.all(this.#watches.map(({ informer }) => informer.stop()));
  }

  describe(): ExecutorSnapshot["watches"] {
    const now = this.#parts.clock.now();
    const open = this.#watches.filter((it) => !it.request.isOnDemand || it.informer.partlySynced);
    return open.map(({ kind, informer }) => ({
      kind: kind.kind,
      objects: informer.size,
      staleMs: now - informer.lastContactAt,
    }));
  }

  #watch<T extends KubeObject>(
    kind: ResourceKind<T>,
    request: WatchRequest<T> & { isOnDemand?: boolean },
  ): Watch {
    const { labelSelector, fieldSelector, transform, indexes, showsUnserved, isOnDemand } = request;
    const scope = request.namespaces ?? "workloads";
    const selection = [labelSelector, fieldSelector, scope, showsUnserved, isOnDemand];
    const key = JSON.stringify([kind.apiVersion, kind.plural, ...selection]);
    const shared = this.#watches.find(
      (it) =>
        it.key === key && it.request.transform === transform && it.request.indexes === indexes,
    );
    if (shared) return shared;

    const { cluster: kube, clock, logger, settings } = this.#parts;
    const seesUnserved = kind.namespaced && mayWatchClusterWide(kind, settings.tenancy);
    const isClusterWide = seesUnserved || !kind.namespaced || !this.#namespaces;
    const served = [...this.#namespacesOf(scope)];
    const namespaces = isClusterWide ? "all" : served;
    const informer = new Informer({
      kube,
      kind,
      clock,
      logger,
      labelSelector,
      fieldSelector,
      transform,
      indexes,
      namespaces: isOnDemand ? [] : namespaces,
      onError: (error, context) => this.#failed(watch, error, context),
    }) as Informer<KubeObject>;
    const warn = (err: unknown): void => logger.error({ err }, "a cache listener threw");
    const view =
      seesUnserved && !showsUnserved ? new NamespaceView(informer, served, warn) : undefined;
    const watch: Watch = {
      key,
      kind,
      request: request as Watch["request"],
      scope,
      isClusterWide,
      informer,
      view,
      lastWarnings: new Map(),
    };
    this.#watches.push(watch);
    if (this.#state === "running") informer.start();
    return watch;
  }

  #namespacesOf(scope: NamespaceScope): Set<string> {
    const { namespaces } = this.#parts;
    return new Set([...(this.#namespaces ?? [])].flatMap((it) => namespaces.expand(it, scope)));
  }

  #failed(watch: Watch, error: unknown, context: { namespace?: string; synced: boolean }): void {
    const { kind, informer, request, lastWarnings } = watch;
    if (!context.synced && request.isOnDemand) return;
    if (!context.synced && !request.optional) this.#onStartupError?.(watch, error);
    const { clock, events } = this.#parts;
    const message = `cannot watch ${kind.plural}: ${messageOf(error)}`;
    // One outage fails the same way every few seconds, and in every namespace.
    const isRepeat = [...lastWarnings.values()].some(
      (it) => it.message === message && informer.lastContactAt <= it.at,
    );
    if (isRepeat) return;
    lastWarnings.set(context.namespace, { message, at: clock.now() });
    events.emit("warning", { message });
  }
}

function cacheOf({ view, informer }: Watch): WatchCache<KubeObject> {
  return view ?? informer;
}

/** Follows the grants of Fission's chart. One watch of the cluster saves one for each tenant. */
function mayWatchClusterWide({ apiVersion, plural }: ResourceKind, tenancy: Tenancy): boolean {
  if (tenancy !== "dynamic") return tenancy === "cluster";
  return (
    apiVersion === kinds.Function.apiVersion ||
    CLUSTER_WIDE_WHEN_DYNAMIC.some((it) => it.apiVersion === apiVersion && it.plural === plural)
  );
}

function explain({ apiVersion, plural }: ResourceKind, cause: unknown): ExecutorError {
  if (!isKubeError(cause, "not_found")) {
    return toExecutorError(cause, "startup", `listing ${plural}`);
  }
  const reason = `the cluster does not serve ${plural} of ${apiVersion}: install their CRDs`;
  return new ExecutorError(reason, { code: "missing_crds", phase: "startup", cause });
}
