import { ExecutorError, parseLabelSelector } from "@fnexec/core";
import type {
  CatalogChange,
  CatalogReader,
  Clock,
  Condition,
  EnvironmentResource,
  FunctionResource,
  FunctionStatus,
  KubeObject,
  NamespacedName,
} from "@fnexec/core";
import { withinDeadline } from "@fnexec/core/internal";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import { unknownResource } from "./ownership.js";
import type { Ownership } from "./ownership.js";
import type { TargetCatalog } from "./version-targets.js";
import { wellFormed } from "./well-formed.js";

/** An app's catalog may never answer, and nothing may wait for it without bound. */
export const CALL_TIMEOUT_MS = 30_000;

interface ScopeParts {
  namespaces: Pick<ServedNamespaces, "has">;
  clock: Clock;
}

/** The part of a catalog that one executor serves. */
export class ScopedCatalog implements CatalogReader {
  readonly #source: TargetCatalog;
  readonly #isSelected: ReturnType<typeof parseLabelSelector>;
  readonly #parts: ScopeParts;

  constructor(source: TargetCatalog, labelSelector: string | undefined, parts: ScopeParts) {
    this.#source = source;
    this.#isSelected = parseLabelSelector(labelSelector);
    this.#parts = parts;
  }

  getFunction = (name: NamespacedName) => this.#served(this.#source.getFunction(name));
  getEnvironment = (name: NamespacedName) => this.#living(this.#source.getEnvironment(name));
  listFunctions = () => this.#source.listFunctions().flatMap((it) => this.#served(it) ?? []);
  listEnvironments = () => this.#source.listEnvironments().flatMap((it) => this.#living(it) ?? []);

  listAliases = (fn: NamespacedName) => this.#source.versions?.listAliases(fn) ?? [];
  versionsOf = ({ namespace, name }: NamespacedName) =>
    (this.#source.versions?.listVersions({ namespace, name }) ?? []).flatMap(
      (it) => this.getFunction({ namespace, name: `${name}:${it.name}` }) ?? [],
    );

  locateFunction = (name: NamespacedName, signal?: AbortSignal) =>
    this.#locate(name, (until) => this.#source.readFunction(name, until), signal);
  locateEnvironment = (name: NamespacedName, signal?: AbortSignal) =>
    this.#locate(name, (until) => this.#source.readEnvironment(name, until), signal);
  readFunction = async (name: NamespacedName, signal?: AbortSignal) =>
    unlessAnothers("Function", name, await this.locateFunction(name, signal));
  readEnvironment = async (name: NamespacedName, signal?: AbortSignal) =>
    unlessAnothers("Environment", name, await this.locateEnvironment(name, signal));

  /** For taking in by steps. It includes what is not served, or has changed since the iteration began. */
  candidates = (namespace?: string) =>
    this.#source.eachTarget?.(namespace) ?? this.#source.listFunctions();
  isSelected = ({ metadata }: KubeObject) => this.#isSelected(metadata.labels);

  subscribe(listener: (change: CatalogChange) => void) {
    return this.#source.subscribe(({ kind, ...change }) => {
      const shown = (it?: KubeObject) =>
        kind === "Environment" ? this.#living(it) : this.#served(it);
      const [previous, current] = [shown(change.previous), shown(change.current)];
      if (previous || current) listener({ kind, previous, current } as CatalogChange);
    });
  }

  ownerReferenceOf(owner: FunctionResource | EnvironmentResource) {
    return this.#source.ownerReferenceOf?.(owner);
  }

  async setCondition(fn: FunctionResource, condition: Condition, signal: AbortSignal) {
    await this.#call(() => this.#source.setCondition?.(fn, condition), signal);
  }

  /** A catalog that has only `setCondition` gets the conditions, and none of the counts. */
  async setStatus(fn: FunctionResource, status: FunctionStatus, signal: AbortSignal) {
    const source = this.#source;
    await this.#call(async (until) => {
      if (source.setStatus) return source.setStatus(fn, status, until);
      for (const condition of status.conditions ?? []) await source.setCondition?.(fn, condition);
    }, signal);
  }

  async setFinalizer(fn: FunctionResource, name: string, isPresent: boolean, signal: AbortSignal) {
    if (!this.#source.setFinalizer) return;
    await this.#call(() => this.#source.setFinalizer?.(fn, name, isPresent), signal);
  }

  async #locate<T extends KubeObject>(
    { namespace }: NamespacedName,
    read: (signal: AbortSignal) => Promise<T | undefined>,
    signal: AbortSignal | undefined,
  ): Promise<Ownership<T>> {
    const { namespaces } = this.#parts;
    const live = namespaces.has(namespace) ? await this.#call(read, signal) : undefined;
    // Asked again, since the namespace may have been removed during the read.
    if (!namespaces.has(namespace)) return { is: "anothers" };
    if (!live) return { is: "gone" };
    const resource = wellFormed(live);
    if (resource.metadata.deletionTimestamp) return { is: "gone", resource };
    return { is: this.#isSelected(resource.metadata.labels) ? "mine" : "anothers", resource };
  }

  #call<T>(work: (signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    const deadline = { clock: this.#parts.clock, afterMs: CALL_TIMEOUT_MS, reason: catalogTimeout };
    return withinDeadline(work, deadline, signal);
  }

  #served<T extends KubeObject>(resource: T | undefined): T | undefined {
    const isServed = resource?.metadata && this.#parts.namespaces.has(resource.metadata.namespace);
    return isServed && this.#isSelected(resource.metadata.labels)
      ? wellFormed(resource)
      : undefined;
  }

  #living<T extends KubeObject>(resource: T | undefined): T | undefined {
    return resource?.metadata?.deletionTimestamp ? undefined : this.#served(resource);
  }
}

export function catalogTimeout(): ExecutorError {
  const reason = `the catalog did not answer within ${CALL_TIMEOUT_MS / 1000} s`;
  return new ExecutorError(reason, { code: "timeout", phase: "lookup", retryable: true });
}

/** An empty answer lets a strategy destroy workloads, so another executor's resource must reject. */
function unlessAnothers<T>(kind: CatalogChange["kind"], name: NamespacedName, live: Ownership<T>) {
  if (live.is === "anothers") throw unknownResource(kind, name, live.is);
  return live.is === "mine" ? live.resource : undefined;
}
