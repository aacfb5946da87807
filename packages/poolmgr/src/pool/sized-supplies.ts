import type { ExecutorError, Pod } from "@fnexec/core";
import { sizeKeyOf } from "../pods/marks.js";
import { sizedTemplate } from "../size/size.js";
import type { Blueprint } from "./blueprint.js";
import type { SupplyState } from "./plan-supply.js";
import type { Waiter } from "./pod-queue.js";
import { Supply } from "./supply.js";
import type { SupplyParts } from "./supply.js";

/** No pod of a function's size is kept ahead of demand. */
const ON_DEMAND = {
  floor: 0,
  size: 0,
  reservedByOthers: 0,
  isDeploymentBlocked: false,
  needsTrialPod: false,
};

/**
 * Creates pods of a function's size, for the starts that cannot use a warm pod. Each size has a supply
 * of its own, so that one which cannot be had fails only the starts that ask for it.
 */
export class SizedSupplies {
  /** By the size's key. */
  readonly #supplies = new Map<string, Supply>();

  constructor(private readonly parts: SupplyParts) {}

  /** As `Supply.failure`. */
  failureOf(sizeKey: string): unknown {
    return this.#supplies.get(sizeKey)?.failure;
  }

  /** As `Supply.settle`. */
  settle(pod: Pod, change: { isGone: boolean }): void {
    for (const supply of this.#supplies.values()) supply.settle(pod, change);
  }

  /** Creates and trims pods. Returns, by the size's key, why its waiters will get no pod. */
  adjust(
    blueprint: Blueprint,
    waiters: readonly Waiter[],
    state: Pick<SupplyState, "pods" | "isProven" | "budgetLeft" | "maxExtras" | "pace">,
  ): Map<string, ExecutorError> {
    const failures = new Map<string, ExecutorError>();
    const wantedKeys = waiters.map(({ size }) => size?.key);
    for (const key of new Set([
      ...this.#supplies.keys(),
      ...wantedKeys,
      ...state.pods.map(sizeKeyOf),
    ])) {
      if (key === undefined) continue;
      const supply = this.#supplies.get(key) ?? new Supply(this.parts);
      const pods = state.pods.filter((pod) => sizeKeyOf(pod) === key);
      const waiting = waiters.filter(({ size }) => size?.key === key);
      const size = waiting[0]?.size;
      const sized = size
        ? { ...blueprint, template: sizedTemplate(blueprint.template, size) }
        : blueprint;
      const failure = supply.adjust(sized, {
        ...state,
        ...ON_DEMAND,
        pods,
        waiters: waiting.length,
      });
      // The executor names the function in an error that names no object.
      if (failure) failures.set(key, failure.with({ object: undefined, field: "spec.resources" }));
      if (pods.length + waiting.length === 0 && supply.isAtRest) this.#supplies.delete(key);
      else this.#supplies.set(key, supply);
    }
    return failures;
  }
}
