import type { Pod, RetireReason, ServiceState } from "@fnexec/core";
import type { Facts } from "../world/facts.js";
import { POD_MARKS } from "../world/names.js";
import type { PodFacts } from "../world/pod-facts.js";
import type { Term } from "../world/records.js";

/** `null` means that the pod has no expiry time. */
type Test = (at: number | null) => boolean;

/**
 * Whether the term may take the pod's expiry time for one that passes `test`. The last confirmed time
 * binds, but a call that failed or is under way may have been stored too.
 */
function mayExpire({ setup }: Facts, term: Term, pod: PodFacts, test: Test): boolean {
  const confirmed = pod.expiries.findLast((it) => it.isConfirmed);
  if (test(confirmed?.at ?? null)) return true;
  if (pod.expiries.some((it) => !it.isConfirmed && test(it.at))) return true;
  if (!confirmed) return false;
  // A shared pod's time is not restored, and two executors without an election do not share times.
  if (pod.isShared || (setup.twoExecutors && !setup.election)) return true;
  const showsSuchTime = ({ metadata }: Pod): boolean => {
    const stored = metadata.annotations?.[POD_MARKS.expiresAt];
    return test(stored ? Date.parse(stored) : null);
  };
  return (
    confirmed.term !== term && term.instance.connection.pods.mayBelieve(pod.uid, showsSuchTime)
  );
}

/** Runs as a pod leaves an executor's record. */
export function checkNotEarly(world: Facts, term: Term, pod: PodFacts, reason: RetireReason): void {
  const now = world.clock.now();
  const hasCome = (at: number | null): boolean => at !== null && at <= now + 1;
  const holdsNothing = (at: number | null): boolean => at === null || hasCome(at);
  const isEarly = ["expired", "requested", "forced"].includes(reason)
    ? !mayExpire(world, term, pod, hasCome)
    : ["idle", "evicted"].includes(reason) && !mayExpire(world, term, pod, holdsNothing);
  if (isEarly) world.journal.fail("expiry: a pod stays until its time", `${pod.name} is ${reason}`);
}

/** Runs for each pod that an executor offers to callers. */
export function checkNotExpired(world: Facts, term: Term, pod: PodFacts): void {
  if (!mayExpire(world, term, pod, (at) => at === null || at >= world.clock.now() - 1)) {
    world.journal.fail("expiry: a pod goes at its time", pod.name);
  }
}

/** Runs once `services.retire` has resolved. */
export function checkRetired({ journal }: Facts, term: Term, states: ServiceState[]): void {
  const serving = states.find((it) => term.services.has(it) && !it.draining);
  if (serving) journal.fail("expiry: a retired pod takes no calls", serving.service.object.name);
}
