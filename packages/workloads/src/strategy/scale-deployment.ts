import { ignoring, isKubeError, kinds } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";
import { replicasOf } from "./own-objects.js";
import type { WorkloadView } from "./workload-view.js";

const DELETION_COST = "controller.kubernetes.io/pod-deletion-cost";
const COST_EPOCH_MS = Date.UTC(2020, 0, 1);
const MAX_ATTEMPTS = 5;

export interface ScaleChange {
  functionUid: string;
  /** The new count, given the live one. Asked again if someone else writes first. */
  count: (live: number) => number;
  /** The UIDs of the pods that a decrease should remove. At zero, that is all of them. */
  leaving?: readonly string[];
}

/** Sets a function's replica count under a precondition. Leaving pods are not handed out meanwhile. */
export async function scaleDeployment(
  host: StrategyHost,
  view: WorkloadView,
  { functionUid, count, leaving = [] }: ScaleChange,
): Promise<void> {
  const { kube, signal } = host;
  const condemned: Pod[] = [];
  try {
    for (let attempt = 1; ; attempt++) {
      const live = view.deployments.of(functionUid);
      const replicas = count(replicasOf(live));
      if (!live || replicas === replicasOf(live)) return;
      const pods = view
        .podsOf(functionUid)
        .filter(({ metadata }) => replicas === 0 || leaving.includes(metadata.uid));
      condemned.push(...pods.filter((pod) => !view.isLeaving(pod)));
      view.condemn(live, pods);
      if (replicas > 0) await Promise.all(pods.map((pod) => markForRemoval(host, pod)));
      try {
        const { resourceVersion } = live.metadata;
        const patch = { metadata: { resourceVersion }, spec: { replicas } };
        const scaled = await kube.patch(kinds.Deployment, live.metadata, patch, { signal });
        condemned.length = 0;
        view.deployments.wrote(functionUid, scaled);
        return view.changed(scaled);
      } catch (error) {
        if (!isKubeError(error, "conflict") || attempt === MAX_ATTEMPTS) throw error;
      }
      const fresh = await kube.get(kinds.Deployment, live.metadata, { signal });
      if (fresh.metadata.uid !== live.metadata.uid) return;
      view.deployments.wrote(functionUid, fresh);
    }
  } finally {
    view.reprieve(condemned);
  }
}

async function markForRemoval({ kube, clock, signal }: StrategyHost, pod: Pod): Promise<void> {
  // The cost falls with time, so that a mark left on a pod that stayed loses to any later one.
  const cost = String(Math.floor((COST_EPOCH_MS - clock.now()) / 1000));
  const patch = { metadata: { annotations: { [DELETION_COST]: cost } } };
  await ignoring(kube.patch(kinds.Pod, pod.metadata, patch, { signal }), "not_found");
}
