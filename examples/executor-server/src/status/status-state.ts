import { keyOf } from "@fnexec/core";
import type { Executor, ExecutorSnapshot, FunctionSnapshot } from "@fnexec/core";
import { forEachYielding, lazySnapshotOf } from "@fnexec/core/internal";

/** The page asks each second, and shows fewer than this. */
const MAX_FUNCTIONS = 1000;

/** Sums over the functions that are not sent, so that the page can still show totals. */
interface Omitted {
  functions: number;
  servicesUp: number;
  running: number;
  waiting: number;
  /** How many of them, versions included, match the filter. */
  matching: number;
}

export interface StatusState extends ExecutorSnapshot {
  omitted?: Omitted;
}

/**
 * A snapshot with a bounded number of functions. Those whose key contains `filter` are kept first,
 * and among them the failing ones, then those that have something running.
 */
export async function statusState(executor: Executor, filter: string): Promise<StatusState> {
  const snapshot = lazySnapshotOf(executor);
  const matches = (fn: FunctionSnapshot): boolean => !filter || keyOf(fn).includes(filter);
  let omitted: Omitted | undefined;
  const omit = (fn: FunctionSnapshot): void => {
    omitted ??= { functions: 0, servicesUp: 0, running: 0, waiting: 0, matching: 0 };
    if (fn.version === undefined) omitted.functions++;
    if (matches(fn)) omitted.matching++;
    omitted.waiting += fn.waiting;
    for (const { valid, leases } of fn.services) {
      if (valid) omitted.servicesUp++;
      omitted.running += leases;
    }
  };

  const failing: FunctionSnapshot[] = [];
  const active: FunctionSnapshot[] = [];
  const idle: FunctionSnapshot[] = [];
  const unmatched: FunctionSnapshot[] = [];
  await forEachYielding(snapshot.functions, (fn) => {
    const isActive = fn.services.length + fn.starting > 0;
    const group = !matches(fn) ? unmatched : fn.failure ? failing : isActive ? active : idle;
    if (group.length < MAX_FUNCTIONS) group.push(fn);
    else omit(fn);
  });
  const functions = [failing, active, idle, unmatched].flat();
  functions.splice(MAX_FUNCTIONS).forEach(omit);
  return { ...snapshot, functions, omitted };
}
