import { container } from "@fnexec/container";
import type { Executor, Logger } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { newdeploy } from "@fnexec/newdeploy";
import { demandSizing, poolmgr } from "@fnexec/poolmgr";
import { learnedKeepAlive } from "@fnexec/reaper";
import { warmstart } from "@fnexec/warmstart";
import type { Cluster } from "./cluster.js";
import type { Settings } from "./settings/settings.js";

/** The executor, with every built-in strategy. Throws `invalid_options`. */
export function assembleExecutor(
  settings: Settings,
  { kube, network }: Pick<Cluster, "kube" | "network">,
  logger: Logger,
): Executor {
  const { pods, fetcher, createFetcherAccount, imageVolumes } = settings;
  const fetching = { fetcher, createFetcherAccount, imageVolumes };
  const scaling = settings.scaleOnRequests ? { mode: "requests" as const } : undefined;
  const pools = poolmgr({
    ...pods,
    ...fetching,
    ...settings.pools,
    authSecret: settings.auth.authSecret,
    sizing: settings.learnPoolSize ? demandSizing() : undefined,
  });
  const deployments = newdeploy({ ...pods, ...fetching, scaling });

  return createExecutor({
    ...settings.runtime,
    kube,
    network,
    logger,
    keepAlive: settings.learnKeepAlive ? learnedKeepAlive() : undefined,
    types: [
      pools,
      deployments,
      container({ ...pods, scaling }),
      warmstart({ first: pools, second: deployments }),
    ],
  });
}
