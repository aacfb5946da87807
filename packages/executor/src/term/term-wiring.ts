import { describeObject } from "@fnexec/core";
import type { KubeClient } from "@fnexec/core";
import { OrphanSweeper } from "@fnexec/reaper";
import type { ExecutorParts } from "../executor-wiring.js";
import { ConfigDigests } from "../functions/config-digests.js";
import { FunctionLookup } from "../functions/function-lookup.js";
import { TargetRegistry } from "../functions/target-registry.js";
import { CallMeter } from "../invoke/call-meter.js";
import { ChangeRouter } from "../reconcile/change-router.js";
import { EnvironmentReconciler } from "../reconcile/environment-reconciler.js";
import { FunctionReconciler } from "../reconcile/function-reconciler.js";
import { HandOvers } from "../reconcile/hand-overs.js";
import { InstanceStamps } from "../reconcile/instance-stamps.js";
import { Orphans } from "../reconcile/orphans.js";
import { Expiries } from "../services/expiries.js";
import { Retirements } from "../services/retirements.js";
import { Services } from "../services/services.js";
import { WarmFloors } from "../services/warm-floors.js";
import { ColdStarter } from "../starts/cold-starter.js";
import { StatusReporter } from "../status/status-reporter.js";
import { StatusWriter } from "../status/status-writer.js";
import { createHost } from "../strategies/host.js";
import { Strategies } from "../strategies/strategies.js";
import type { Parts } from "../support/parts.js";

/** What a term gives its parts. */
export interface TermValues {
  instanceId: string;
  /** Aborts when the term ends. */
  signal: AbortSignal;
  /** Resolves once what is on the cluster has been recorded, or the term has ended. */
  adopted: Promise<void>;
  /** Its writes fail unless this term leads. */
  kube: KubeClient;
}

export type TermParts = ReturnType<typeof wireTerm>;

/** Builds the parts of one term, in a child container. Each declares the little that it needs. */
export function wireTerm(executor: Parts<ExecutorParts>, values: TermValues) {
  return executor
    .child()
    .addValues(values)
    .add("strategies", () => new Strategies())
    .add("targets", (parts) => new TargetRegistry(parts))
    .add("config", (parts) => new ConfigDigests(parts))
    .add("statusWriter", (parts) => new StatusWriter(parts))
    .add("status", (parts) => new StatusReporter(parts))
    .add("throttler", ({ createThrottler, settings: { maxColdStarts } }) =>
      createThrottler({ concurrency: maxColdStarts, maxPerKey: Math.ceil(maxColdStarts / 2) }),
    )
    .add("starter", (parts) => new ColdStarter(parts))
    .add("retirements", (parts) => new Retirements(parts))
    .add("services", (parts) => new Services(parts))
    .add("floors", (parts) => new WarmFloors(parts))
    .add("expiries", (parts) => new Expiries(parts))
    .add("lookup", (parts) => new FunctionLookup(parts))
    .add("meter", (parts) => new CallMeter(parts))
    .add("handOvers", (parts) => new HandOvers(parts))
    .add("functions", (parts) => new FunctionReconciler(parts))
    .add("environments", (parts) => new EnvironmentReconciler(parts))
    .add("changes", (parts) => new ChangeRouter(parts))
    .add("instances", (parts) =>
      parts.strategies.create(parts.types, (name, members) => createHost(parts, name, members)),
    )
    .add("stamps", (parts) => new InstanceStamps(parts))
    .add("orphans", (parts) => new Orphans(parts))
    .add("sweeper", ({ settings, kube, clock, orphans, events }) => {
      const message = "the sweep for orphans failed; it will be repeated";
      return new OrphanSweeper({
        ...settings.sweep,
        kube,
        clock,
        candidates: () => orphans.candidates(),
        onOrphan: (orphan) => events.emit("orphan", orphan),
        onError(error, orphan) {
          const object = orphan && describeObject(orphan.kind ?? "object", orphan.metadata);
          events.emit("warning", { message, object, error });
        },
      });
    })
    .resolve();
}
