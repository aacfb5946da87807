import { executorTypeOf } from "@fnexec/core";
import type {
  FunctionSnapshot,
  LazySnapshot,
  NamespacedName,
  ServiceSnapshot,
  ServiceState,
} from "@fnexec/core";
import { callSafely } from "@fnexec/core/internal";
import type { Revision } from "../functions/revision.js";
import type { TermParts } from "./term-wiring.js";

type Described = Pick<
  TermParts,
  "targets" | "services" | "floors" | "expiries" | "status" | "catalog" | "instances" | "events"
>;

/** A term's part of a snapshot. */
export function describeTerm(parts: Described): Pick<LazySnapshot, "pools" | "functions"> {
  const { targets, services, floors, expiries, status, catalog, instances, events } = parts;
  const describeService = (state: ServiceState): ServiceSnapshot => {
    const { service, address, generation, affinityKey, leases, draining, pinned, lastUsedAt } =
      state;
    return {
      strategy: service.strategy,
      kind: service.kind,
      name: service.object.name,
      slots: service.slots < Infinity ? service.slots : undefined,
      valid: address !== "" && services.isValid(service),
      address,
      generation,
      affinityKey,
      leases,
      draining,
      pinned,
      lastUsedAt,
      expiresAt: expiries.of(state),
    };
  };
  const warn = (error: unknown) =>
    events.emit("warning", { message: "a part of the snapshot failed", error });
  const pools = instances.flatMap(([, it]) => callSafely(() => it.describePools?.(), warn) ?? []);
  const aliasesOf = (fn: NamespacedName) => {
    const aliases = callSafely(() => catalog.listAliases(fn), warn);
    return aliases?.length ? aliases : undefined;
  };
  const describeFunction = ({
    function: identity,
    fn,
    generation,
    group,
    refusal,
  }: Revision): FunctionSnapshot => ({
    // A spread here makes each description many times slower.
    namespace: identity.namespace,
    name: identity.name,
    uid: identity.uid,
    generation,
    strategy: executorTypeOf(fn),
    version: fn.version?.name,
    aliases: aliasesOf(identity),
    group,
    warmFloor: services.cache.floor(identity.uid) || undefined,
    warmPods: floors.countReady(identity.uid) || undefined,
    starting: services.cache.starting(identity.uid),
    waiting: services.cache.waiting(identity.uid),
    services: services.cache.ofFunction(identity.uid).map(describeService),
    failure: refusal ?? status.failureOf(identity.uid),
  });
  function* functions(): Generator<FunctionSnapshot> {
    for (const revision of targets.values()) yield describeFunction(revision);
  }
  return { pools, functions: functions() };
}
