import type { NamespacedName } from "@fnexec/core";

export const FUNCTION_LABELS = ["function_name", "function_namespace"];

/** A version counts as its function, so that each release does not begin new series. */
export function functionOf({ namespace, name }: NamespacedName): NamespacedName {
  return { namespace, name: name.split(":", 1)[0]! };
}

export function functionLabelsOf({ namespace, name }: NamespacedName): Record<string, string> {
  return { function_name: name, function_namespace: namespace };
}
