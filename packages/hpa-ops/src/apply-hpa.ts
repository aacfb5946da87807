import {
  ExecutorError,
  describeObject,
  digest,
  ignoring,
  isKubeError,
  kinds,
  mergeMetadata,
} from "@fnexec/core";
import type { Draft, HorizontalPodAutoscaler, KubeClient, Labels } from "@fnexec/core";
import { sameSpec } from "./same-spec.js";

export interface ApplyHpaOptions {
  /** The autoscaler as a cache has it, or `null` if the cache has none. Left out: it is read. */
  live?: HorizontalPodAutoscaler | null;
  /** Annotations that go with every write, but never cause one. */
  stamp?: Labels;
  signal?: AbortSignal;
}

export interface AppliedHpa {
  hpa: HorizontalPodAutoscaler;
  result: "created" | "updated" | "exists";
}

const KIND = kinds.HorizontalPodAutoscaler;
const MAX_ATTEMPTS = 5;

/**
 * Creates the autoscaler, or adopts and updates the one of that name, under a precondition. Writes
 * nothing when nothing differs. Labels and annotations that others added stay. Rejects with a
 * `KubeError`, or with `cluster_refused` if the name is that of someone else's autoscaler.
 */
export async function applyHpa(
  kube: KubeClient,
  desired: Draft<HorizontalPodAutoscaler>,
  options: ApplyHpaOptions = {},
): Promise<AppliedHpa> {
  const { namespace, name = "" } = desired.metadata;
  const read = (): Promise<HorizontalPodAutoscaler | undefined> =>
    ignoring(kube.get(KIND, { namespace, name }, { signal: options.signal }), "not_found");
  let live = options.live === undefined ? await read() : (options.live ?? undefined);
  for (let attempt = 1; ; attempt++) {
    try {
      return await applyOnce(kube, desired, live, options);
    } catch (error) {
      const stale = live
        ? isKubeError(error, "conflict", "not_found")
        : isKubeError(error, "already_exists");
      if (!stale || attempt === MAX_ATTEMPTS) throw error;
    }
    live = await read();
  }
}

async function applyOnce(
  kube: KubeClient,
  desired: Draft<HorizontalPodAutoscaler>,
  live: HorizontalPodAutoscaler | undefined,
  { stamp, signal }: ApplyHpaOptions,
): Promise<AppliedHpa> {
  const merged = mergeMetadata(desired.metadata, live?.metadata);
  const metadata = { ...merged, annotations: { ...merged.annotations, ...stamp } };
  if (!live) {
    return {
      hpa: await kube.create(KIND, { ...desired, metadata }, { signal }),
      result: "created",
    };
  }
  if (isForeign(live, desired)) {
    throw new ExecutorError(`it belongs to ${live.spec.scaleTargetRef.name}, and is left alone`, {
      code: "cluster_refused",
      phase: "provision",
      object: describeObject(KIND.kind, live.metadata),
    });
  }
  if (sameSpec(desired.spec, live.spec) && digest(merged) === digest(live.metadata)) {
    return { hpa: live, result: "exists" };
  }
  const hpa = await kube.update(KIND, { ...live, metadata, spec: desired.spec }, { signal });
  return { hpa, result: "updated" };
}

/** It scales something else, and lacks the labels that would show that to be a hand edit. */
function isForeign(
  live: HorizontalPodAutoscaler,
  desired: Draft<HorizontalPodAutoscaler>,
): boolean {
  if (live.spec.scaleTargetRef.name === desired.spec.scaleTargetRef.name) return false;
  const labels = Object.entries(desired.metadata.labels ?? {});
  return (
    labels.length === 0 || labels.some(([key, value]) => live.metadata.labels?.[key] !== value)
  );
}
