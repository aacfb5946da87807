import type { ServiceState } from "@fnexec/core";
import type { Scope } from "../scope.js";

/**
 * Makes room in a full budget for a function that waits, by draining one pod of the function that
 * holds the most. A busy pod is taken only from one that would still hold as many; an idle one also
 * to give a function its first.
 */
export function makeRoomFor(
  { host, holdings }: Scope,
  environmentUid: string,
  functionUid: string,
): void {
  const states = [...holdings.ofEnvironment(environmentUid)].flatMap(({ pod }) =>
    host.services.ofObject(pod.metadata.uid),
  );
  if (states.some(({ draining, service }) => draining && !service.singleUse)) return;

  const own = holdings.countOf(functionUid);
  const held = (state: ServiceState): number => holdings.countOf(state.function.uid);
  const [victim] = states
    .filter((state) => !state.pinned && !state.draining)
    .filter((state) => held(state) > own + 1 || (own === 0 && state.leases === 0))
    .sort((a, b) => held(b) - held(a) || a.leases - b.leases || a.lastUsedAt - b.lastUsedAt);
  if (victim) host.services.drain(victim.function.uid, victim.service.id, "superseded");
}
