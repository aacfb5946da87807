import type { KubeObject } from "@fnexec/core";

const mended = new WeakMap<KubeObject, KubeObject>();

/**
 * An app's catalog has no schema, and all code downstream relies on two things: `spec` is an object
 * and `generation` a number. Any other spec becomes an empty one, which strategies refuse by field.
 * The same resource always gives the same object.
 */
export function wellFormed<T extends KubeObject>(resource: T): T {
  const { metadata, spec } = resource as T & { spec?: unknown };
  const { generation = 0 } = metadata;
  const hasSpec = typeof spec === "object" && spec !== null && !Array.isArray(spec);
  if (hasSpec && typeof generation === "number") return resource;
  if (!mended.has(resource)) {
    mended.set(resource, {
      ...resource,
      // Database drivers return a bigint as text, in which "10" comes before "9".
      metadata: { ...metadata, generation: Number(generation as unknown) },
      spec: hasSpec ? spec : {},
    } as T);
  }
  return mended.get(resource) as T;
}
