import { ownerOf } from "@fnexec/core";
import type { KubeObject, Naming } from "@fnexec/core";
import { IMAGE_POOL_LABEL } from "../fission-takeover.js";

/**
 * A pool is identified by its Environment and its variant. Pods of one variant suit no function that
 * needs another. The plain variant's name is empty, and an image pool's is its `variantHash`.
 */
export function poolKey(environmentUid: string, variant = ""): string {
  return `${environmentUid}/${variant}`;
}

/** The key of the pool that a pod or a Deployment belongs to. */
export function poolKeyOf(naming: Naming, object: KubeObject): string {
  const environmentUid = ownerOf(naming, "environment", object)?.uid ?? "";
  return poolKey(environmentUid, object.metadata.labels?.[IMAGE_POOL_LABEL]);
}
