import { ExecutorError, isExecutorError, isPodReady, messageOf } from "@fnexec/core";
import type { Deployment, Pod, PoolSnapshot, StrategyHost } from "@fnexec/core";
import { deploymentFailure, podDelay, podFailure } from "@fnexec/workloads";
import type { BackgroundWrites } from "../background-writes.js";
import type { ClaimedPod } from "../claimed/claimed-pod.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { inputsOfFissionPods } from "../fission-takeover.js";
import type { PoolOptions } from "../options.js";
import { whyOutdated } from "../outdated/why-outdated.js";
import type { Wanted } from "../outdated/why-outdated.js";
import { isExtra, marks, sizeKeyOf } from "../pods/marks.js";
import type { Blueprint } from "./blueprint.js";
import { guardedSizer } from "./guarded-sizer.js";
import type { Pace } from "./pace-starts.js";
import { PodBudget } from "./pod-budget.js";
import { PodQueue } from "./pod-queue.js";
import type { PodRequest, Waiter } from "./pod-queue.js";
import { RolloutGate } from "./rollout-gate.js";
import { SizedSupplies } from "./sized-supplies.js";
import type { PoolSizer } from "./sizing.js";
import { noPod, Supply } from "./supply.js";
import type { SupplyParts } from "./supply.js";
import { reservedIn, UnclaimedPods } from "./unclaimed-pods.js";

/**
 * No event tells of a pod that falls idle, of a caller who begins to wait for a warm floor's start,
 * or of a sizer whose memory fades, so these are polled.
 */
const HELD_BACK_REVIEW_MS = 100;
const RAISED_SIZE_REVIEW_MS = 5000;

export interface PoolParts extends Pick<SupplyParts, "reviewIn"> {
  writes: Pick<BackgroundWrites, "set">;
  host: StrategyHost;
  options: Pick<
    PoolOptions,
    "sizing" | "maxExtraPods" | "maxStartsPerNode" | "maxPodsPerEnvironment"
  >;
  claimedPods: Pick<ClaimedPods, "get" | "of" | "isDeletingIn" | "add">;
  deployment(): Deployment | undefined;
  mayHandOut(pod: Pod): boolean;
}

/** Joins one pool's queue, budget, rollout gate and supply: it hands ready pods to the starts that wait. */
export class Pool {
  readonly #queue = new PodQueue();
  readonly #budget: PodBudget;
  readonly #gate: RolloutGate;
  readonly #unclaimed: UnclaimedPods;
  readonly #supply: Supply;
  readonly #sizedSupplies: SizedSupplies;
  readonly #sizer: Required<PoolSizer>;
  readonly #inputsOfFissionPods: string;
  #blueprint: Blueprint;
  #isStopped = false;

