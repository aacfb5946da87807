import { declaredFunction, digest, identityOf, keyOf } from "@fnexec/core";
import type {
  Catalog,
  FunctionResource,
  FunctionSpec,
  NamespacedName,
  Naming,
  VersionCatalog,
  VersionRecord,
} from "@fnexec/core";
import { versionKey } from "@fnexec/core/internal";
import { splitQualifier } from "./names.js";
import { withoutPolicy } from "./policy.js";

export interface TargetCatalog extends Catalog {
  /**
   * As `listFunctions`, but a function's versions are made only when the iteration reaches it, and with
   * `namespace` only for those in it. A subscriber hears of a version's end if it was told of the
   * version, or if this has yielded it since it subscribed.
   */
  eachTarget?(namespace?: string): Iterable<FunctionResource>;
}

/**
 * Shows each version as a function of its own, named `function:version`. So the runtime and every
 * strategy give a version its own pods, limits and objects without knowing what a version is.
 */
export function withVersionTargets(
  catalog: Catalog,
  versions: VersionCatalog,
  naming: Naming,
): TargetCatalog {
  const memo = new WeakMap<VersionRecord, { from: FunctionResource; target: FunctionResource }>();
  /** For each subscriber, by the function's name: the targets of which it knows. */
  const subscribers = new Set<Map<string, FunctionResource[]>>();

  function targetsOf(fn: FunctionResource | undefined, records?: readonly VersionRecord[]) {
    if (!fn?.metadata) return [];
    const own = (records ?? versions.listVersions(fn.metadata)).filter(
      (it) => it.functionUid === fn.metadata.uid,
    );
    const aliases = own.length > 0 ? versions.listAliases(fn.metadata) : [];
    return own.map((record) => {
      const isAliased = aliases.some((it) =>
        [it.version, it.secondaryVersion, it.retainedVersion].includes(record.name),
      );
      const last = memo.get(record);
      if (last?.from === fn && last.target.version?.isAliased === isAliased) return last.target;
      const target = targetOf(fn, record, isAliased, naming);
      memo.set(record, { from: fn, target });
      return target;
    });
  }

  const named = (targets: FunctionResource[], { name }: NamespacedName) =>
    targets.find((it) => it.metadata.name === name);

  return {
    getFunction(name) {
      const [exact, split] = [catalog.getFunction(name), splitQualifier(name)];
      return exact ?? (split && named(targetsOf(catalog.getFunction(split.fn)), name));
    },
    listFunctions: () => catalog.listFunctions().flatMap((fn) => [fn, ...targetsOf(fn)]),
    *eachTarget(namespace) {
      for (const fn of catalog.listFunctions()) {
        yield fn;
        if (!fn?.metadata || (namespace && fn.metadata.namespace !== namespace)) continue;
        const [key, targets] = [keyOf(fn.metadata), targetsOf(catalog.getFunction(fn.metadata))];
        if (targets.length === 0) continue;
        for (const announced of subscribers) if (!announced.has(key)) announced.set(key, targets);
        yield* targets;
      }
    },
    async readFunction(name, signal) {
      const [exact, split] = [await catalog.readFunction(name, signal), splitQualifier(name)];
      if (exact || !split) return exact;
      const fn = await catalog.readFunction(split.fn, signal);
      const records = fn && (await versions.readVersions(fn.metadata, signal, split.qualifier));
      return named(targetsOf(fn, records), name);
    },
    getEnvironment: (name) => catalog.getEnvironment(name),
    listEnvironments: () => catalog.listEnvironments(),
    readEnvironment: (name, signal) => catalog.readEnvironment(name, signal),

    subscribe(listener) {
      const announced = new Map<string, FunctionResource[]>();
      subscribers.add(announced);
      const announceChanges = (name: NamespacedName): void => {
        const [before = [], after] = [
          announced.get(keyOf(name)),
          targetsOf(catalog.getFunction(name)),
        ];
        if (after.length > 0) announced.set(keyOf(name), after);
        else announced.delete(keyOf(name));
        const left = new Map(before.map((it) => [lifeOf(it), it]));
        const changes = after.map((current) => ({ previous: left.get(lifeOf(current)), current }));
        for (const it of after) left.delete(lifeOf(it));
        for (const previous of left.values()) listener({ kind: "Function", previous });
        for (const it of changes) {
          if (it.previous !== it.current) listener({ kind: "Function", ...it });
        }
      };
      const stops = [
        () => subscribers.delete(announced),
        versions.subscribe(announceChanges),
        catalog.subscribe((change) => {
          listener(change);
          const name = (change.current ?? change.previous)?.metadata;
          if (change.kind === "Function" && name) announceChanges(name);
        }),
      ];
      return () => stops.forEach((stop) => stop());
    },

    versions,
    // A version's objects belong to its function, whose status and finalizer are the live one's.
    ownerReferenceOf:
      catalog.ownerReferenceOf &&
      ((owner) => catalog.ownerReferenceOf!(declaredFunction(owner as FunctionResource))),
    setStatus:
      catalog.setStatus &&
      (async (fn, ...change) => (fn.version ? undefined : catalog.setStatus?.(fn, ...change))),
    setCondition: async (fn, condition) =>
      fn.version ? undefined : catalog.setCondition?.(fn, condition),
    setFinalizer:
      catalog.setFinalizer &&
      (async (fn, ...change) => (fn.version ? undefined : catalog.setFinalizer?.(fn, ...change))),
  };
}

/** A deleted version's name can be used again, and under Fission's naming its key then recurs too. */
function lifeOf({ metadata }: FunctionResource): string {
  return `${metadata.uid}/${metadata.generation}`;
}

/** The key is stored in labels and selectors, so the way it is made must never change. */
function keyOfVersion({ name, functionUid, generation, spec }: VersionRecord, naming: Naming) {
  if (naming.versionLabel) return versionKey(functionUid, name);
  return `${digest([functionUid, name, generation, withoutPolicy(spec)])}-${digest(functionUid)}`;
}

function targetOf(
  fn: FunctionResource,
  record: VersionRecord,
  isAliased: boolean,
  naming: Naming,
): FunctionResource {
  const { name, generation, spec, annotations = fn.metadata.annotations } = record;
  const metadata = {
    ...fn.metadata,
    name: `${fn.metadata.name}:${name}`,
    uid: keyOfVersion(record, naming),
    resourceVersion: `${fn.metadata.resourceVersion}-${digest([spec, isAliased])}`,
    generation,
    annotations,
  };
  const version = { name, function: identityOf(fn), isAliased };
  return { metadata, spec: isAliased ? spec : withNothingKept(spec), version };
}

/** A version that no alias names keeps nothing running while it is not called. */
function withNothingKept(spec: FunctionSpec): FunctionSpec {
  const { InvokeStrategy: invoke } = spec ?? {};
  const InvokeStrategy = invoke?.ExecutionStrategy?.MinScale
    ? { ...invoke, ExecutionStrategy: { ...invoke.ExecutionStrategy, MinScale: 0 } }
    : invoke;
  return { ...spec, InvokeStrategy, retainPods: undefined, provisionedConcurrency: undefined };
}
