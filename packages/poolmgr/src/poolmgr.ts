import { describeObject, invalidSpec, startTimeoutMs } from "@fnexec/core";
import type { ExecutorTypeDefinition, FunctionResource, Limits } from "@fnexec/core";
import { validateFunction } from "@fnexec/workloads";
import { fetcherSpecializer } from "./fetcher/fetcher-specializer.js";
import { checkPoolmgrOptions } from "./options.js";
import type { PoolmgrOptions } from "./options.js";
import { warmPool } from "./warm-pool.js";

/**
 * The strategy that loads a function into a pod from its Environment's warm pool. Throws
 * `invalid_options`.
 */
export function poolmgr(options: PoolmgrOptions = {}): ExecutorTypeDefinition {
  checkPoolmgrOptions(options);
  const {
    name = "poolmgr",
    startTimeoutMs: leastTimeoutMs,
    fetcher,
    authSecret,
    createFetcherAccount,
    ...pool
  } = options;
  return {
    name,
    create: (host) =>
      warmPool(host, {
        ...pool,
        specializer:
          pool.specializer ??
          fetcherSpecializer(host, { fetcher, authSecret, createFetcherAccount }),
        limits: (fn) => limitsOf(fn, leastTimeoutMs),
        isSingleUse: ({ spec }) => spec.onceOnly === true,
      }),
  };
}

function limitsOf(fn: FunctionResource, leastTimeoutMs: number | undefined): Limits {
  const { environment, concurrency, requestsPerPod, onceOnly, idletimeout, retainPods } = fn.spec;
  validateFunction(fn);
  if (!environment?.name) {
    throw invalidSpec(
      describeObject("Function", fn.metadata),
      "spec.environment.name",
      "is required",
    );
  }
  return {
    maxServices: concurrency || 500,
    requestsPerService: onceOnly ? 1 : requestsPerPod || 1,
    idleMs: (idletimeout ?? 120) * 1000,
    retain: retainPods ?? 0,
    startTimeoutMs: startTimeoutMs(fn, leastTimeoutMs),
  };
}