  constructor(
    private readonly parts: PoolParts,
    blueprint: Blueprint,
  ) {
    const { host, writes, options } = parts;
    this.#blueprint = blueprint;
    this.#sizer = guardedSizer(host, options.sizing, blueprint.environment);
    this.#unclaimed = new UnclaimedPods({ host, writes, onStarted: this.#sizer.refilled });
    const { maxPodsPerEnvironment = Infinity } = options;
    this.#budget = new PodBudget({
      ...parts,
      queue: this.#queue,
      environmentUid: blueprint.environment.metadata.uid,
      maxPods: () => (this.#blueprint.isShared ? Infinity : maxPodsPerEnvironment),
    });
    this.#gate = new RolloutGate(host);
    const supplyParts: SupplyParts = {
      ...parts,
      deletePod: (pod) => this.#unclaimed.delete(pod),
      isRoomComing: () => parts.claimedPods.isDeletingIn(blueprint.environment.metadata.uid),
    };
    this.#supply = new Supply(supplyParts);
    this.#sizedSupplies = new SizedSupplies(supplyParts);
    this.#inputsOfFissionPods = inputsOfFissionPods(parts.deployment(), blueprint);
  }

  get blueprint(): Blueprint {
    return this.#blueprint;
  }

  get deployment(): Deployment | undefined {
    return this.parts.deployment();
  }

  get wanted(): Wanted {
    const { environment, inputs, isShared, size } = this.#blueprint;
    // An `infinite` Environment has one pod in all, claimed or not.
    const floor = isShared ? Number(this.#claimed.size === 0) : size;
    const isRolledOut = this.#gate.isOpenFor(inputs);
    return { kind: isShared ? "shared" : "dedicated", environment, inputs, isRolledOut, floor };
  }

  get hasWaiters(): boolean {
    return this.#queue.size > 0;
  }

  update(blueprint: Blueprint): void {
    this.#blueprint = blueprint;
    this.refresh();
  }

  /** Waits for a ready pod. A time-out says what the wait was for. */
  async take(request: PodRequest, signal: AbortSignal): Promise<ClaimedPod> {
    const taking = this.#queue.wait(request, signal);
    this.refresh();
    try {
      return await taking;
    } catch (error) {
      // Demand has fallen, so some extra pods may be surplus now.
      this.parts.reviewIn(0);
      if (!isExecutorError(error, "timeout")) throw error;
      const delay = this.#explainDelay(request.size?.key);
      throw delay ? new ExecutorError(`${error.reason}: ${delay}`, error.toJSON()) : error;
    }
  }

  /** Whether a pod is safe in the pool. A Deployment that rolls or shrinks may delete any of its own. */
  keeps(pod: Pod): boolean {
    if (isExtra(pod)) return true;
    const { deployment } = this;
    if (this.#isStopped || !deployment) return false;
    // The watch of pods and that of Deployments may each be the first to show a rollout.
    return isSettled(deployment) && this.#unclaimed.hasNewestTemplate(pod);
  }

  /** Takes in what the watch shows of a pod. Call `refresh` afterwards. */
  observe(pod: Pod): void {
    this.#supply.settle(pod, { isGone: false });
    this.#sizedSupplies.settle(pod, { isGone: false });
    if (this.parts.claimedPods.get(pod.metadata.uid)) this.#unclaimed.remove(pod);
    else this.#unclaimed.observe(pod);
  }

  /** The pod is gone. Call `refresh` afterwards. */
  forget(pod: Pod): void {
    this.#supply.settle(pod, { isGone: true });
    this.#sizedSupplies.settle(pod, { isGone: true });
    this.#unclaimed.remove(pod);
  }

  /** Serves the waiters, then brings extra pods and reservations in line with demand. */
  refresh(): void {
    const { host, claimedPods } = this.parts;
    for (const waiter of this.#isStopped ? this.#queue.all : []) {
      waiter.reject(noPod(this.#blueprint, "its pool is gone", true));
    }
    if (this.#isStopped || host.signal.aborted) return;
    this.#openGateIfProven();
    const { wanted } = this;
    const usable = this.#sortOutOutdated(wanted);
    let ready = usable.filter((it) => isPodReady(it) && this.parts.mayHandOut(it));
    if (this.hasWaiters) ready = this.#unclaimed.inOrderOfUse(ready);
    const { admitted } = this.#budget.admit({ hasPods: ready.length > 0 });
    const forCallers = admitted.some(isWarming) ? this.#podsForCallers : 0;
    const unserved: Waiter[] = [];
    for (const waiter of admitted) {
      const index = ready.findIndex((pod) => sizeKeyOf(pod) === waiter.size?.key);
      const isHeldBack = index >= 0 && isWarming(waiter) && ofSize(ready).length <= forCallers;
      if (isHeldBack) this.parts.reviewIn(HELD_BACK_REVIEW_MS);
      if (index < 0 || isHeldBack) {
        unserved.push(waiter);
        continue;
      }
      const pod = ready.splice(index, 1)[0]!;
      this.#unclaimed.remove(pod);
      usable.splice(usable.indexOf(pod), 1);
      waiter.resolve(claimedPods.add(pod, waiter.use, this.#inputsOf(pod)));
      if (!waiter.size) this.#sizer.claimed(host.clock.now());
    }
    // A reservation would compete with the load that is about to begin. It follows the pod's replacement.
    if (this.#blueprint.mayReserve && unserved.length === admitted.length) {
      this.#unclaimed.reserve(ofSize(ready), this.#blueprint.size);
    }
    this.#adjustSupply(usable, unserved, unserved.some(isWarming) ? forCallers : 0, wanted);
  }

  /** Does what `reviewIn` was called for. */
  review(): void {
    this.#budget.makeRoom();
    this.refresh();
  }

  describe(): PoolSnapshot {
    const { host } = this.parts;
    const { namespace, name } = this.#blueprint.environment.metadata;
    return {
      strategy: host.strategy,
      environment: { namespace, name },
      size: Math.max(this.wanted.floor, this.#sizer.size(host.clock.now())),
      waiting: this.#queue.size,
      pods: this.#unclaimed.all.map((pod) => ({ name: pod.metadata.name, ready: isPodReady(pod) })),
      problem: this.#problem(undefined),
    };
  }

  /** Unreserved pods are of use to the next instance. */
  stop(pods: "leave" | "unreserve"): void {
    this.#isStopped = true;
    this.refresh();
    if (pods === "unreserve") this.#unclaimed.unreserveAll();
  }

  get #claimed(): ReadonlySet<ClaimedPod> {
    return this.parts.claimedPods.of(this.#blueprint.environment.metadata.uid);
  }

  /** How many ready pods a start that only keeps pods warm must leave. None if no more can be had. */
  get #podsForCallers(): number {
    if (this.#blueprint.isShared || this.#supply.failure !== undefined) return 0;
    const room = Math.max(0, this.#budget.left - this.#queue.size);
    return Math.min(reservedIn(this.#blueprint.size), room);
  }

  #pace(): Pace | undefined {
    const { maxStartsPerNode } = this.parts.options;
    if (maxStartsPerNode === undefined) return undefined;
    const claimed = this.hasWaiters ? [...this.#claimed] : [];
    const loading = claimed.filter(({ state }) => state === "loading").map(({ pod }) => pod);
    return { maxStartsPerNode, now: this.parts.host.clock.now(), loading };
  }

  #inputsOf({ metadata }: Pod): string {
    return metadata.annotations?.[marks.inputs] ?? this.#inputsOfFissionPods;
  }

  /** Returns the pods that are not outdated. The Deployment deletes its own outdated pods. */
  #sortOutOutdated(wanted: Wanted): Pod[] {
    const environmentUid = wanted.environment.metadata.uid;
    return this.#unclaimed.all.filter((pod) => {
      const [inputs, metadata] = [this.#inputsOf(pod), pod.metadata];
      const cause = whyOutdated({ kind: "unclaimed", environmentUid, inputs, metadata }, wanted);
      if (cause && isExtra(pod)) this.#unclaimed.delete(pod);
      return !cause;
    });
  }

  /** Once a new pod is ready, the functions are reconciled, which drains their outdated pods. */
  #openGateIfProven(): void {
    const { inputs } = this.#blueprint;
    const isProof = (pod: Pod): boolean => isPodReady(pod) && this.#inputsOf(pod) === inputs;
    if (this.#gate.isOpenFor(inputs) || !this.#unclaimed.all.some(isProof)) return;
    this.#gate.openFor(inputs);
    const { host } = this.parts;
    for (const { use, services } of this.#claimed) {
      // A dedicated pod that is still loading has no service yet, so its owner is asked for.
      const owner = host.functionOf(use.ownerUid)?.metadata;
      for (const fn of owner ? [owner] : services.map((it) => it.function)) {
        host.requeueFunction(fn);
      }
    }
  }

  /** Whether claimed pods wait for the gate to open, and no Deployment will make a pod to open it. */
  #needsTrialPod(wanted: Wanted): boolean {
    if (wanted.floor > 0 || wanted.isRolledOut) return false;
    const rolledOut = { ...wanted, isRolledOut: true };
    if (![...this.#claimed].some(({ facts }) => whyOutdated(facts, rolledOut))) return false;
    const pauseMs = this.#gate.msUntilTrial(this.#blueprint.description, this.#supply.failure);
    if (pauseMs > 0) this.parts.reviewIn(pauseMs);
    return pauseMs === 0;
  }

  #adjustSupply(
    pods: readonly Pod[],
    waiters: readonly Waiter[],
    forCallers: number,
    wanted: Wanted,
  ): void {
    const { host, options } = this.parts;
    const size = this.#sizer.size(host.clock.now());
    const state = {
      pods,
      isProven: wanted.isRolledOut,
      budgetLeft: this.#budget.left,
      maxExtras: options.maxExtraPods ?? 100,
      pace: this.#pace(),
    };
    const failure = this.#supply.adjust(this.#blueprint, {
      ...state,
      pods: ofSize(pods),
      floor: wanted.floor,
      reservedByOthers: this.#unclaimed.reservedElsewhere,
      isDeploymentBlocked: this.#deploymentFailure() !== undefined,
      needsTrialPod: this.#needsTrialPod(wanted),
      waiters: waiters.filter((it) => !it.size).length + forCallers,
      size,
    });
    const failuresBySize = this.#sizedSupplies.adjust(this.#blueprint, waiters, state);
    for (const waiter of this.#queue.all) {
      const error = waiter.size ? failuresBySize.get(waiter.size.key) : failure;
      if (error) waiter.reject(error);
    }
    // Rejected waiters have left their room in the budget to those behind them.
    const hasFreedRoom =
      waiters.length > 0 && (failure || failuresBySize.size > 0) && this.hasWaiters;
    if (this.#budget.isShort || hasFreedRoom) this.parts.reviewIn(HELD_BACK_REVIEW_MS);
    else if (size > wanted.floor) this.parts.reviewIn(RAISED_SIZE_REVIEW_MS);
  }

  #explainDelay(sizeKey: string | undefined): string | undefined {
    if (this.#budget.left <= 0) return "the Environment's pod budget is used up";
    const failure = sizeKey ? this.#sizedSupplies.failureOf(sizeKey) : this.#supply.failure;
    if (failure !== undefined) return messageOf(failure);
    return (
      this.#problem(sizeKey) ?? ofSize(this.#unclaimed.all, sizeKey).map(podDelay).find(Boolean)
    );
  }

  #problem(sizeKey: string | undefined): string | undefined {
    const failure = ofSize(this.#unclaimed.all, sizeKey).map(podFailure).find(Boolean);
    return failure ?? (sizeKey ? undefined : this.#deploymentFailure());
  }

  #deploymentFailure(): string | undefined {
    const { deployment } = this;
    return deployment && deploymentFailure(deployment);
  }
}

/** The pods that were made with this size. Without one, those that have their Environment's. */
function ofSize(pods: readonly Pod[], sizeKey?: string): Pod[] {
  return pods.filter((pod) => sizeKeyOf(pod) === sizeKey);
}

/** Whether the start wants one of the pool's own pods, and no caller waits for it. */
function isWarming({ size, isAheadOfDemand }: Waiter): boolean {
  return !size && Boolean(isAheadOfDemand?.());
}

function isSettled({ metadata, spec, status = {} }: Deployment): boolean {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0 } = status;
  const hasSurplus = replicas > Math.min(spec.replicas ?? 1, updatedReplicas);
  return observedGeneration >= (metadata.generation ?? 0) && !hasSurplus;
}
