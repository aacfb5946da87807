import type { ExecutorSnapshot, ServiceSnapshot, ServiceState } from "@fnexec/core";
import type { Term } from "./term.js";

/** A term's part of a snapshot. */
export function describeTerm({
  directory,
  services,
  strategies,
}: Term): Pick<ExecutorSnapshot, "pools" | "functions"> {
  const describeService = (state: ServiceState): ServiceSnapshot => {
    const { service, address, generation, affinityKey, leases, draining, pinned, lastUsedAt } =
      state;
    return {
      strategy: service.strategy,
      kind: service.kind,
      name: service.object.name,
      slots: service.slots < Infinity ? service.slots : undefined,
      valid: services.isValid(service),
      address,
      generation,
      affinityKey,
      leases,
      draining,
      pinned,
      lastUsedAt,
    };
  };
  return {
    pools: strategies.all().flatMap(([, type]) => type.describePools?.() ?? []),
    functions: directory.all().map(({ function: fn, generation, typeName, refusal, failure }) => ({
      ...fn,
      generation,
      strategy: typeName,
      starting: services.cache.starting(fn.uid),
      waiting: services.cache.waiting(fn.uid),
      services: services.cache.ofFunction(fn.uid).map(describeService),
      failure: refusal ?? failure?.error,
    })),
  };
}
