import { kinds } from "@fnexec/core";
import type {
  Clock,
  DeleteOptions,
  Draft,
  DraftMeta,
  KubeObject,
  MergePatch,
  ObjectName,
  Pod,
  ResourceKind,
} from "@fnexec/core";
import type { ImageVolumeOptions } from "../node/image-volumes.js";
import { admit } from "./admission.js";
import { Identifiers } from "./identifiers.js";
import { JOB_RULES } from "./job-rules.js";
import { copy, equal, mergePatch, timestamp } from "./json.js";
import { STANDARD_KINDS, customResource, droppingImageVolumes } from "./kind-rules.js";
import type { KindRules } from "./kind-rules.js";
import { ApiStore, isKind } from "./api-store.js";
import type { StoreWrite } from "./api-store.js";
import { refusals } from "./refusals.js";

/** The options of `startLocalCluster` that shape its API. */
export interface ApiOptions {
  /** More kinds to serve, as plain storage: your own CRDs, or `kinds.PodMetrics`. */
  extraKinds?: readonly ResourceKind[];
  /** Kinds to answer with `not_found`, as when their CRDs are missing. */
  withoutKinds?: readonly ResourceKind[];
  /** Refuses objects in a namespace that was never created. Default: it is made on first use. */
  strictNamespaces?: boolean;
  /** The most pods that one namespace may hold. Default: no limit. */
  podQuota?: number;
  /** How many changes of each kind a watch can catch up on. Default: 1,000. */
  watchHistory?: number;
  /** Decides UIDs and generated names. Default: 1 with simulated pods, else random. */
  seed?: number;
}

interface WriteOptions {
  subresource?: "status";
  by?: StoreWrite["by"];
}

type WithStatus = KubeObject & { status?: unknown };

/** The API's verbs, synchronous. They return stored objects, which nobody may change. */
export class ApiServer {
  readonly store = new ApiStore();
  podQuota: number;
  readonly #rules = new Map<string, KindRules>();
  readonly #clock: Clock;
  readonly #ids: Identifiers;
  readonly #strictNamespaces: boolean;

  constructor(clock: Clock, options: ApiOptions & ImageVolumeOptions) {
    this.#clock = clock;
    this.#ids = new Identifiers(options.seed ?? 1);
    this.#strictNamespaces = options.strictNamespaces ?? false;
    this.podQuota = options.podQuota ?? Infinity;
    // Jobs come first, so that a kind named Job in `extraKinds` replaces them with plain storage.
    const extraKinds = (options.extraKinds ?? []).map(customResource);
    for (const rules of [JOB_RULES, ...extraKinds, ...STANDARD_KINDS]) {
      const isGateOff = options.imageVolumes === "no-api";
      this.#rules.set(rules.kind.kind, isGateOff ? droppingImageVolumes(rules) : rules);
    }
    this.create(kinds.Namespace, { metadata: { name: "default" } });
    for (const { kind } of options.withoutKinds ?? []) this.#rules.delete(kind);
  }

