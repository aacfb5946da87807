import { casesOf } from "../conformance-case.js";
import type { ConformanceCase } from "../conformance-case.js";
import { inNewNamespace } from "../in-new-namespace.js";
import { lifecycleChecks } from "./lifecycle.js";
import type { ConformanceCluster, ExecutorTypeConformanceOptions } from "./options.js";
import { Pace } from "./pace.js";
import { retiringChecks } from "./retiring.js";
import { servingChecks } from "./serving.js";
import { SkippingClock } from "./skipping-clock.js";
import { startStandInCluster } from "./stand-in-cluster.js";
import { Trial } from "./trial.js";
import type { Checks } from "./trial.js";

const GROUPS: Record<string, Checks> = {
  serving: servingChecks,
  retiring: retiringChecks,
  lifecycle: lifecycleChecks,
};

/**
 * What the runtime and its users rely on in a strategy, judged by what happens on the cluster. Each
 * case runs an executor in a new namespace, `conformance-*`, and deletes it, so cases may run at once.
 */
export function executorTypeConformance(
  options: ExecutorTypeConformanceOptions,
): ConformanceCase[] {
  return casesOf(GROUPS, (check) =>
    withCluster(options, (cluster, pace) =>
      inNewNamespace(cluster.kube, (namespace) =>
        runCheck(check, new Trial(options, { cluster, namespace, pace })),
      ),
    ),
  );
}

async function withCluster(
  options: ExecutorTypeConformanceOptions,
  work: (cluster: ConformanceCluster, pace: Pace) => Promise<void>,
): Promise<void> {
  const signal = AbortSignal.timeout(options.timeoutMs ?? 60_000);
  if (options.cluster) return work(await options.cluster(), new Pace(signal));
  const clock = new SkippingClock();
  const cluster = await startStandInCluster(clock);
  await work(cluster, new Pace(signal, clock)).finally(() => cluster.stop());
}

async function runCheck(check: Checks[string], trial: Trial): Promise<void> {
  try {
    await trial.prepare();
    await trial.start();
    await check(trial);
  } finally {
    await trial.executor?.stop({ drainTimeoutMs: 0 });
    trial.pace.clock.stop();
  }
}
