import { ExecutorError, describeObject } from "@fnexec/core";
import type { KubeObject, StrategyHost } from "@fnexec/core";
import { applyObject } from "./apply-object.js";
import type { Applied, ApplyOptions } from "./apply-object.js";

/** Applies an object for a Function or Environment. Refuses if another owner's object has its name. */
export function applyOwned<T extends KubeObject>(
  { kube, naming, instanceId }: Pick<StrategyHost, "kube" | "naming" | "instanceId">,
  options: ApplyOptions<T>,
): Promise<Applied<T>> {
  const { keys, versionLabel = "" } = naming;
  const { labels = {} } = options.desired.metadata;
  const ownerUid = labels[keys.functionUid] ?? labels[keys.environmentUid];
  const checkOwner = (found: T): void => {
    // An object of ours may have lost its labels to a hand edit, but still names its owner somewhere.
    const namesOwner = !ownerUid || JSON.stringify(found).includes(JSON.stringify(ownerUid));
    // Two versions of one function share its UID, and their names may end in the same number.
    const [wanted, has] = [labels[versionLabel], found.metadata.labels?.[versionLabel]];
    if (namesOwner && (!wanted || !has || has === wanted)) return;
    throw new ExecutorError("the name is taken by an object that was made for something else", {
      code: "cluster_refused",
      phase: "provision",
      object: describeObject(options.kind.kind, found.metadata),
    });
  };
  return applyObject(kube, { ...options, checkOwner, stamp: { [keys.instance]: instanceId } });
}