  get servedKinds(): ResourceKind[] {
    return [...this.#rules.values()].map((rules) => rules.kind);
  }

  /** Throws `not_found` for a kind that is not served. */
  rulesOf(kind: ResourceKind): KindRules {
    const rules = this.#rules.get(kind.kind);
    if (!rules || !isKind(rules.kind, kind)) throw refusals.unknownKind();
    return rules;
  }

  get<T extends KubeObject>(kind: ResourceKind<T>, name: ObjectName): T {
    this.rulesOf(kind);
    const object = this.store.get(kind, name);
    if (!object) throw refusals.notFound(kind, name.name);
    return object;
  }

  create<T extends KubeObject>(
    kind: ResourceKind<T>,
    draft: NoInfer<Draft<T>>,
    { by = "cluster" }: WriteOptions = {},
  ): T {
    const rules = this.rulesOf(kind);
    const meta: DraftMeta = draft.metadata ?? {};
    if (meta.resourceVersion) {
      throw refusals.badRequest("resourceVersion should not be set on objects to be created");
    }
    if (kind.namespaced) this.#requireNamespace(meta.namespace);
    const metadata = {
      ...meta,
      name: meta.name || this.#generateName(kind, meta),
      namespace: kind.namespaced ? meta.namespace : undefined,
      uid: this.#ids.uid(),
      generation: rules.isNewGeneration && 1,
      creationTimestamp: timestamp(this.#clock.now()),
      deletionTimestamp: undefined,
      deletionGracePeriodSeconds: undefined,
    };
    const status = rules.status ? rules.status.initial : (draft as { status?: unknown }).status;
    const written = { ...draft, metadata, status } as unknown as T;
    const object = admit(rules, written, undefined, this.store.version);
    if (isKind(kind, kinds.Pod)) this.#requireQuota(object);
    if (this.store.get(kind, metadata)) throw refusals.exists(kind, metadata.name);
    return this.store.commit("ADDED", rules.kind, object, by) as T;
  }

  update<T extends KubeObject>(
    kind: ResourceKind<T>,
    draft: NoInfer<Draft<T>>,
    options: WriteOptions = {},
  ): T {
    const { namespace, name = "", uid, resourceVersion } = draft.metadata ?? {};
    const old = this.get(kind, { namespace, name });
    this.#require(kind, old, { uid });
    if (!resourceVersion && (this.rulesOf(kind).custom || isKind(kind, kinds.Lease))) {
      const fault = "metadata.resourceVersion: Invalid value: 0: must be specified for an update";
      throw refusals.invalid(kind, name, fault);
    }
    return this.#replace(kind, old, draft as T, options);
  }

  patch<T extends KubeObject>(
    kind: ResourceKind<T>,
    name: ObjectName,
    patch: MergePatch,
    options: WriteOptions = {},
  ): T {
    const old = this.get(kind, name);
    const next = mergePatch(old, patch) as T;
    if (next.metadata?.name !== old.metadata.name) {
      throw refusals.badRequest("the name of the object does not match the name on the URL");
    }
    return this.#replace(kind, old, next, options);
  }

  delete(kind: ResourceKind, name: ObjectName, options: DeleteOptions & WriteOptions = {}): void {
    const old = this.get(kind, name);
    this.#require(kind, old, options);
    const { deletionGracePeriodSeconds: pending, generation } = old.metadata;
    const seconds = isKind(kind, kinds.Pod) ? graceOf(old as Pod, options) : 0;
    const by = options.by ?? "cluster";
    if (seconds === 0 && !old.metadata.finalizers) {
      this.store.commit("DELETED", kind, old, by);
    } else if (pending === undefined || seconds < pending) {
      const metadata = {
        ...old.metadata,
        generation: generation && pending === undefined ? generation + 1 : generation,
        deletionTimestamp: timestamp(this.#clock.now() + seconds * 1000),
        deletionGracePeriodSeconds: seconds,
      };
      this.store.commit("MODIFIED", kind, { ...old, metadata }, by);
    }
  }

  /** For the cluster's own controllers, whose statuses need no checks and no copy. */
  setStatus<T extends WithStatus>(kind: ResourceKind<T>, old: T, status: T["status"]): void {
    if (!equal(old.status, status)) {
      this.store.commit("MODIFIED", kind, { ...old, status }, "cluster");
    }
  }

  #replace<T extends WithStatus>(kind: ResourceKind<T>, old: T, next: T, options: WriteOptions): T {
    const rules = this.rulesOf(kind);
    const { subresource, by = "cluster" } = options;
    if (subresource && !rules.status) throw refusals.unknownKind();
    const { name, namespace, uid, resourceVersion, generation } = old.metadata;
    this.#require(kind, old, { resourceVersion: next.metadata.resourceVersion });
    if (next.metadata.uid && next.metadata.uid !== uid) {
      const fault = `metadata.uid: Invalid value: "${next.metadata.uid}": field is immutable`;
      throw refusals.invalid(kind, name, fault);
    }

    let object: T = { ...old, status: copy(next.status) };
    if (!subresource) {
      const { creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds } = old.metadata;
      const metadata = {
        ...next.metadata,
        name,
        namespace,
        uid,
        resourceVersion,
        generation,
        creationTimestamp,
        deletionTimestamp,
        deletionGracePeriodSeconds,
      };
      const status = (rules.status ? old : next).status;
      object = admit(rules, { ...next, metadata, status }, old, this.store.version);
      if (rules.isNewGeneration?.(object, old)) object.metadata.generation = generation! + 1;
    }
    if (equal(object, old)) return old;
    const { deletionGracePeriodSeconds, finalizers } = object.metadata;
    const finalized = deletionGracePeriodSeconds === 0 && !finalizers;
    return this.store.commit(finalized ? "DELETED" : "MODIFIED", kind, object, by);
  }

  #require(kind: ResourceKind, { metadata }: KubeObject, wanted: DeleteOptions): void {
    if (wanted.uid && wanted.uid !== metadata.uid) {
      const why = `Precondition failed: UID in precondition: ${wanted.uid}, UID in object meta: ${metadata.uid}`;
      throw refusals.conflict(kind, metadata.name, why);
    }
    if (wanted.resourceVersion && wanted.resourceVersion !== metadata.resourceVersion) {
      throw refusals.conflict(kind, metadata.name, "the object has been modified");
    }
  }

  #requireNamespace(name: string | undefined): void {
    if (!name) throw refusals.badRequest("an empty namespace may not be set during creation");
    if (this.store.get(kinds.Namespace, { name })) return;
    if (this.#strictNamespaces) throw refusals.notFound(kinds.Namespace, name);
    this.create(kinds.Namespace, { metadata: { name } });
  }

  #requireQuota({ metadata }: KubeObject): void {
    if (this.podQuota === Infinity) return;
    const used = this.store
      .list(kinds.Pod, metadata.namespace)
      .filter((it) => !hasEnded(it)).length;
    if (used < this.podQuota) return;
    const why = `exceeded quota: local, requested: pods=1, used: pods=${used}, limited: pods=${this.podQuota}`;
    throw refusals.forbidden(kinds.Pod, metadata.name, why);
  }

  #generateName(kind: ResourceKind, { namespace, generateName }: DraftMeta): string {
    if (!generateName) return "";
    for (;;) {
      const name = generateName.slice(0, 58) + this.#ids.suffix();
      if (!this.store.get(kind, { namespace, name })) return name;
    }
  }
}

/** Whether none of the pod's containers will run again. */
export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Failed" || status?.phase === "Succeeded";
}

function graceOf(pod: Pod, { gracePeriodSeconds }: DeleteOptions): number {
  if (!pod.spec.nodeName || hasEnded(pod)) return 0;
  return Math.max(0, gracePeriodSeconds ?? pod.spec.terminationGracePeriodSeconds ?? 0);
}
