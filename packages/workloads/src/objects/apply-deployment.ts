import {
  applyOwned,
  containsJson,
  patchUnlessGone,
  withAnnotations,
} from "@fnexec/controller/internal";
import { describeObject, ignoring, kinds, KubeError } from "@fnexec/core";
import type { Deployment, Draft, PodTemplate } from "@fnexec/core";
import type { WritingHost } from "./apply-service.js";
import {
  INPUTS_ANNOTATION,
  fitTemplate,
  isUnconfirmed,
  mayBeEdited,
  recordOfAccepting,
  recordOfSending,
} from "./template-record.js";

export interface ApplyDeploymentOptions {
  desired: Draft<Deployment>;
  /** As last seen, perhaps by a cache that lags. */
  live: Deployment | undefined;
  /** A digest of what the template is made from. Only a change of it rolls the pods. */
  inputs: string;
  /** Other digests that count as `inputs`, because an earlier release computed them differently. */
  formerInputs?: (live: Deployment) => string[];
  /** The count, or how to get it from a live one. Left out: a live Deployment keeps its count. */
  replicas?: number | ((live: number) => number);
  /** Asked of a Deployment with no recorded inputs: is its template known to be out of date? */
  isOutdated?: (template: PodTemplate) => boolean;
  /** Asked of any Deployment: must its template be rewritten, even if the inputs are the same? */
  mustReplace?: (template: PodTemplate) => boolean;
  /** Called if this call is what created the Deployment. */
  onCreated?: () => void;
  signal?: AbortSignal;
}

/**
 * Creates or updates a Deployment, and writes nothing when nothing differs. The template is
 * rewritten when `inputs` change or someone has edited it; one that another program made is
 * adopted as it stands. A live Deployment keeps its name, its selector, the pod labels that the
 * selector needs, and others' annotations. One that was made for another owner is refused with
 * `cluster_refused`.
 */
export async function applyDeployment(
  host: WritingHost,
  options: ApplyDeploymentOptions,
): Promise<Deployment> {
  const { desired, inputs, replicas = desired.spec.replicas, signal } = options;
  let { live } = options;
  if (live && isUnconfirmed(live)) {
    // Most likely the cache has seen the first of our two writes and not yet the second.
    live = await ignoring(host.kube.get(kinds.Deployment, live.metadata, { signal }), "not_found");
  }
  const { object, result } = await applyOwned(host, {
    kind: kinds.Deployment,
    desired,
    live,
    initialize: (draft) =>
      withAnnotations(
        { ...draft, spec: { ...draft.spec, replicas: countFrom(0, replicas) } },
        { [INPUTS_ANNOTATION]: inputs, ...recordOfSending(draft.spec.template) },
      ),
    revise: (current, merged) => revise(current, merged, options),
    signal,
  });
  if (result === "created") options.onCreated?.();
  if (!isUnconfirmed(object)) return object;
  const annotations = recordOfAccepting(object, desired.spec.template);
  const patch = { metadata: { annotations } };
  const confirmed = await patchUnlessGone(host.kube, kinds.Deployment, object, patch, signal);
  if (confirmed) return confirmed;
  // The API server has refused nothing, so the caller is to try again.
  const what = describeObject("Deployment", object.metadata);
  throw new KubeError("conflict", `${what} was deleted while it was being written`);
}

function revise(
  live: Deployment,
  merged: Draft<Deployment>,
  options: ApplyDeploymentOptions,
): Draft<Deployment> {
  const { desired, inputs, replicas = live.spec.replicas } = options;
  const {
    template,
    strategy,
    revisionHistoryLimit = live.spec.revisionHistoryLimit,
  } = desired.spec;
  const rewrite = needsRewrite(live, options);
  const spec: Deployment["spec"] = {
    ...live.spec,
    replicas: countFrom(live.spec.replicas ?? 1, replicas),
    revisionHistoryLimit,
    paused: live.spec.paused ? undefined : live.spec.paused,
    strategy:
      !strategy || containsJson(live.spec.strategy, strategy) ? live.spec.strategy : strategy,
    template: rewrite ? fitTemplate(live, template) : live.spec.template,
  };
  const record = rewrite ? recordOfSending(template) : recordOfAccepting(live, template);
  return withAnnotations({ ...merged, spec }, { [INPUTS_ANNOTATION]: inputs, ...record });
}

function needsRewrite(live: Deployment, options: ApplyDeploymentOptions): boolean {
  if (options.mustReplace?.(live.spec.template)) return true;
  const inputs = live.metadata.annotations?.[INPUTS_ANNOTATION];
  if (inputs === undefined) return options.isOutdated?.(live.spec.template) ?? false;
  const isCurrent = inputs === options.inputs || options.formerInputs?.(live).includes(inputs);
  return !isCurrent || mayBeEdited(live, options.desired.spec.template);
}

function countFrom(live: number, replicas: ApplyDeploymentOptions["replicas"]): number | undefined {
  return typeof replicas === "function" ? replicas(live) : replicas;
}
