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

/** A shell splits the line, so quotes work as usual. A container's arguments follow the line's. */
function shellCommand(line: string): { command: string[]; cwd: string } {
  return { command: ["/bin/sh", "-c", `exec ${line} "$@"`, "sh"], cwd: process.cwd() };
}

/** Loads only the package that it needs. The embedded cluster never reads a kubeconfig. */
export async function openCluster(
  { cluster, apiRate, http2 }: Settings,
  logger: Logger,
): Promise<Cluster> {
  if (cluster.kind === "embedded") {
    const { startLocalCluster } = await import("@fnexec/local");
    const images = Object.fromEntries(
      Object.entries(cluster.images).map(([name, line]) => [name, shellCommand(line)]),
    );
    const local = await startLocalCluster({ specs: cluster.specs, images, watch: true, logger });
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
  const kube = await connectKube({ ...access, ...apiRate, http2, logger });
  return { kube, network: directNetwork, specErrors: () => [], stop: async () => kube.close() };
}
