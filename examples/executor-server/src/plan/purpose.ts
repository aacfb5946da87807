import { keyOf, ownerOf } from "@fnexec/core";
import type { KubeObject, Naming } from "@fnexec/core";

const ACCOUNT_KINDS = ["ServiceAccount", "Role", "RoleBinding"];

/** Such as `Function default/hello`, or `version hello-v1 of Function default/hello`. */
export function describeTarget(key: string): string {
  const [fn, version] = key.split(":");
  return version ? `version ${version} of Function ${fn}` : `Function ${fn}`;
}

/** Says what an object of the executor is for, in words that follow "it is" or "it was". */
export function purposeOf(kind: string, object: KubeObject, naming: Naming): string {
  const fn = ownerOf(naming, "function", object);
  if (fn) return `for ${describeTarget(keyOf(fn))}`;
  const environment = ownerOf(naming, "environment", object);
  if (environment) return `for the warm pods of Environment ${keyOf(environment)}`;
  return ACCOUNT_KINDS.includes(kind) ? "for fetchers to read functions' code" : "the executor's";
}
