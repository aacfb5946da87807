import { ignoring, isKubeError } from "@fnexec/core";
import type { KubeClient, KubeObject, ResourceKind } from "@fnexec/core";

/** A merge patch. Null removes a key. */
interface Patch {
  metadata?: object;
  spec?: object;
}

/** Patches this very object. Resolves to nothing if it is gone, or was replaced under its name. */
export async function patchUnlessGone<T extends KubeObject>(
  kube: KubeClient,
  kind: ResourceKind<T>,
  { metadata }: T,
  change: Patch,
  signal: AbortSignal | undefined,
): Promise<T | undefined> {
  const patch = { ...change, metadata: { ...change.metadata, uid: metadata.uid } };
  try {
    return await ignoring(kube.patch(kind, metadata, patch, { signal }), "not_found");
  } catch (error) {
    // A wrong UID gets these answers, but so does a patch that an admission webhook refuses.
    if (!isKubeError(error, "conflict", "invalid")) throw error;
    const live = await ignoring(kube.get(kind, metadata, { signal }), "not_found");
    if (live?.metadata.uid === metadata.uid) throw error;
    return undefined;
  }
}
