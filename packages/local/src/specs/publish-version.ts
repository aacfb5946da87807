import { digest, ignoring, keyOf, kinds } from "@fnexec/core";
import type { FunctionVersionResource, KubeClient, KubeObject, OwnerReference } from "@fnexec/core";
import type { SpecObject } from "./spec-objects.js";

/** A cluster may drop or default fields of a snapshot, so the digest of what was written is kept. */
const DIGEST_ANNOTATION = "fnexec/snapshot-digest";

/**
 * Creates a FunctionVersion for the Function that is on the cluster, and resolves to a reference to
 * it. A version that exists keeps its spec: if the entry's differs, this rejects.
 */
export async function publishVersion(
  kube: KubeClient,
  { object }: SpecObject,
): Promise<OwnerReference> {
  const { metadata } = object;
  const spec = object.spec as FunctionVersionResource["spec"];
  const fn = await kube.get(kinds.Function, { ...metadata, name: spec.functionName });
  if (fn.metadata.deletionTimestamp) {
    throw new Error(`Function ${keyOf(fn.metadata)} is being deleted`);
  }
  const frozenAs = digest([spec.functionName, spec.snapshot]);
  const annotations = { ...metadata.annotations, [DIGEST_ANNOTATION]: frozenAs };

  const live = await ignoring(kube.get(kinds.FunctionVersion, metadata), "not_found");
  const isOfEarlierFunction =
    live?.spec.functionName === spec.functionName && live.spec.functionUID !== fn.metadata.uid;
  if (isOfEarlierFunction) {
    await ignoring(kube.delete(kinds.FunctionVersion, metadata), "not_found");
  } else if (live) {
    if (live.metadata.annotations?.[DIGEST_ANNOTATION] !== frozenAs) {
      throw new Error(
        `${metadata.name} is published with another snapshot or other code, and a version ` +
          "cannot change. Undo the edit, or give this version a new name",
      );
    }
    const patch = { metadata: { labels: metadata.labels, annotations } };
    return referenceTo("FunctionVersion", await kube.patch(kinds.FunctionVersion, metadata, patch));
  }

  // Fission's own CRD requires the last three fields.
  const completed = {
    ...spec,
    functionUID: fn.metadata.uid,
    functionGeneration: spec.functionGeneration ?? fn.metadata.generation,
    sequence: spec.sequence ?? Number(/v([1-9]\d{0,8})$/.exec(metadata.name)?.[1] ?? 1),
    packageDigest: spec.packageDigest ?? "",
    publishedAt: spec.publishedAt ?? new Date().toISOString(),
  };
  const created = await kube.create(kinds.FunctionVersion, {
    ...object,
    metadata: { ...metadata, annotations, ownerReferences: [referenceTo("Function", fn)] },
    spec: completed,
  });
  return referenceTo("FunctionVersion", created);
}

function referenceTo(kind: "Function" | "FunctionVersion", owner: KubeObject): OwnerReference {
  const { name, uid } = owner.metadata;
  return { apiVersion: kinds[kind].apiVersion, kind, name, uid };
}
