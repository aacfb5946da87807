import {
  ExecutorError,
  KubeError,
  describeObject,
  ignoring,
  isKubeError,
  mergeMetadata,
} from "@fnexec/core";
import type { Draft, DraftMeta, KubeObject, ResourceKind, StrategyHost } from "@fnexec/core";
import { sameJson } from "./same-json.js";

/** The part of a host that writing objects takes. */
export type WritingHost = Pick<StrategyHost, "kube" | "naming" | "instanceId">;

export type ApplyResult = "created" | "updated" | "exists";

interface Application<T extends KubeObject> {
  kind: ResourceKind<T>;
  desired: Draft<T>;
  /** As last seen, perhaps by a cache that lags. */
  live: T | undefined;
  /** What the object should become, given how it is. Its metadata has already been merged. */
  revise: (live: T, merged: Draft<T>) => Draft<T>;
  /** Completes a new object. */
  initialize?: (draft: Draft<T>) => Draft<T>;
  signal: AbortSignal | undefined;
}

const MAX_ATTEMPTS = 5;

/** Creates the object, or updates it if it differs. When `live` proves stale, reads and retries. */
export async function applyObject<T extends KubeObject>(
  host: WritingHost,
  application: Application<T>,
): Promise<{ object: T; result: ApplyResult }> {
  const { kind, desired, signal } = application;
  let { live } = application;
  for (let attempt = 1; ; attempt++) {
    try {
      return await applyOnce(host, application, live);
    } catch (error) {
      const stale = live
        ? isKubeError(error, "conflict", "not_found")
        : isKubeError(error, "already_exists");
      if (!stale || attempt === MAX_ATTEMPTS) throw error;
    }
    const { namespace, name = "" } = (live ?? desired).metadata;
    live = await ignoring(host.kube.get(kind, { namespace, name }, { signal }), "not_found");
    if (live) refuseForeign(host, application, live);
  }
}

async function applyOnce<T extends KubeObject>(
  host: WritingHost,
  { kind, desired, revise, initialize = (draft) => draft, signal }: Application<T>,
  live: T | undefined,
): Promise<{ object: T; result: ApplyResult }> {
  const { kube, naming, instanceId } = host;
  // The instance id never causes a write, so that a restart alone writes nothing.
  const { [naming.keys.instance]: _, ...annotations } = desired.metadata.annotations ?? {};
  const metadata = mergeMetadata({ ...desired.metadata, annotations }, live?.metadata);
  const stamped = (draft: Draft<T>): Draft<T> =>
    withAnnotations(draft, { [naming.keys.instance]: instanceId });
  if (!live) {
    const object = await kube.create(kind, stamped(initialize({ ...desired, metadata })), {
      signal,
    });
    return { object, result: "created" };
  }
  if (live.metadata.deletionTimestamp) {
    throw new KubeError("conflict", `${describeObject(kind.kind, live.metadata)} is being deleted`);
  }
  const revised = revise(live, { ...live, metadata });
  if (sameJson(revised, live)) return { object: live, result: "exists" };
  return { object: await kube.update(kind, stamped(revised), { signal }), result: "updated" };
}

/** One of ours may have lost its labels to a hand edit, but names its owner somewhere still. */
function refuseForeign<T extends KubeObject>(
  { naming: { keys } }: WritingHost,
  { kind, desired }: Application<T>,
  live: T,
): void {
  const { labels = {} } = desired.metadata;
  const ownerUid = labels[keys.functionUid] ?? labels[keys.environmentUid];
  if (!ownerUid || JSON.stringify(live).includes(JSON.stringify(ownerUid))) return;
  throw new ExecutorError("the name is taken by an object that was made for something else", {
    code: "cluster_refused",
    phase: "provision",
    object: describeObject(kind.kind, live.metadata),
  });
}

export function withAnnotations<T extends { metadata?: DraftMeta }>(
  object: T,
  added: Record<string, string>,
): T {
  const annotations = { ...object.metadata?.annotations, ...added };
  return { ...object, metadata: { ...object.metadata, annotations } };
}
