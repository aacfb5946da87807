import { ownNaming } from "@fnexec/core";
import type { KubeObject } from "@fnexec/core";

export const naming = ownNaming("fnexec");

/** The keys that poolmgr writes and does not export. */
export const POD_MARKS = {
  pod: "fnexec/pod",
  reservedBy: "fnexec/reserved-by",
  restarts: "fnexec/restarts",
  retireAt: "fnexec/retire-at",
};

export const named = (name: string) => ({ namespace: "default", name });

export function labelOf(
  { metadata }: KubeObject,
  key: keyof typeof naming.keys,
): string | undefined {
  return metadata.labels?.[naming.keys[key]];
}
