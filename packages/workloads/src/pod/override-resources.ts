import { parseQuantity } from "@fnexec/core";
import type { ResourceRequirements } from "@fnexec/core";

/** Lays a function's resources over others. An amount of 0 counts as not set. */
export function overrideResources(
  base: ResourceRequirements = {},
  override: ResourceRequirements = {},
): ResourceRequirements {
  const merged = { ...base };
  for (const bound of ["requests", "limits"] as const) {
    const amounts = Object.entries(override?.[bound] ?? {}).filter(
      ([, amount]) => parseQuantity(amount) !== 0,
    );
    if (amounts.length > 0) merged[bound] = { ...base[bound], ...Object.fromEntries(amounts) };
  }
  return merged;
}
