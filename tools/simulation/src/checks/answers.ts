import { inspect } from "node:util";
import { isExecutorError, parseAddress } from "@fnexec/core";
import type { FunctionResource, Pod } from "@fnexec/core";
import { mentionsAppBug } from "../world/callbacks.js";
import type { Grant, Process, Term } from "../world/records.js";
import { POD_MARKS, labelOf } from "../world/names.js";
import { isServable, restartsOf } from "../world/pod-facts.js";
import type { PodFacts } from "../world/pod-facts.js";
import type { Facts } from "../world/facts.js";
import { checkNotExpired } from "./expiry.js";
import { checkStandIn, highestFloor } from "./floors.js";
import { checkCode } from "./versions.js";

/** Whether the executor has a free slot for a function, and has not been told of its deletion. */
export function isWarm(instance: Process, name: string, affinityKey: string | undefined): boolean {
  const { state, functions } = instance.executor.snapshot();
  const fn = functions.find((it) => it.name === name);
  if (state !== "ready" || !fn || fn.waiting > 0) return false;
  const told = instance.connection.functions;
  const latest = told.latest(fn.uid);
  if (!latest || latest.metadata.deletionTimestamp || told.hasRival(latest)) return false;
  return fn.services.some(
    (it) =>
      it.valid &&
      !it.draining &&
      it.affinityKey === affinityKey &&
      it.leases < (it.slots ?? Infinity),
  );
}

export function checkRefusal(
  { journal }: Facts,
  error: unknown,
  signal: AbortSignal | undefined,
): void {
  if (signal?.aborted && error === signal.reason) return;
  if (isExecutorError(error) && (error.code !== "internal" || mentionsAppBug(error))) return;
  journal.fail("3 a refusal is a typed error", inspect(error));
}

/** Runs as a caller gets a slot. It also notes in the grant which pod the slot is on. */
export function checkGrant(world: Facts, grant: Grant): void {
  const { journal, user } = world;
  const { term, functionUid, address } = grant;
  const { connection } = term.instance;
  const { pods, isFront } = podsBehind(world, grant);
  if (pods.length === 0) {
    return journal.fail("6 an address holds its function", `no pod at ${address} ever did`);
  }
  const pod = pods.findLast((it) => mayBelieveFit(term, functionUid, it));
  if (!pod) {
    return journal.fail(
      "6 an address is not known to be dead",
      `${pods.at(-1)!.name} at ${address}`,
    );
  }
  for (const [state, until] of term.avoided) {
    // A faulty pod's IP may have passed to another pod of the function.
    const isSamePod = isFront || state.service.object.uid === pod.uid;
    const isSame = isSamePod && state.address === address && state.function.uid === functionUid;
    if (isSame && term.services.has(state) && world.clock.now() < until - 1) {
      journal.fail("6 a pod that was reported as faulty is avoided", pod.name);
    }
  }
  grant.behind = isFront ? pods : [pod];
  checkCode(world, grant, grant.behind);
  if (isFront) return;
  checkNotExpired(world, term, pod);
  const load = pod.loadOf(functionUid);
  grant.pod = pod;
  grant.restarts = restartsOf((connection.pods.latest(pod.uid) as Pod | undefined) ?? pod.pod);

  const isCurrent = ({ metadata }: FunctionResource): boolean =>
    user
      .shapesOf(functionUid)
      .slice(load!.generation, metadata.generation)
      .every(({ flaw }) => flaw === "spec");
  if (
    load &&
    connection.functions.latest(functionUid) &&
    !connection.functions.mayBelieve(functionUid, isCurrent)
  ) {
    const detail = `${pod.name} has generation ${load.generation}`;
    if (highestFloor(world, functionUid, 1) > 0) checkStandIn(world, term, functionUid, pod);
    else journal.fail("6 code is not known to be outdated", detail);
  }
  if (pod.strayLoads.some((it) => it.term === term && it.functionUid !== functionUid)) {
    journal.fail("1 a pod that a stray load reached is not used", pod.name);
  }

  const [shape] = user.shapesOf(functionUid, load?.generation);
  let limit = Math.max(...user.shapesOf(functionUid).map((it) => it.requestsPerPod));
  if (load && shape) {
    limit = (shape.onceOnly ? 1 : shape.requestsPerPod) * (pod.isShared ? shape.concurrency : 1);
    if (shape.onceOnly && !pod.isShared && pod.grants > 0) {
      journal.fail("2 a single-use pod is used once", pod.name);
    }
  }
  pod.grants++;
  const others = world.held.filter(
    (it) =>
      it.term === term &&
      it.pod === pod &&
      it.functionUid === functionUid &&
      it.restarts === grant.restarts,
  );
  if (others.length >= limit) {
    journal.fail("2 leases stay within requestsPerPod", `${others.length + 1} on ${pod.name}`);
  }
}

/** The pods, dead or alive, that have held this function at this address. */
function podsBehind(world: Facts, { address, functionUid }: Grant) {
  const { host } = parseAddress(address);
  const service = world.services.get(host);
  const podUid = service?.metadata.labels?.[POD_MARKS.pod];
  const isAt = ({ ip, uid, pod }: PodFacts): boolean => {
    if (!service) return ip === host;
    if (podUid) return uid === podUid;
    return Object.entries(service.spec.selector ?? {}).every(
      ([key, value]) => pod.metadata.labels?.[key] === value,
    );
  };
  const holds = (facts: PodFacts): boolean =>
    facts.isPooled
      ? facts.loadOf(functionUid) !== undefined
      : labelOf(facts.pod, "functionUid") === functionUid;
  const pods = [...world.pods.values()].filter((it) => isAt(it) && holds(it));
  return { pods, isFront: service !== undefined && !podUid };
}

/** Whether, by all that the executor has been told, the pod may be able to serve the function. */
export function mayBelieveFit(term: Term, functionUid: string, facts: PodFacts): boolean {
  // A restart empties a runtime, but not a container that has its code in its image.
  const isImage = labelOf(facts.pod, "type") === "container";
  const mostRestarts = isImage ? Infinity : (facts.loadOf(functionUid)?.restarts ?? 0);
  const isFit = (pod: Pod): boolean => isServable(pod) && restartsOf(pod) <= mostRestarts;
  return term.instance.connection.pods.mayBelieve(facts.uid, isFit);
}
