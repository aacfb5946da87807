/** Deep equality in which a null, undefined or absent field is the same. Cheap on shared parts. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b || (a == null && b == null)) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  return (
    Object.keys(left).every((key) => sameJson(left[key], right[key])) &&
    Object.keys(right).every((key) => key in left || right[key] == null)
  );
}

/** Whether `whole` equals `part`, apart from the fields that the server fills in. */
export function containsJson(whole: unknown, part: unknown): boolean {
  if (typeof part !== "object" || part === null) return part === undefined || whole === part;
  const fields = (whole ?? {}) as Record<string, unknown>;
  return Object.entries(part).every(([key, value]) => containsJson(fields[key], value));
}

/** `whole` without the fields that `shape` lacks, and with those that the server dropped as empty. */
export function narrowJson(whole: unknown, shape: unknown): unknown {
  if (whole === undefined) return shape;
  if (typeof shape !== "object" || shape === null || typeof whole !== "object" || whole === null) {
    return shape === undefined ? undefined : whole;
  }
  const at = (key: string | number): unknown =>
    narrowJson(Reflect.get(whole, key), Reflect.get(shape, key));
  if (Array.isArray(whole)) return whole.map((item, index) => at(index) ?? item);
  return Object.fromEntries(Object.keys(shape).map((key) => [key, at(key)]));
}
