export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A deep copy, as after a trip over the wire. Several times faster than `structuredClone`. */
export function copy<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copy) as T;
  if (value instanceof Date) return value.toISOString() as T;
  const result: JsonObject = {};
  for (const key in value) {
    if (value[key] !== undefined && key !== "__proto__") result[key] = copy(value[key]);
  }
  return result as T;
}

/** Ignores the order of keys, and keys whose value is undefined. */
export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  for (const key in a) if (!equal(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
  return true;
}

/** RFC 7386. The result shares with `target` whatever the patch leaves alone. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch;
  const result = isJsonObject(target) ? { ...target } : {};
  for (const key in patch) {
    if (patch[key] === null) delete result[key];
    else if (patch[key] !== undefined) result[key] = mergePatch(result[key], patch[key]);
  }
  return result;
}

/** Removes nulls and empty lists in place, as the server's typed structures do. */
export function dropEmpty(value: unknown): void {
  if (Array.isArray(value)) return value.forEach(dropEmpty);
  if (!isJsonObject(value)) return;
  for (const key in value) {
    const field = value[key];
    if (field === null || (Array.isArray(field) && field.length === 0)) delete value[key];
    else dropEmpty(field);
  }
}

/** Kubernetes' timestamps have no fraction of a second. */
export function timestamp(atMs: number): string {
  return `${new Date(atMs).toISOString().slice(0, 19)}Z`;
}
