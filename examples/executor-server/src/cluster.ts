import { directNetwork } from "@fnexec/core";
import type { KubeClient, Logger, PodNetwork } from "@fnexec/core";
import type { Settings } from "./settings/settings.js";

/** Where functions run, real or embedded. */
export interface Cluster {
  kube: KubeClient;
  network: PodNetwork;
  /** What is wrong with the specs folder now, each as `file:line: field: reason`. */
  specErrors(): string[];
  stop(): Promise<void>;
}

/** Loads only the package that it needs. The embedded cluster never reads a kubeconfig. */
export async function openCluster(
  { cluster, apiRate }: Settings,
  logger: Logger,
): Promise<Cluster> {
  if (cluster.kind === "embedded") {
    const { startLocalCluster } = await import("@fnexec/local");
    const local = await startLocalCluster({ specs: cluster.specs, watch: true, logger });
    return {
      kube: local.kube,
      network: local.network,
      specErrors: () => local.specErrors.map((problem) => problem.message),
      stop: () => local.stop(),
    };
  }
  const { connectKube } = await import("@fnexec/kube");
  const access =
    cluster.kind === "kubeconfig"
      ? { kubeconfig: cluster.file, context: cluster.context }
      : { inCluster: true };
  const kube = await connectKube({ ...access, ...apiRate });
  return { kube, network: directNetwork, specErrors: () => [], stop: async () => kube.close() };
}
