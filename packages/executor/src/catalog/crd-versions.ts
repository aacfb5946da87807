import { abortable, ignoring, kinds, keyOf, onAbort } from "@fnexec/core";
import type {
  AliasRecord,
  Change,
  Clock,
  FunctionAliasResource,
  FunctionVersionResource,
  KubeClient,
  KubeObject,
  NamespacedName,
  Unsubscribe,
  VersionCatalog,
  VersionRecord,
} from "@fnexec/core";
import { isDnsSubdomain } from "@fnexec/core/internal";
import type { OnDemandWatch, Watches } from "../cluster/watches.js";
import { withoutLastApplied } from "./last-applied.js";

/** How long a call waits for the cache to show an alias that a live read has found. */
const ALIAS_LAG_MS = 2000;

type OfFunction = FunctionVersionResource | FunctionAliasResource;

const REQUEST = {
  namespaces: "functions",
  showsUnserved: true,
  transform: withoutLastApplied,
  indexes: { function: (it: OfFunction) => [keyOf(functionOf(it))] },
} as const;

interface VersionParts {
  cluster: Pick<KubeClient, "get">;
  watches: Pick<Watches, "onDemand">;
  clock: Clock;
}

/**
 * The versions and aliases in Fission's custom resources. Fission v1.27.0 has neither their CRDs nor
 * a grant for them. So a watch that fails to open is not retried until somebody asks for a version.
 */
export class CrdVersions implements VersionCatalog {
  readonly #parts: VersionParts;
  readonly #versions: OnDemandWatch<FunctionVersionResource>;
  readonly #aliases: OnDemandWatch<FunctionAliasResource>;
  readonly #versionRecord = memoized(versionRecordOf);
  readonly #aliasRecord = memoized(aliasRecordOf);

  constructor(parts: VersionParts) {
    this.#parts = parts;
    this.#versions = parts.watches.onDemand<FunctionVersionResource>(
      kinds.FunctionVersion,
      REQUEST,
    );
    this.#aliases = parts.watches.onDemand<FunctionAliasResource>(kinds.FunctionAlias, REQUEST);
  }

  /**
   * Resolves when the caches cover the namespace, or its CRDs are known to be missing. Aliases come
   * first, so that a version is never taken for one that no alias names.
   */
  async open(namespace: string | undefined): Promise<void> {
    await ignoring(this.#aliases.open(namespace), "not_found");
    await ignoring(this.#versions.open(namespace), "not_found");
  }

  listVersions(fn: NamespacedName): VersionRecord[] {
    return this.#versions.cache.byIndex("function", keyOf(fn)).map(this.#versionRecord);
  }

  listAliases(fn: NamespacedName): AliasRecord[] {
    const aliases = this.#aliases.cache.byIndex("function", keyOf(fn)).map(this.#aliasRecord);
    // An alias that names a digest leads nowhere until Fission has resolved it.
    return aliases.filter((it) => it.version);
  }

  async readVersions(
    fn: NamespacedName,
    signal?: AbortSignal,
    wanted = "",
  ): Promise<VersionRecord[]> {
    if (!isDnsSubdomain(wanted)) return [];
    const name = { namespace: fn.namespace, name: wanted };
    const read = this.#parts.cluster.get(kinds.FunctionVersion, name, { signal });
    const version = await ignoring(read, "not_found");
    await abortable(this.open(fn.namespace), signal);
    if (version?.spec?.functionName === fn.name) return [versionRecordOf(version)];
    await this.#awaitAlias(name, signal);
    return [];
  }

  subscribe(listener: (fn: NamespacedName) => void): Unsubscribe {
    const tell = ({ previous, current }: Change<OfFunction>): void => {
      if (previous && previous.spec?.functionName !== current?.spec?.functionName) {
        listener(functionOf(previous));
      }
      if (current) listener(functionOf(current));
    };
    const stops = [this.#versions.cache.subscribe(tell), this.#aliases.cache.subscribe(tell)];
    return () => stops.forEach((stop) => stop());
  }

  /** The name may be that of an alias which was made a moment ago. Calls are routed by the cache. */
  async #awaitAlias(name: NamespacedName, signal: AbortSignal | undefined): Promise<void> {
    const { cluster, clock } = this.#parts;
    const { cache } = this.#aliases;
    if (cache.get(name)) return;
    const alias = await ignoring(cluster.get(kinds.FunctionAlias, name, { signal }), "not_found");
    if (!alias || cache.get(name)) return;
    const stops: Unsubscribe[] = [];
    await new Promise<void>((resolve) => {
      const timer = clock.setTimer(resolve, ALIAS_LAG_MS);
      stops.push(
        () => timer.cancel(),
        cache.subscribe(() => cache.get(name) && resolve()),
        onAbort(signal, resolve),
      );
    });
    for (const stop of stops) stop();
  }
}

function functionOf({ metadata, spec }: OfFunction): NamespacedName {
  return { namespace: metadata.namespace, name: spec?.functionName ?? "" };
}

function versionRecordOf({ metadata, spec }: FunctionVersionResource): VersionRecord {
  return {
    name: metadata.name,
    functionUid: spec.functionUID,
    generation: spec.functionGeneration ?? 0,
    // Fission keeps pods warm for the live function alone, although its snapshots copy this field.
    spec: { ...spec.snapshot, provisionedConcurrency: undefined },
  };
}

function aliasRecordOf({ metadata, spec, status }: FunctionAliasResource): AliasRecord {
  return {
    name: metadata.name,
    version: spec.version || status?.resolvedVersion || "",
    secondaryVersion: spec.secondaryVersion || undefined,
    weight: spec.weight ?? undefined,
    retainedVersion: status?.resolvedVersion,
  };
}

/** Gives the same record each time for the same cached object. */
function memoized<T extends KubeObject, R>(recordOf: (object: T) => R): (object: T) => R {
  const records = new WeakMap<T, R>();
  return (object) => {
    if (!records.has(object)) records.set(object, recordOf(object));
    return records.get(object)!;
  };
}
