import { fissionNaming, keyOf, ownNaming, systemClock, withSignals } from "@fnexec/core";
import type { Logger, PodNetwork } from "@fnexec/core";
import { assembleExecutor } from "../assemble.js";
import { openCluster } from "../cluster.js";
import type { Cluster } from "../cluster.js";
import { createLogger } from "../logging.js";
import type { Settings } from "../settings/settings.js";
import { formatPlan, stepsOf } from "./plan-steps.js";
import type { PlanStep } from "./plan-steps.js";
import { standInPods } from "./stand-in-pods.js";
import { WriteRecorder } from "./write-recorder.js";

const DEADLINE_MS = 300_000;

/** The plan goes to standard output, and the log to standard error. */
export async function printPlan(settings: Settings, signal: AbortSignal): Promise<void> {
  const logger = createLogger(settings.log, process.stderr.fd);
  for (const notice of settings.notices) logger.warn({}, notice);
  const cluster = await openCluster(settings, logger);
  try {
    process.stdout.write(formatPlan(await makePlan(settings, cluster, logger, signal)));
  } finally {
    await cluster.stop();
  }
}

/** Runs the real executor until it has nothing left to do, but writes nothing and calls no pod. */
export async function makePlan(
  settings: Settings,
  { kube }: Pick<Cluster, "kube">,
  logger: Logger,
  signal?: AbortSignal,
): Promise<PlanStep[]> {
  const network = await standInPods();
  return planOn(settings, new WriteRecorder(kube), network, logger, signal).finally(() =>
    network.close(),
  );
}

async function planOn(
  settings: Settings,
  recorder: WriteRecorder,
  network: PodNetwork,
  logger: Logger,
  signal: AbortSignal | undefined,
): Promise<PlanStep[]> {
  const executor = assembleExecutor(
    // The plan shows what a leader would do, so it takes no part in the election.
    { ...settings, runtime: { ...settings.runtime, leaderElection: undefined } },
    { kube: recorder, network },
    // Lower levels would report writes as done, though none is made.
    { debug() {}, info() {}, warn: logger.warn.bind(logger), error: logger.error.bind(logger) },
  );
  const orphanReasons = new Map<string, string>();
  executor.on("orphan", (it) => orphanReasons.set(`${it.kind} ${keyOf(it)}`, it.reason));
  const reason = () => new Error(`the plan was not complete after ${DEADLINE_MS / 1000} s`);
  try {
    await withSignals(
      [signal],
      async (bounded) => {
        await executor.start({ signal: bounded });
        await executor.settled({ signal: bounded });
      },
      { clock: systemClock, afterMs: DEADLINE_MS, reason },
    );
    const naming = settings.runtime.replaceFission ? fissionNaming : ownNaming(executor.name);
    return stepsOf(recorder.changes, executor.snapshot(), naming, orphanReasons);
  } finally {
    await executor.stop({ drainTimeoutMs: 0 });
  }
}
