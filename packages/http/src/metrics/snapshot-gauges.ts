import type { Executor, FunctionSnapshot, LazySnapshot, PoolSnapshot } from "@fnexec/core";
import { forEachYielding, lazySnapshotOf } from "@fnexec/core/internal";
import { Gauge } from "prom-client";
import type { Registry } from "prom-client";
import { FUNCTION_LABELS, functionLabelsOf, functionOf } from "./function-labels.js";
import { SeriesLimit } from "./series-limit.js";

type Labels = Record<string, string>;

/** One gauge's values in one scrape. */
class Readings {
  readonly limit: SeriesLimit;
  readonly #byLabels = new Map<string, { labels: Labels; value: number }>();

  constructor(maxFunctions: number) {
    this.limit = new SeriesLimit(maxFunctions);
  }

  /** Values with the same labels add up. */
  add(labels: Labels, value: number): void {
    const key = Object.values(labels).join("/");
    const known = this.#byLabels.get(key);
    if (known) known.value += value;
    else this.#byLabels.set(key, { labels, value });
  }

  writeTo(gauge: Gauge): void {
    gauge.reset();
    for (const { labels, value } of this.#byLabels.values()) gauge.set(labels, value);
  }
}

interface GaugeDefinition {
  name: string;
  help: string;
  labelNames: string[];
  read?(snapshot: Omit<LazySnapshot, "functions">, into: Readings): void;
  readFunction?(fn: FunctionSnapshot, into: Readings): void;
}

/**
 * A function's versions count towards it. By default a function at 0 has no series, so that idle
 * functions take no room in a scrape.
 */
function perFunction(
  valueOf: (fn: FunctionSnapshot) => number,
  hasSeries = (fn: FunctionSnapshot) => valueOf(fn) > 0,
) {
  return {
    labelNames: FUNCTION_LABELS,
    readFunction(fn: FunctionSnapshot, into: Readings) {
      if (hasSeries(fn)) into.add(functionLabelsOf(into.limit.admit(functionOf(fn))), valueOf(fn));
    },
  };
}

function perPool(valueOf: (pool: PoolSnapshot) => number) {
  return {
    labelNames: ["strategy", "environment_name", "environment_namespace"],
    read({ pools }: Pick<LazySnapshot, "pools">, into: Readings) {
      for (const pool of pools) {
        const { name, namespace } = into.limit.admit(pool.environment);
        const environment = { environment_name: name, environment_namespace: namespace };
        into.add({ strategy: pool.strategy, ...environment }, valueOf(pool));
      }
    },
  };
}

/** A Deployment's replicas are not counted as warm pods, so its floor would look unmet for ever. */
function isProvisioned({ warmFloor, strategy }: FunctionSnapshot): boolean {
  return Boolean(warmFloor) && strategy !== "newdeploy" && strategy !== "container";
}

const GAUGES: GaugeDefinition[] = [
  {
    name: "fnexec_ready",
    help: "1 while this replica leads and serves.",
    labelNames: [],
    read: ({ state }, into) => into.add({}, Number(state === "ready")),
  },
  {
    name: "fnexec_queue_depth",
    help: "Callers that wait for a slot.",
    labelNames: [],
    readFunction({ waiting }, into) {
      if (waiting > 0) into.add({}, waiting);
    },
  },
  {
    name: "fnexec_function_queue_depth",
    help: "Callers that wait for a slot, by function.",
    ...perFunction((fn) => fn.waiting),
  },
  {
    name: "fnexec_function_services",
    help: "Loaded pods and Deployments on record.",
    ...perFunction((fn) => fn.services.length),
  },
  {
    name: "fnexec_function_leases",
    help: "Request slots in use.",
    ...perFunction((fn) => fn.services.reduce((sum, service) => sum + service.leases, 0)),
  },
  {
    name: "fnexec_function_warm_floor",
    help: "Pods that are to be kept warm now.",
    ...perFunction((fn) => fn.warmFloor ?? 0),
  },
  {
    name: "fission_provisioned_target",
    help: "Pods from a pool that are to be kept warm now.",
    ...perFunction((fn) => fn.warmFloor ?? 0, isProvisioned),
  },
  {
    name: "fission_provisioned_ready",
    help: "Those of them that can take requests.",
    ...perFunction((fn) => fn.warmPods ?? 0, isProvisioned),
  },
  {
    name: "fnexec_pool_size",
    help: "Unclaimed pods that a pool aims for.",
    ...perPool((pool) => pool.size),
  },
  {
    name: "fnexec_pool_ready_pods",
    help: "Unclaimed pods that are ready.",
    ...perPool((pool) => pool.pods.filter((pod) => pod.ready).length),
  },
  {
    name: "fnexec_pool_waiting",
    help: "Cold starts that wait for a pod.",
    ...perPool((pool) => pool.waiting),
  },
  {
    name: "fnexec_watch_staleness_seconds",
    help: "Time since the API server was heard on the stalest watch of a kind.",
    labelNames: ["kind"],
    read({ watches }, into) {
      // A later entry replaces an earlier one of the same kind, so the stalest comes last.
      const sorted = watches.toSorted((a, b) => a.staleMs - b.staleMs);
      const stalest = new Map(sorted.map(({ kind, staleMs }) => [kind, staleMs]));
      for (const [kind, staleMs] of stalest) into.add({ kind }, staleMs / 1000);
    },
  },
];

/** Reads all gauges in one pass over the functions, in steps. The result is in the order of `GAUGES`. */
async function readGauges(executor: Executor, maxFunctions: number): Promise<Readings[]> {
  const snapshot = lazySnapshotOf(executor);
  const readings = GAUGES.map(() => new Readings(maxFunctions));
  GAUGES.forEach((gauge, index) => gauge.read?.(snapshot, readings[index]!));
  await forEachYielding(snapshot.functions, (fn) =>
    GAUGES.forEach((gauge, index) => gauge.readFunction?.(fn, readings[index]!)),
  );
  return readings;
}

/** Registers the gauges that are read off the executor at each scrape. */
export function registerSnapshotGauges(
  executor: Executor,
  registry: Registry,
  maxFunctions: number,
): void {
  // A scrape begins to collect all metrics in one tick, so they can share one pass.
  let shared: Promise<Readings[]> | undefined;
  const read = (): Promise<Readings[]> => {
    if (!shared) queueMicrotask(() => (shared = undefined));
    return (shared ??= readGauges(executor, maxFunctions));
  };
  GAUGES.forEach(({ name, help, labelNames }, index) => {
    const collect = async (): Promise<void> => (await read())[index]!.writeTo(gauge);
    const gauge: Gauge = new Gauge({ name, help, labelNames, registers: [registry], collect });
  });
}
