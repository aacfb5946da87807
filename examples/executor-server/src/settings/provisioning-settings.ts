import { boolean, integer } from "./formats.js";
import type { Variables } from "./variables.js";

const MAX_PODS = "EXECUTOR_PROVISIONED_MAX_PER_FUNCTION";
const MAX_STARTS = "EXECUTOR_PROVISIONED_MAX_INFLIGHT_PER_FUNCTION";

/** In place of Fission's executor, the defaults are Fission's. Otherwise they are the SDK's. */
export function readProvisioning(variables: Variables, replaceFission: boolean, notices: string[]) {
  const enabled =
    variables.read("EXECUTOR_PROVISIONED_CONCURRENCY_ENABLED", boolean) ?? !replaceFission;
  const maxPerFunction = variables.read(MAX_PODS, integer(0)) ?? (replaceFission ? 20 : undefined);
  const maxStartsPerFunction =
    variables.read(MAX_STARTS, integer(0)) ?? (replaceFission ? 4 : undefined);
  if (!enabled) return { enabled };
  if (maxPerFunction === 0 || maxStartsPerFunction === 0) {
    notices.push(`${maxPerFunction === 0 ? MAX_PODS : MAX_STARTS} is 0, so no pod is kept warm`);
    return { enabled: false };
  }
  return { enabled, maxPerFunction, maxStartsPerFunction };
}
