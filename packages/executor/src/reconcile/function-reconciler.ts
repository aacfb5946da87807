import { describeObject, identityOf, isExecutorError, keyOf, toExecutorError } from "@fnexec/core";
import type { FunctionResource, NamespacedName, Naming, ObjectIdentity } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import type { Departure } from "../catalog/ownership.js";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import { isEdited } from "../functions/revision.js";
import type { Revision } from "../functions/revision.js";
import type { StatusReporter } from "../status/status-reporter.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import type { Services } from "../services/services.js";
import type { WarmFloors } from "../services/warm-floors.js";
import type { Strategies } from "../strategies/strategies.js";
import { runAll } from "../support/run-all.js";
import type { HandOvers } from "./hand-overs.js";
import { ReconcileQueue } from "./reconcile-queue.js";
import type { ReconcileParts } from "./reconcile-queue.js";

/** Retrying cannot mend these. The change that does will queue the function again. */
const NEEDS_A_CHANGE = ["invalid_spec", "missing_dependency", "unknown_environment"] as const;

interface FunctionParts extends ReconcileParts {
  catalog: Pick<ScopedCatalog, "getFunction" | "setFinalizer">;
  targets: Pick<TargetRegistry, "fresh" | "byName" | "byUid" | "read">;
  strategies: Pick<Strategies, "get" | "tellAll">;
  status: Pick<StatusReporter, "report" | "reconciled">;
  services: { cache: Pick<Services["cache"], "ofFunction" | "starting"> };
  floors: Pick<WarmFloors, "apply">;
  handOvers: Pick<HandOvers, "finish">;
  namespaces: Pick<ServedNamespaces, "has">;
  naming: Pick<Naming, "finalizer">;
  settings: { finalizer: boolean };
}

interface Departed {
  fn: FunctionResource;
  departure: Departure;
}

/** Tells strategies about each function's edits and its end, one function at a time. */
export class FunctionReconciler {
  readonly queue: ReconcileQueue;
  readonly #parts: FunctionParts;
  /** By name: functions that are no longer served, and of which strategies have yet to hear. */
  readonly #departed = new MultiMap<Departed>();
  /** The UIDs of the targets whose last reconcile began while a start was running. */
  readonly #missedStarts = new Set<string>();

  constructor(parts: FunctionParts) {
    this.#parts = parts;
    this.queue = new ReconcileQueue("Function", parts, (...args) => this.#reconcile(...args));
  }

  /** The next reconcile of its name tells the strategies. */
  noteDeparture(fn: FunctionResource, departure: Departure): void {
    const key = keyOf(fn.metadata);
    for (const earlier of this.#departed.get(key)) {
      if (earlier.fn.metadata.uid === fn.metadata.uid) this.#departed.delete(key, earlier);
    }
    this.#departed.add(key, { fn, departure });
    this.#missedStarts.delete(fn.metadata.uid);
  }

  /** A reconcile cannot see a service that is still starting, so one that ran meanwhile is repeated. */
  serviceAdded(fn: ObjectIdentity): void {
    if (this.#missedStarts.delete(fn.uid)) this.queue.add(fn);
  }

  async #reconcile(name: NamespacedName, mustRead: boolean, signal: AbortSignal): Promise<void> {
    const { catalog, targets, naming, settings } = this.#parts;
    const key = keyOf(name);
    const cacheDisagrees = (): boolean => {
      const [known, cached] = [targets.byName(key), catalog.getFunction(name)];
      return known !== targets.fresh(key) || known?.function.uid !== cached?.metadata.uid;
    };
    if (mustRead || cacheDisagrees()) {
      const live = await targets.read(name, signal);
      if (live.is !== "mine" && live.resource) this.noteDeparture(live.resource, live.is);
      if (targets.byName(key) && cacheDisagrees()) this.queue.revisit(name);
    }

    const fn = targets.byName(key)?.fn;
    await runAll([
      ...[...this.#departed.get(key)].map((departed) => () => this.#drop(departed, signal)),
      async () => fn && catalog.setFinalizer(fn, naming.finalizer, settings.finalizer, signal),
      () => this.#apply(key, signal),
    ]);
  }

  async #apply(key: string, signal: AbortSignal): Promise<void> {
    const { targets, strategies, status, handOvers } = this.#parts;
    const revision = targets.byName(key);
    if (revision?.refusal) return status.report(revision, revision.refusal);
    if (!revision?.strategy) return;
    const { uid } = revision.function;
    if (this.#parts.services.cache.starting(uid) > 0) this.#missedStarts.add(uid);
    this.#keepWarm(revision);
    if (this.#isDormant(revision)) return handOvers.finish(revision.function, signal);
    const reconciles = [...revision.strategy.members].map(
      (name) => async () => strategies.get(name).reconcileFunction?.(revision.fn, signal),
    );
    const isStillCurrent = (): boolean => {
      const latest = targets.byUid(uid);
      return latest !== undefined && !isEdited(revision, latest);
    };
    try {
      await runAll([...reconciles, () => handOvers.finish(revision.function, signal)]);
      if (isStillCurrent()) status.reconciled(revision);
    } catch (cause) {
      const object = describeObject("Function", revision.function);
      const error = toExecutorError(cause, "reconcile", object);
      if (!error.retryable && isStillCurrent()) status.report(revision, error, true);
      if (!isExecutorError(error, ...NEEDS_A_CHANGE)) throw error;
    }
  }

  #keepWarm(revision: Revision): void {
    const leftMs = this.#parts.floors.apply(revision) - this.#parts.clock.now();
    if (leftMs < Infinity) this.queue.work.addAfter(keyOf(revision.function), Math.max(1, leftMs));
  }

  /** Most versions are never called again. Such a one gets no objects until it is. */
  #isDormant({ fn: { version }, function: fn, strategy }: Revision): boolean {
    const { services, strategies } = this.#parts;
    if (!version || version.isAliased) return false;
    if (services.cache.ofFunction(fn.uid).length + services.cache.starting(fn.uid) > 0) {
      return false;
    }
    return ![...(strategy?.members ?? [])].some((name) => strategies.get(name).isRunning?.(fn));
  }

  async #drop(departed: Departed, signal: AbortSignal): Promise<void> {
    const { catalog, targets, strategies, namespaces, naming } = this.#parts;
    const fn = identityOf(departed.fn);
    // A function that has come back is reconciled instead.
    if (!targets.byUid(fn.uid)) {
      const mayWrite = namespaces.has(fn.namespace);
      const mayDelete = mayWrite && departed.departure === "gone";
      await strategies.tellAll((type) =>
        mayDelete ? type.deleteFunction?.(fn, signal) : type.forgetFunction?.(fn),
      );
      if (mayWrite) await catalog.setFinalizer(departed.fn, naming.finalizer, false, signal);
    }
    this.#departed.delete(keyOf(fn), departed);
  }
}
