import { describeObject, ExecutorError, keyOf, parseKey, toExecutorError } from "@fnexec/core";
import type { Clock, FunctionId, NamespacedName } from "@fnexec/core";
import { TokenBucket, withinDeadline } from "@fnexec/core/internal";
import { SingleFlight, Throttler } from "@fnexec/throttler";
import { nameProblem, splitQualifier } from "../catalog/names.js";
import { unknownResource } from "../catalog/ownership.js";
import { CALL_TIMEOUT_MS, catalogTimeout } from "../catalog/scoped-catalog.js";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import type { Services } from "../services/services.js";
import { chooseVersion } from "./choose-version.js";
import type { Revision } from "./revision.js";
import type { TargetRegistry } from "./target-registry.js";

interface LookupParts {
  targets: Pick<TargetRegistry, "fresh" | "byName" | "versionsOf" | "read">;
  namespaces: Pick<ServedNamespaces, "has" | "joining" | "notServed">;
  catalog: Pick<ScopedCatalog, "listAliases">;
  services: { cache: Pick<Services["cache"], "knowsKey"> };
  clock: Clock;
}

/**
 * Finds the target that a caller names. Where the cache will not do, it reads the catalog. Callers
 * choose the names, so those reads are bounded: once too many have found nothing, the cache answers.
 */
export class FunctionLookup {
  readonly #parts: LookupParts;
  readonly #turns = new Throttler({ concurrency: 4 });
  /** By name, so that one name takes one turn however many call it. */
  readonly #reads = new SingleFlight<boolean>();
  /** Reads that find nothing: ten a second, after a burst of 100. */
  readonly #misses = new TokenBucket(10, 100);
  #readsResumeAt = -Infinity;

  constructor(parts: LookupParts) {
    this.#parts = parts;
  }

  /** The name of the target that a call goes to. For an alias, each call chooses anew. */
  route(id: FunctionId, affinityKey: string | undefined): string {
    const { targets } = this.#parts;
    const key = keyOfId(id);
    if (!key.includes(":") || generationOf(id) || targets.fresh(key)) return key;
    return this.#routeAlias(key, affinityKey);
  }

