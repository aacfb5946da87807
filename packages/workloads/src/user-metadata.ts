import { isReservedKey } from "@fnexec/core";
import type { KubeObject, Labels } from "@fnexec/core";

/** These describe the resource itself to the tools that manage it, which would prune a copy. */
const BOOKKEEPING = new Set([
  "kubectl.kubernetes.io/last-applied-configuration",
  "deployment.kubernetes.io/revision",
  "argocd.argoproj.io/tracking-id",
]);

/** The labels and annotations that a resource passes on to its workloads. */
export function userMetadata({ metadata }: KubeObject): { labels: Labels; annotations: Labels } {
  return { labels: passedOn(metadata.labels), annotations: passedOn(metadata.annotations) };
}

function passedOn(map: Labels | undefined): Labels {
  const entries = Object.entries(map ?? {});
  return Object.fromEntries(
    entries.filter(([key]) => !isReservedKey(key) && !BOOKKEEPING.has(key)),
  );
}
