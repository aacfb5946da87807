import { isDeepStrictEqual } from "node:util";
import { describeObject, keyOf, onAbort, resolveReference } from "@fnexec/core";
import type { CatalogChange, FunctionResource, NamespacedName, Naming } from "@fnexec/core";
import { Activity, forEachYielding, MultiMap } from "@fnexec/core/internal";
import { unknownResource } from "../catalog/ownership.js";
import type { Departure } from "../catalog/ownership.js";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import type { Emitter } from "../events/event-bus.js";
import type { ConfigDigests } from "../functions/config-digests.js";
import { isEdited } from "../functions/revision.js";
import type { Revision } from "../functions/revision.js";
import type { StatusReporter } from "../status/status-reporter.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import type { Settings } from "../options.js";
import type { Services } from "../services/services.js";
import type { EnvironmentReconciler } from "./environment-reconciler.js";
import type { FunctionReconciler } from "./function-reconciler.js";
import type { HandOvers } from "./hand-overs.js";

interface RouterParts {
  catalog: ScopedCatalog;
  targets: Pick<TargetRegistry, "on" | "byUid" | "fresh" | "observe" | "markStale">;
  config: Pick<ConfigDigests, "on" | "watch">;
  services: Pick<Services, "on" | "cache" | "define" | "remove">;
  status: Pick<StatusReporter, "edited" | "forget">;
  handOvers: Pick<HandOvers, "note" | "forget">;
  functions: Pick<FunctionReconciler, "queue" | "noteDeparture" | "serviceAdded">;
  environments: Pick<EnvironmentReconciler, "on" | "queue" | "track">;
  namespaces: Pick<ServedNamespaces, "has" | "notServed">;
  settings: Pick<Settings, "sweep">;
  naming: Pick<Naming, "finalizer">;
  events: Emitter;
  signal: AbortSignal;
}

/**
 * Says what follows each change of a Function, Environment, Secret or ConfigMap. The record of
 * services changes at once, so that no caller gets an outdated pod. Strategies hear through a queue.
 */
export class ChangeRouter {
  /** Changes that concern many functions, and are still being passed on. */
  readonly activity = new Activity();
  readonly #parts: RouterParts;
  /** From the description of an object to the UIDs of the targets that depend on it. */
  readonly #dependents = new MultiMap<string>();

  constructor(parts: RouterParts) {
    const { targets, config, services, environments, handOvers, functions } = parts;
    this.#parts = parts;
    targets.on("revised", (current, previous) => this.#revised(current, previous));
    targets.on("removed", (last, departure) => this.#removed(last, departure));
    config.on("changed", (object) => this.#dependencyChanged(object));
    environments.on("removed", (name) => this.#dependencyChanged(describeEnvironment(name)));
    services.on("added", ({ function: fn }) => functions.serviceAdded(fn));
    services.on("removed", ({ function: fn, service }) => {
      if (handOvers.note(fn.uid, service.strategy)) functions.queue.add(fn);
    });
  }

  /** Follows the catalog until the term ends. Resolves when all that it holds now is taken in. */
  start(): Promise<void> {
    const unsubscribe = this.#parts.catalog.subscribe((change) => this.#catalogChanged(change));
    onAbort(this.#parts.signal, unsubscribe);
    return this.load();
  }

  /** Takes in the catalog's resources, of one namespace or of all. */
  async load(namespace?: string): Promise<void> {
    const { catalog, functions, settings, naming, signal } = this.#parts;
    const isWanted = (name: NamespacedName): boolean => !namespace || name.namespace === namespace;
    for (const current of catalog.listEnvironments()) {
      if (isWanted(current.metadata)) this.#catalogChanged({ kind: "Environment", current });
    }
    const takeIn = (fn: FunctionResource | undefined): void => {
      if (!fn?.metadata || !isWanted(fn.metadata)) return;
      const { metadata } = fn;
      // Looked up again, since it may have changed while others were being taken in.
      const current = catalog.getFunction(metadata);
      if (current) return this.#catalogChanged({ kind: "Function", current });
      // It left the selector while no executor ran. Our finalizer would hold up its deletion.
      if (catalog.isSelected(fn) || !metadata.finalizers?.includes(naming.finalizer)) return;
      if (!settings.sweep.dryRun || metadata.deletionTimestamp) functions.queue.verify(metadata);
    };
    await forEachYielding(catalog.candidates(namespace), takeIn, signal);
  }

  #catalogChanged(change: CatalogChange): void {
    const { targets, functions, environments } = this.#parts;
    const { metadata } = (change.current ?? change.previous)!;
    if (change.kind === "Environment") {
      if (change.current) environments.track(change.current);
      environments.queue.add(metadata);
      return this.#dependencyChanged(describeEnvironment(metadata));
    }
    if (change.current) targets.observe(change.current);
    else targets.markStale(metadata.uid);
    // A new revision has queued the function already. Any other outcome calls for a live read.
    const isTakenIn = targets.fresh(keyOf(metadata))?.function.uid === metadata.uid;
    if (!isTakenIn) functions.queue.add(metadata);
  }

  #revised(current: Revision, previous: Revision | undefined): void {
    const { services, status, handOvers, functions, signal } = this.#parts;
    const { uid } = current.function;
    if (signal.aborted) return;
    if (!previous || isEdited(previous, current)) {
      if (previous) this.#indexDependencies(previous.fn, "delete");
      this.#indexDependencies(current.fn, "add");
      for (const strategy of previous?.strategy?.members ?? []) handOvers.note(uid, strategy);
      status.edited(uid);
      services.define(current);
    } else if (differsInStatusAlone(previous.fn, current.fn)) return;
    functions.queue.add(current.function);
  }

  #removed({ fn, function: identity }: Revision, departure: Departure): void {
    const { services, status, handOvers, functions, namespaces, events } = this.#parts;
    const error = namespaces.has(identity.namespace)
      ? unknownResource("Function", identity, departure)
      : namespaces.notServed(identity.namespace);
    this.#indexDependencies(fn, "delete");
    services.remove(identity.uid, error, departure === "gone" ? "deleted" : undefined);
    status.forget(identity.uid);
    handOvers.forget(identity.uid);
    functions.noteDeparture(fn, departure);
    functions.queue.add(identity);
    events.emit("functionRemoved", { function: identity });
  }

  #dependencyChanged(object: string): void {
    const { targets, services, functions, signal } = this.#parts;
    const refresh = (uid: string): void => {
      const revision = targets.byUid(uid);
      services.cache.endBackoff(uid);
      if (revision) functions.queue.add(revision.function);
    };
    void this.activity.during(() => forEachYielding(this.#dependents.get(object), refresh, signal));
  }

  #indexDependencies(fn: FunctionResource, change: "add" | "delete"): void {
    const environment = resolveReference(fn, fn.spec.environment);
    const objects = this.#parts.config.watch(fn);
    if (environment) objects.push(describeEnvironment(environment));
    for (const object of objects) this.#dependents[change](object, fn.metadata.uid);
  }
}

const describeEnvironment = (name: NamespacedName): string => describeObject("Environment", name);

/** A reconcile may write the status, so one that followed each such write could go on for ever. */
function differsInStatusAlone(before: FunctionResource, after: FunctionResource): boolean {
  if (isDeepStrictEqual(before.status, after.status)) return false;
  const withoutStatus = ({ metadata, spec }: FunctionResource) => ({
    metadata: { ...metadata, resourceVersion: undefined, managedFields: undefined },
    spec,
  });
  return isDeepStrictEqual(withoutStatus(before), withoutStatus(after));
}
