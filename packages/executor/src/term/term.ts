import { setMaxListeners } from "node:events";
import { abortable, describeObject, onAbort } from "@fnexec/core";
import type { CatalogChange, ExecutorError, KubeClient } from "@fnexec/core";
import { OrphanSweeper } from "@fnexec/reaper";
import { fenceWrites } from "../cluster/fenced-kube.js";
import type { Context } from "../context.js";
import { Activity } from "./activity.js";
import { Dependencies } from "./dependencies.js";
import { Directory } from "./directory.js";
import { EnvironmentReconciler } from "./environment-reconciler.js";
import { FunctionReconciler } from "./function-reconciler.js";
import { createHost } from "./host.js";
import { Orphans } from "./orphans.js";
import { Services } from "./services.js";
import { StatusReporter } from "./status-reporter.js";
import { Strategies } from "./strategies.js";
import { releaseUnselected } from "./unselected-functions.js";

/**
 * All that an executor knows during one term of leadership. The next term starts from the cluster
 * alone, exactly as after a restart. Constructing one asks for its watches and starts nothing.
 */
export class Term {
  readonly instanceId = Array.from({ length: 8 }, () =>
    Math.floor(Math.random() * 36).toString(36),
  ).join("");
  readonly context: Context;
  readonly signal: AbortSignal;
  readonly kube: KubeClient;
  readonly strategies = new Strategies();
  readonly directory: Directory;
  readonly dependencies: Dependencies;
  readonly status: StatusReporter;
  readonly services: Services;
  readonly functions: FunctionReconciler;
  readonly environments: EnvironmentReconciler;
  /** Lists in progress that may queue reconciles. */
  readonly listings = new Activity();
  readonly #orphans: Orphans;
  readonly #sweeper: OrphanSweeper;
  readonly #ending = new AbortController();
  #adoption: Promise<void> | undefined;
  #stopping: Promise<void> | undefined;
  #hasEnded = false;

  constructor(context: Context) {
    const { clock, events, settings } = context;
    this.context = context;
    this.signal = this.#ending.signal;
    setMaxListeners(0, this.signal);
    this.kube = fenceWrites(context.kube, () => {
      if (this.#hasEnded) throw this.signal.reason;
      context.assertMayWrite();
    });
    this.directory = this.#createDirectory();
    this.dependencies = new Dependencies(context, this.signal, (uid) => {
      const binding = this.directory.byUid(uid);
      if (!binding) return;
      binding.epoch++;
      this.functions.add(binding.function);
    });
    this.status = new StatusReporter(context, (uid) => this.directory.byUid(uid));
    this.services = new Services(this);
    this.functions = new FunctionReconciler(this);
    this.environments = new EnvironmentReconciler(this);
    this.strategies.create(context.types, (name, members) => createHost(this, name, members));
    this.#orphans = new Orphans(this);
    this.#sweeper = new OrphanSweeper({
      ...settings.sweep,
      kube: this.kube,
      clock,
      candidates: () => this.#orphans.candidates(),
      onOrphan: (orphan) => events.emit("orphan", orphan),
      onError: (error, object) =>
        events.emit("warning", {
          message: "the sweep for orphans failed; it will be repeated",
          object: object && describeObject(object.kind ?? "object", object.metadata),
          error,
        }),
    });
  }

  /** Resolves when requests can be served. Functions go on being reconciled in the background. */
  async start(): Promise<void> {
    this.#adoption = this.#adopt();
    await this.#adoption;
    await this.environments.queue.whenIdle(this.signal);
    this.#sweeper.start();
  }

  /** Nothing is reconciled before what is on the cluster has been recorded. */
  async whenAdopted(signal: AbortSignal): Promise<void> {
    await abortable(this.#adoption ?? Promise.resolve(), signal);
  }

  /** Takes in the catalog's resources, of one namespace or of all. */
  load(namespace?: string): void {
    if (!this.#adoption && namespace !== undefined) return;
    const { catalog } = this.context;
    const isWanted = ({ metadata }: { metadata: { namespace: string } }): boolean =>
      namespace === undefined || metadata.namespace === namespace;
    for (const current of catalog.listEnvironments().filter(isWanted)) {
      this.#changed({ kind: "Environment", current });
    }
    for (const current of catalog.listFunctions().filter(isWanted)) {
      this.#changed({ kind: "Function", current });
    }
    const loaded = namespace === undefined ? this.context.namespaces.list() : [namespace];
    for (const each of loaded === "all" ? [undefined] : loaded) void releaseUnselected(this, each);
  }

  async settled(signal?: AbortSignal): Promise<void> {
    const { functions, environments, status, services } = this;
    const parts = [
      this.listings,
      environments.queue,
      functions.queue,
      services.retirements.activity,
      this.#sweeper,
      status.queue,
    ];
    while (!parts.every(({ idle }) => idle)) for (const part of parts) await part.whenIdle(signal);
  }

  /** Rejects the waiters with `reason`, ends all work, and leaves the pods running. */
  stop(reason: ExecutorError): Promise<void> {
    return (this.#stopping ??= this.#stop(reason));
  }

  async #stop(reason: ExecutorError): Promise<void> {
    const { functions, environments, status, services } = this;
    services.stop(reason);
    this.#ending.abort(reason);
    await Promise.all([
      ...[functions.queue, environments.queue, status.queue, this.#sweeper].map((part) =>
        part.stop(),
      ),
      services.starts.whenIdle(),
      services.retirements.activity.whenIdle(),
      this.#adoption?.catch(() => {}),
    ]);
    for (const [name, type] of this.#adoption ? this.strategies.all().reverse() : []) {
      try {
        await type.stop?.();
      } catch (error) {
        this.context.events.emit("warning", { message: `${name} failed to stop`, error });
      }
    }
    this.#hasEnded = true;
  }

  async #adopt(): Promise<void> {
    const { catalog, settings } = this.context;
    await Promise.resolve();
    if (!settings.adopt) await this.#orphans.removeEarlierInstances();
    this.signal.throwIfAborted();
    onAbort(
      this.signal,
      catalog.subscribe((change) => this.#changed(change)),
    );
    this.load();
    this.#orphans.watchForCollection();
    for (const [, type] of this.strategies.all()) await type.start?.();
    if (!settings.adopt) return;
    for (const [, type] of this.strategies.all()) await type.adoptExistingResources?.();
  }

  #changed(change: CatalogChange): void {
    const { metadata } = (change.current ?? change.previous)!;
    if (change.kind === "Environment") {
      if (change.current) this.environments.note(change.current);
      this.environments.add(metadata);
      return this.dependencies.changed("Environment", metadata);
    }
    if (change.current) this.directory.observe(change.current);
    else this.directory.doubt(change.previous!);
    this.functions.add(metadata);
  }

  #createDirectory(): Directory {
    return new Directory(this.context, this.strategies, this.signal, {
      updated: (binding, previous, isNewVersion) => {
        if (this.signal.aborted) return;
        if (isNewVersion) {
          this.dependencies.track(previous, binding.fn);
          this.services.define(binding);
        }
        this.functions.add(binding.function);
      },
      removed: (binding, error) => {
        const isDeleted = error.code === "unknown_function";
        this.dependencies.track(binding.fn, undefined);
        this.services.remove(binding, error, isDeleted ? "deleted" : undefined);
        if (isDeleted) this.functions.departed(binding.fn);
        this.context.events.emit("functionRemoved", { function: binding.function });
      },
    });
  }
}