  /** Apart from `route`, so that a call of a plain name allocates nothing. */
  #routeAlias(key: string, affinityKey: string | undefined): string {
    const { targets, services } = this.#parts;
    const { fn, alias } = this.#aliasOf(key) ?? {};
    if (!alias) return key;
    const hasPodOfKey = (version: string): boolean =>
      services.cache.knowsKey(targets.byName(`${fn}:${version}`)?.function.uid ?? "", affinityKey);
    return `${fn}:${chooseVersion(alias, affinityKey, hasPodOfKey)}`;
  }

  /** Whether the name is an alias that shares its calls between two versions. */
  isSplit(id: FunctionId): boolean {
    const key = keyOfId(id);
    if (!key.includes(":") || this.#parts.targets.fresh(key)) return false;
    return Boolean(this.#aliasOf(key)?.alias?.secondaryVersion);
  }

  /** The warm path: the revision at a routed name, if nothing suggests that it is out of date. */
  find(key: string, id: FunctionId): Revision | undefined {
    const revision = this.#parts.targets.fresh(key);
    if (!revision || typeof id === "string") return revision;
    return generationOf(id) <= revision.generation && isNamedBy(revision, id)
      ? revision
      : undefined;
  }

  /** The known targets that a name covers: a function and its versions, or both sides of an alias. */
  targetsOf(id: FunctionId): Revision[] {
    const { targets } = this.#parts;
    const key = keyOfId(id);
    const named = targets.byName(key);
    const { fn, alias } = (!named && this.#aliasOf(key)) || {};
    // The versions of an earlier function of this name may not have been removed yet.
    const versions = targets.versionsOf(key).filter((it) => hasUid(it, named?.function ?? id));
    const covered = alias
      ? [alias.version, alias.secondaryVersion].map((side) => targets.byName(`${fn}:${side}`))
      : [named, ...versions];
    return [...new Set(covered)].flatMap((it) => (it && hasUid(it, id) ? it : []));
  }

  /** Like `find`, but may read the catalog. If that fails, a target that is known is served. */
  async resolve(
    key: string,
    id: FunctionId,
    signal: AbortSignal | undefined,
    affinityKey?: string,
  ): Promise<Revision> {
    const { targets, namespaces, clock } = this.#parts;
    const name = parseKey(key);
    const split = splitQualifier(name);
    const parts = split ? [split.fn, { ...name, name: split.qualifier }] : [name];
    const { field, reason } = (nameProblem(name) && parts.map(nameProblem).find(Boolean)) ?? {};
    if (reason) {
      throw new ExecutorError(reason, { code: "invalid_request", phase: "lookup", field });
    }
    const deadline = { clock, afterMs: CALL_TIMEOUT_MS, reason: catalogTimeout };
    const joining = namespaces.joining.get(name.namespace);
    if (joining) {
      const reason = () => namespaces.notServed(name.namespace);
      await withinDeadline(() => joining.firstTry, { ...deadline, reason }, signal);
    }
    if (!namespaces.has(name.namespace)) throw namespaces.notServed(name.namespace);

    let wasSkipped = false;
    const read = async (until: AbortSignal): Promise<void> => {
      // A read that began before this call may have missed what the caller has just written.
      for (let left = this.#reads.has(key) ? 2 : 1; left > 0 && !this.find(key, id); left--) {
        wasSkipped = !(await this.#reads.run(key, () => this.#read(name), until));
      }
    };
    const failure = await withinDeadline(read, deadline, signal).catch((error: unknown) =>
      toExecutorError(error, "lookup", describeObject("Function", name)),
    );
    signal?.throwIfAborted();
    const revision = targets.byName(key);
    if (revision && isNamedBy(revision, id)) return revision;
    // The read may have shown that the name is an alias.
    const routed = key === keyOfId(id) ? this.route(id, affinityKey) : key;
    if (routed !== key) return this.find(routed, id) ?? this.resolve(routed, id, signal);
    let unknown = unknownResource("Function", name, "gone");
    if (revision && hasUid(revision, id)) {
      const reason = `this version is of generation ${revision.generation}, not ${generationOf(id)}`;
      unknown = new ExecutorError(reason, unknown.toJSON());
    }
    // The cache alone has answered, and it may lag.
    throw failure ?? (wasSkipped ? unknown.with({ retryable: true, retryAfterMs: 1000 }) : unknown);
  }

  /** Resolves to whether the catalog was read. */
  #read(name: NamespacedName): Promise<boolean> {
    const { targets, clock } = this.#parts;
    const read = async (): Promise<boolean> => {
      if (clock.now() < this.#readsResumeAt) return false;
      const before = targets.fresh(keyOf(name));
      await targets.read(name).finally(() => {
        const isMiss = targets.fresh(keyOf(name)) === before;
        if (isMiss) this.#readsResumeAt = clock.now() + this.#misses.reserve(clock.now());
      });
      return true;
    };
    return this.#turns.run(read, { key: name.namespace });
  }

  #aliasOf(key: string) {
    const { fn, qualifier } = splitQualifier(parseKey(key)) ?? {};
    const alias = fn && this.#parts.catalog.listAliases(fn).find(({ name }) => name === qualifier);
    return fn && { fn: keyOf(fn), alias };
  }
}

function keyOfId(id: FunctionId): string {
  if (typeof id !== "string") return `${id?.namespace || "default"}/${id?.name ?? ""}`;
  return id.includes("/") ? id : `default/${id}`;
}

/** 0 if the caller gives none. A name with a generation is never taken for an alias. */
function generationOf(id: FunctionId): number {
  return typeof id === "string" ? 0 : (id?.generation ?? 0);
}

/** A deleted version's name can be used again, so a caller's generation must be the version's own. */
function isNamedBy(revision: Revision, id: FunctionId): boolean {
  const generation = revision.fn.version && generationOf(id);
  return hasUid(revision, id) && (!generation || generation === revision.generation);
}

/** A caller knows a version by its function's UID. */
function hasUid({ fn }: Revision, id: FunctionId): boolean {
  if (typeof id === "string" || !id.uid) return true;
  return id.uid === fn.metadata.uid || id.uid === fn.version?.function.uid;
}
