import { executionOf, executorTypeOf } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import type { PoolOptions } from "./options.js";
import { sizeOf } from "./size/size.js";

/** A message for each field that the function sets, and that has no effect in a pool. */
export function ignoredFields(
  fn: FunctionResource,
  strategy: string,
  { functionResources }: Pick<PoolOptions, "functionResources">,
): string[] {
  const messages: string[] = [];
  const ignore = (field: string, remedy: string): void =>
    void messages.push(`${strategy} ignores ${field}; ${remedy}`);
  if (!functionResources && sizeOf(fn)) {
    ignore("spec.resources", "its option functionResources applies them");
  }
  const isEmpty = (value: unknown): boolean =>
    value == null || (Array.isArray(value) && value.length === 0);
  if (!Object.values(fn.spec.podspec ?? {}).every(isEmpty)) {
    ignore("spec.podspec", "set the Environment's spec.runtime.podspec instead");
  }
  // A strategy such as warmstart uses the pool beside another strategy, which applies MinScale.
  if (executionOf(fn).MinScale && executorTypeOf(fn) === strategy) {
    ignore(
      "spec.InvokeStrategy.ExecutionStrategy.MinScale",
      "provisionedConcurrency keeps pods warm",
    );
  }
  return messages;
}
