import type { Deployment, RetireReason, ServiceState } from "@fnexec/core";
import type { Process, Term } from "../world/records.js";
import { functionNameOf, labelOf, naming } from "../world/names.js";
import type { PodFacts } from "../world/pod-facts.js";
import type { Facts } from "../world/facts.js";
import { checkNotEarly } from "./expiry.js";

/** Other checks judge these decisions as they are made, so the deletion that follows needs no other reason. */
const CHECKED_REASONS = ["idle", "expired", "requested", "forced"];

/** Runs as a service leaves an executor's record. */
export function checkRemoval(
  world: Facts,
  term: Term,
  state: ServiceState,
  reason: RetireReason | "withdrawn",
): void {
  const { pods, user, setup, clock, journal } = world;
  const { service, function: fn, address, addedAt } = state;
  noteSurplus(world, [...term.services, state]);
  const pod = pods.get(service.object.uid);
  if (pod && reason !== "withdrawn") {
    checkNotEarly(world, term, pod, reason);
    pod.wasReaped ||= reason === "superseded" && isSurplus(world, [...term.services], state);
    pod.wasReaped ||=
      CHECKED_REASONS.includes(reason) || (reason === "evicted" && !!setup.groupPods);
  }
  if (reason !== "idle") return;
  // A learned policy makes no promise of how long a pod stays.
  if (setup.learnedKeepAlive) return;
  const uses = term.released.filter(
    (it) => it.functionUid === fn.uid && it.address === address && it.grantedAt! >= addedAt,
  );
  const idleMs = clock.now() - Math.max(addedAt, ...uses.map((it) => it.releasedAt!));
  const leastMs = 1000 * Math.min(...user.shapesOf(fn.uid).map((it) => it.idleSeconds));
  if (idleMs < leastMs - 1) {
    journal.fail(
      "5 idle time runs from the last release",
      `${service.object.name} went after ${idleMs} ms`,
    );
  }
}

/**
 * Runs as an executor writes to a pod. If the pod still has calls when the term that drains it ends,
 * the next term deletes it, and so the reason must be noted now.
 */
export function noteDraining(world: Facts, { term }: Process, pod: PodFacts): void {
  const state = [...term.services].find((it) => it.service.object.uid === pod.uid && it.draining);
  if (!state) return;
  pod.wasReaped ||=
    world.setup.groupPods !== undefined ||
    pod.expiries.length > 0 ||
    isSurplus(world, [...term.services], state);
}

/** A drain is never undone, so a pod that was drained as surplus goes even if the others go first. */
function noteSurplus(world: Facts, services: ServiceState[]): void {
  for (const state of services.filter((it) => it.draining)) {
    const pod = world.pods.get(state.service.object.uid);
    if (pod) pod.wasReaped ||= isSurplus(world, services, state);
  }
}

/** Pods that are adopted during a start can take a function past its `concurrency`. */
function isSurplus({ user }: Facts, services: ServiceState[], state: ServiceState): boolean {
  const { uid } = state.function;
  const others = services.filter((it) => it !== state && it.function.uid === uid && !it.draining);
  return others.length >= (user.shapesOf(uid).at(-1)?.concurrency ?? Infinity);
}

/** Runs as an executor deletes a pod. */
export function checkPodDeletion(world: Facts, { term }: Process, facts: PodFacts): void {
  const { journal } = world;
  if (!facts.isIntact || facts.wasForced || mayHaveGotStrayLoad(world, term, facts)) return;
  if (world.held.some((it) => it.term === term && it.pod === facts)) {
    journal.fail("5 a leased pod is not deleted", facts.name);
  }
  const isRecorded = facts.pod.metadata.annotations?.[naming.keys.address] !== undefined;
  if (isRecorded && !facts.isShared && !hasReasonToGo(world, facts)) {
    const isAdopted = facts.loads[0]?.term !== term;
    journal.fail(
      isAdopted ? "8 an adopted pod stays" : "9 a wanted pod is not deleted",
      facts.name,
    );
  }
}

/** Runs as an executor deletes a Deployment, or scales it down to `replicas`. */
export function checkScaleDown(
  world: Facts,
  { term }: Process,
  deployment: Deployment,
  replicas: number,
): void {
  const { user, journal } = world;
  const fn = user.function(functionNameOf(deployment) ?? "");
  // The requests of a deleted function get the pods' grace period, and no more.
  if (!fn || fn.metadata.uid !== labelOf(deployment, "functionUid")) return;
  const isOwn = ({ pod, isIntact }: PodFacts): boolean =>
    isIntact && pod.metadata.name.startsWith(deployment.metadata.name);
  const grants = world.held.filter((it) => it.term === term && it.behind?.some(isOwn));
  const busyPods = new Set(grants.map((it) => it.pod).filter(Boolean));
  const needed = Math.min(
    Math.max(busyPods.size, Math.sign(grants.length)),
    deployment.spec.replicas ?? 1,
  );
  if (replicas < needed) {
    journal.fail(
      "5 a Deployment keeps its busy pods",
      `${deployment.metadata.name} goes to ${replicas}`,
    );
  }
}

/** A sender cannot tell whether a load for a pod that has died reached the next holder of its IP. */
function mayHaveGotStrayLoad({ pods }: Facts, term: Term, pod: PodFacts): boolean {
  const hadItsIp = (it: PodFacts): boolean => it.ip === pod.ip && it.dialledBy.has(term);
  return !pod.dialledBy.has(term) && [...pods.values()].some(hadItsIp);
}

function hasReasonToGo(
  { user, setup, environmentChanges, damagedByHand }: Facts,
  facts: PodFacts,
): boolean {
  const { pod, loads } = facts;
  const fn = user.function(functionNameOf(pod) ?? "");
  if (!fn || fn.metadata.uid !== loads[0]?.functionUid) return true;
  const { shape } = fn;
  return (
    facts.wasReaped ||
    facts.hasFaltered ||
    facts.wasUnresponsive ||
    fn.metadata.generation !== loads[0].generation ||
    shape.type === "warmstart" ||
    setup.podBudget !== undefined ||
    (shape.usesSecret && user.secretEdits > 0) ||
    environmentChanges.get(shape.environment)! > facts.bornAt ||
    user.environment(shape.environment)?.metadata.uid !== labelOf(pod, "environmentUid") ||
    user.environment(shape.environment)?.spec.runtime.image !== pod.spec.containers[0]?.image ||
    damagedByHand.has(facts.uid)
  );
}
