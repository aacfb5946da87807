import {
  describeObject,
  digest,
  ExecutorError,
  ignoring,
  invalidSpec,
  keyOf,
  kinds,
  resolveReference,
} from "@fnexec/core";
import type {
  ConfigMap,
  EnvironmentResource,
  FunctionResource,
  NamespacedName,
  Reference,
  WatchCache,
} from "@fnexec/core";
import { SingleFlight } from "@fnexec/throttler";
import { viewOf } from "../cluster/owned-objects.js";
import type { Context } from "../context.js";

type ConfigKind = "Secret" | "ConfigMap";

interface ConfigReference extends NamespacedName {
  kind: ConfigKind;
  field: string;
}

/** What functions depend on: their Environment, Secrets and ConfigMaps. */
export class Dependencies {
  readonly #context: Context;
  readonly #signal: AbortSignal;
  readonly #onChange: (functionUid: string) => void;
  /** From a dependency's description to the UIDs of the functions that name it. */
  readonly #dependents = new Map<string, Set<string>>();
  /** Watched only once a function names one, so that others need no permission to. */
  readonly #caches: Partial<Record<ConfigKind, WatchCache<ConfigMap>>> = {};
  readonly #environmentReads = new SingleFlight<EnvironmentResource | undefined>();
  /** Copies in the catalog's cache that a live read has shown to be gone. */
  readonly #gone = new WeakSet<EnvironmentResource>();

  constructor(context: Context, signal: AbortSignal, onChange: (functionUid: string) => void) {
    this.#context = context;
    this.#signal = signal;
    this.#onChange = onChange;
  }

  track(previous: FunctionResource | undefined, current: FunctionResource | undefined): void {
    for (const key of previous ? this.#keysOf(previous) : []) {
      const dependents = this.#dependents.get(key);
      if (dependents?.delete(previous!.metadata.uid) && dependents.size === 0) {
        this.#dependents.delete(key);
      }
    }
    if (!current) return;
    for (const key of this.#keysOf(current)) {
      this.#dependents.set(
        key,
        (this.#dependents.get(key) ?? new Set<string>()).add(current.metadata.uid),
      );
    }
    for (const { kind } of configOf(current)) this.#cache(kind);
  }

  changed(kind: ConfigKind | "Environment", name: NamespacedName): void {
    for (const uid of this.#dependents.get(describeObject(kind, name)) ?? []) this.#onChange(uid);
  }

  cachedEnvironment(name: NamespacedName): EnvironmentResource | undefined {
    const cached = this.#context.catalog.getEnvironment(name);
    return cached && !this.#gone.has(cached) ? cached : undefined;
  }

  /** Passes over this copy until the cache replaces it. */
  disbelieve(cached: EnvironmentResource): void {
    this.#gone.add(cached);
  }

  async environmentOf(fn: FunctionResource, signal: AbortSignal): Promise<EnvironmentResource> {
    const { catalog } = this.#context;
    const object = describeObject("Function", fn.metadata);
    const name = resolveReference(fn, fn.spec.environment);
    if (!name) throw invalidSpec(object, "spec.environment.name", "is required");
    const environment =
      this.cachedEnvironment(name) ??
      (await this.#environmentReads.run(
        keyOf(name),
        () => catalog.readEnvironment(name, this.#signal),
        signal,
      ));
    if (environment) return environment;
    const details = {
      code: "unknown_environment",
      phase: "lookup",
      object,
      field: "spec.environment",
    } as const;
    throw new ExecutorError(`${describeObject("Environment", name)} does not exist`, details);
  }

  async configDigest(fn: FunctionResource, signal: AbortSignal): Promise<string> {
    const references = configOf(fn);
    if (references.length === 0) return "";
    return digest(await Promise.all(references.map((it) => this.#digestOf(fn, it, signal))));
  }

  async #digestOf(
    fn: FunctionResource,
    reference: ConfigReference,
    signal: AbortSignal,
  ): Promise<unknown> {
    const { kind, field } = reference;
    const places = this.#placesOf(reference);
    const cache = this.#cache(kind);
    const cached = places.map((place) => cache.get(place)?.data);
    const hasCopy = cached.some(Boolean);
    // Namespaces are listed one by one, and a digest of only some would pass for a change.
    if (hasCopy && cache.synced) return cached.filter(Boolean);
    const read = async (place: NamespacedName, index: number): Promise<unknown> => {
      if (cached[index]) return cached[index];
      const call = this.#context.kube.get<ConfigMap>(kinds[kind], place, { signal });
      const live = await ignoring(hasCopy ? ignoring(call, "forbidden") : call, "not_found");
      return live && digestOnly(live).data;
    };
    const found = (await Promise.all(places.map(read))).filter(Boolean);
    if (found.length > 0) return found;
    throw new ExecutorError(`${describeObject(kind, reference)} does not exist`, {
      code: "missing_dependency",
      phase: "validate",
      object: describeObject("Function", fn.metadata),
      field,
    });
  }

  #cache(kind: ConfigKind): WatchCache<ConfigMap> {
    if (this.#caches[kind]) return this.#caches[kind];
    const request = { namespaces: "both", transform: digestOnly, optional: true } as const;
    const cache = viewOf(this.#context.watches.get<ConfigMap>(kinds[kind], request), this.#signal);
    cache.subscribe(({ previous, current }) => {
      if (previous?.data?.digest !== current?.data?.digest) {
        this.changed(kind, (current ?? previous)!.metadata);
      }
    });
    return (this.#caches[kind] = cache);
  }

  /** A fetcher reads them beside the Function, a kubelet beside the pod. */
  #placesOf({ namespace, name }: NamespacedName): NamespacedName[] {
    return this.#context.namespaces
      .expand(namespace, "both")
      .map((place) => ({ namespace: place, name }));
  }

  #keysOf(fn: FunctionResource): string[] {
    const environment = resolveReference(fn, fn.spec.environment);
    const keys = configOf(fn).flatMap((it) =>
      this.#placesOf(it).map((place) => describeObject(it.kind, place)),
    );
    return environment ? [...keys, describeObject("Environment", environment)] : keys;
  }
}

function configOf(fn: FunctionResource): ConfigReference[] {
  const read = (
    kind: ConfigKind,
    field: string,
    list: Reference[] | null | undefined,
  ): ConfigReference[] =>
    (Array.isArray(list) ? list : []).flatMap((reference, index) => {
      const name = resolveReference(fn, reference);
      return name ? [{ ...name, kind, field: `${field}[${index}]` }] : [];
    });
  return [
    ...read("Secret", "spec.secrets", fn.spec.secrets),
    ...read("ConfigMap", "spec.configmaps", fn.spec.configmaps),
  ];
}

/**
 * Keeps no data, nor the annotations that may copy it. The UID salts the digest, which ends up on
 * pods, so that their readers cannot guess a weak password from it.
 */
function digestOnly({
  metadata: { name, namespace, uid, resourceVersion },
  data,
  binaryData,
}: ConfigMap): ConfigMap {
  return {
    metadata: { name, namespace, uid, resourceVersion },
    data: { digest: digest([uid, data ?? {}, binaryData ?? {}]) },
  };
}
