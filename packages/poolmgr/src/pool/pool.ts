import {
  describeObject,
  ExecutorError,
  invalidOption,
  isKubeError,
  isPodReady,
  messageOf,
  onAbort,
  toExecutorError,
} from "@fnexec/core";
import type { Deployment, Pod, PoolSnapshot, Timer } from "@fnexec/core";
import { deploymentFailure, INPUTS_ANNOTATION, podDelay, podFailure } from "@fnexec/workloads";
import type { Holding } from "../claimed/holdings.js";
import { IMAGE_POOL_LABEL, isExtra, isUnclaimed, marks } from "../pod-marks.js";
import type { Scope } from "../scope.js";
import type { Blueprint } from "./blueprint.js";
import { ExtraPods } from "./extra-pods.js";
import { makeRoomFor } from "./fair-share.js";
import { Reservations } from "./reservations.js";
import type { PoolSizer } from "./sizing.js";
import { planSupply } from "./supply.js";
import type { SupplyPlan } from "./supply.js";

const FULL_BUDGET_REVIEW_MS = 100;
const RAISED_SIZE_REVIEW_MS = 5000;
const TRIAL_RETRY_MS = 30_000;

interface Waiter {
  functionUid: string | undefined;
  resolve(holding: Holding): void;
  reject(error: unknown): void;
}

/** The unclaimed pods of one Environment, and the cold starts that wait for one. */
export class Pool {
  /** The Deployment's count, and the Deployment as last seen. */
  floor = 0;
  deployment: Deployment | undefined;
  readonly #scope: Scope;
  readonly #unclaimed = new Map<string, Pod>();
  readonly #reservedByOthers = new Set<string>();
  readonly #firstSeenAt = new Map<string, number>();
  readonly #waiters = new Set<Waiter>();
  readonly #extras: ExtraPods;
  readonly #reservations: Reservations;
  readonly #sizer: PoolSizer | undefined;
  /** What pods that Fission's template made count as. */
  readonly #unmarkedInputs: string;
  /** The latest inputs that a pod was seen ready with. */
  #provenInputs: string | undefined;
  #review: { timer: Timer; dueAt: number } | undefined;
  #nextTrialAt = 0;
  #isStopped = false;

  constructor(
    scope: Scope,
    public blueprint: Blueprint,
    deployment: Deployment | undefined,
  ) {
    const stamped =
      deployment?.metadata.annotations?.[INPUTS_ANNOTATION] ?? blueprint.templateInputs;
    this.#scope = scope;
    this.deployment = deployment;
    this.#unmarkedInputs = stamped === blueprint.templateInputs ? blueprint.inputs : "";
    this.#sizer = scope.options.sizing?.(blueprint.environment);
    if (this.#sizer && typeof this.#sizer.size !== "function") {
      throw invalidOption(
        scope.host.strategy,
        "sizing",
        "must return an object with a size method",
      );
    }
    this.#extras = new ExtraPods(scope, () => this.refresh());
    this.#reservations = new Reservations(scope, (before, after) => {
      if (this.#unclaimed.get(before.metadata.uid) === before) {
        this.#unclaimed.set(after.metadata.uid, after);
      }
    });
  }

  /**
   * Whether pods of the Environment as it is now are known to start. Until then older ones stay in
   * use, so that an edit that breaks the image breaks no traffic.
   */
  get isRolledOut(): boolean {
    return this.#provenInputs === this.blueprint.inputs;
  }

  get hasWaiters(): boolean {
    return this.#waiters.size > 0;
  }

  inputsOf({ metadata }: Pod): string {
    return metadata.annotations?.[marks.inputs] ?? this.#unmarkedInputs;
  }

  /** Waits for a ready pod, which is held from then on. Functions that hold the fewest go first. */
  take(functionUid: string | undefined, signal: AbortSignal): Promise<Holding> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (this.#isStopped) throw this.#failed("its pool is gone", true);
      const leave = (): void => (this.#waiters.delete(waiter), stopListening());
      const waiter: Waiter = {
        functionUid,
        resolve: (holding) => (leave(), resolve(holding)),
        reject: (error) => (leave(), reject(error)),
      };
      const stopListening = onAbort(signal, () => (waiter.reject(signal.reason), this.refresh()));
      this.#waiters.add(waiter);
      this.refresh();
    });
  }

  /** Takes in what the watch shows of a pod. Call `refresh` afterwards. */
  observe(pod: Pod, isGone = false): void {
    const { host, holdings } = this.#scope;
    const { uid, labels, annotations } = pod.metadata;
    const isForeign =
      annotations?.[marks.reservedBy] !== undefined && !this.#reservations.isOurs(pod);
    this.#extras.seen(pod);
    this.#extras.changed(pod);
    this.#reservations.forget(pod);
    const isPooled = !isGone && !pod.metadata.deletionTimestamp && isUnclaimed(host.naming, pod);
    if (isPooled && isForeign && !isExtra(pod)) this.#reservedByOthers.add(uid);
    else this.#reservedByOthers.delete(uid);
    if (!isPooled || holdings.has(uid) || isForeign || labels?.[IMAGE_POOL_LABEL]) {
      this.#unclaimed.delete(uid);
      this.#firstSeenAt.delete(uid);
      return;
    }
    const since = this.#firstSeenAt.get(uid);
    const now = host.clock.now();
    if (!isPodReady(pod) && !this.#unclaimed.has(uid)) this.#firstSeenAt.set(uid, now);
    if (isPodReady(pod) && since !== undefined) {
      this.#firstSeenAt.delete(uid);
      this.#sizer?.refilled?.(now - since, now);
    }
    this.#unclaimed.set(uid, pod);
  }

  /** Serves waiters, then brings extra pods and reservations in line with demand. */
  refresh(): void {
    if (this.#isStopped || this.#scope.host.signal.aborted) return;
    this.#noteRollout();
    const ready = this.#usable().filter(
      (pod) => isPodReady(pod) && this.#scope.holdings.mayDial(pod),
    );
    const rank = (pod: Pod): number =>
      this.#reservations.isOurs(pod) ? 0 : this.#reservations.isPending(pod) ? 2 : 1;
    ready.sort((a, b) => rank(a) - rank(b));
    while (ready.length > 0 && this.#waiters.size > 0 && this.#budgetLeft > 0) {
      this.#handOut(ready.shift()!);
    }
    this.#resize();
    if (this.#mayReserve) {
      this.#reservations.topUp(
        ready.filter((pod) => !this.#extras.isDeleting(pod)),
        this.floor,
      );
    }
  }

  /** What the waiters are waiting for, to explain a time-out. */
  explainDelay(): string | undefined {
    if (this.#budgetLeft <= 0) return "the Environment's pod budget is used up";
    return this.#problem() ?? this.#usable().map(podDelay).find(Boolean);
  }

  describe(): PoolSnapshot {
    const { namespace, name } = this.blueprint.environment.metadata;
    return {
      strategy: this.#scope.host.strategy,
      environment: { namespace, name },
      size: Math.max(this.floor, this.#sizer?.size(this.#scope.host.clock.now()) ?? 0),
      waiting: this.#waiters.size,
      pods: [...this.#unclaimed.values()].map((pod) => ({
        name: pod.metadata.name,
        ready: isPodReady(pod),
      })),
      problem: this.#problem(),
    };
  }

  /** `release` hands the reserved pods on to the next instance. */
  stop(pods: "release" | "leave"): void {
    this.#isStopped = true;
    this.#review?.timer.cancel();
    this.#extras.stop();
    for (const waiter of this.#waiters) waiter.reject(this.#failed("its pool is gone", true));
    if (pods === "release") this.#reservations.releaseAll(this.#unclaimed);
  }

  get #mayReserve(): boolean {
    return !this.blueprint.isShared && !this.#scope.options.servicePerPod;
  }

  get #budgetLeft(): number {
    const { options, holdings } = this.#scope;
    const budget = this.blueprint.isShared ? Infinity : (options.maxPodsPerEnvironment ?? Infinity);
    return budget - holdings.ofEnvironment(this.blueprint.environment.metadata.uid).size;
  }

  /** Loaded pods wait for a pod of the new Environment, and no Deployment will make one. */
  get #needsTrialPod(): boolean {
    if (this.floor > 0 || this.isRolledOut) return false;
    const { inputs, environment } = this.blueprint;
    for (const held of this.#scope.holdings.ofEnvironment(environment.metadata.uid)) {
      const isUnstamped = held.inputs === "" && held.functionUid !== undefined;
      if (held.inputs !== inputs && !isUnstamped) return true;
    }
    return false;
  }

  /** No caller waits for a trial pod, so one that was refused is asked for again much later. */
  #mayTry(): boolean {
    const { host } = this.#scope;
    const now = host.clock.now();
    const { failure: error } = this.#extras;
    if (error !== undefined && now >= this.#nextTrialAt) {
      this.#nextTrialAt = now + TRIAL_RETRY_MS;
      const message = `its old pods stay until a new one can be made: ${messageOf(error)}`;
      host.emit("warning", { message, object: this.#name, error });
    }
    if (now < this.#nextTrialAt) this.#reviewIn(this.#nextTrialAt - now);
    return now >= this.#nextTrialAt;
  }

  #isOutdated(pod: Pod): boolean {
    return (this.floor === 0 || this.isRolledOut) && this.inputsOf(pod) !== this.blueprint.inputs;
  }

  #usable(): Pod[] {
    return [...this.#unclaimed.values()].filter(
      (pod) => !this.#isOutdated(pod) && !this.#extras.isDeleting(pod),
    );
  }

  #noteRollout(): void {
    const { inputs, environment } = this.blueprint;
    if (this.isRolledOut) return;
    if (
      ![...this.#unclaimed.values()].some((pod) => isPodReady(pod) && this.inputsOf(pod) === inputs)
    ) {
      return;
    }
    const { host, holdings } = this.#scope;
    this.#provenInputs = inputs;
    for (const { pod } of holdings.ofEnvironment(environment.metadata.uid)) {
      for (const state of host.services.ofObject(pod.metadata.uid)) {
        host.requeueFunction(state.function);
      }
    }
  }

  #neediest(): Waiter {
    const held = ({ functionUid }: Waiter): number =>
      functionUid ? this.#scope.holdings.countOf(functionUid) : 0;
    return [...this.#waiters].reduce((best, waiter) => (held(waiter) < held(best) ? waiter : best));
  }

  #handOut(pod: Pod): void {
    const { host, holdings } = this.#scope;
    const waiter = this.#neediest();
    this.#unclaimed.delete(pod.metadata.uid);
    this.#sizer?.claimed?.(host.clock.now());
    waiter.resolve(holdings.hold(pod, waiter.functionUid, this.inputsOf(pod)));
  }

  #resize(): void {
    const { host, options } = this.#scope;
    const usable = this.#usable();
    const size = this.#sizer?.size(host.clock.now()) ?? 0;
    const plan = planSupply({
      pods: usable,
      expectedExtras: this.#extras.expected,
      floor: this.floor,
      reservedByOthers: this.#reservedByOthers.size,
      isDeploymentBlocked:
        this.deployment !== undefined && deploymentFailure(this.deployment) !== undefined,
      isProven: this.isRolledOut,
      needsTrialPod: this.#needsTrialPod && this.#mayTry(),
      waiters: this.#waiters.size,
      size,
      budgetLeft: this.#budgetLeft,
      maxExtras: options.maxExtraPods ?? 100,
    });
    const failure = this.#whyNoPodWillCome(plan);
    if (failure) for (const waiter of this.#waiters) waiter.reject(failure);
    else this.#extras.create(plan.create, this.blueprint, this.#mayReserve);
    this.#extras.trim(plan.surplus, usable.filter(isExtra));
    for (const pod of this.#unclaimed.values()) {
      if (isExtra(pod) && this.#isOutdated(pod) && !this.#extras.isDeleting(pod)) {
        this.#extras.delete(pod);
      }
    }

    if (this.#waiters.size > 0 && this.#budgetLeft <= 0) this.#reviewIn(FULL_BUDGET_REVIEW_MS);
    else if (size > this.floor || plan.surplus > 0) this.#reviewIn(RAISED_SIZE_REVIEW_MS);
  }

  /** For what changes with no event: pods falling idle, and a sizer's memory fading. */
  #reviewIn(delayMs: number): void {
    const { clock } = this.#scope.host;
    if (this.#review && this.#review.dueAt <= clock.now() + delayMs) return;
    this.#review?.timer.cancel();
    const timer = clock.setTimer(() => {
      this.#review = undefined;
      const needy =
        this.#waiters.size > 0 && this.#budgetLeft <= 0 ? this.#neediest().functionUid : undefined;
      if (needy) makeRoomFor(this.#scope, this.blueprint.environment.metadata.uid, needy);
      this.refresh();
    }, delayMs);
    this.#review = { timer, dueAt: clock.now() + delayMs };
  }

  #whyNoPodWillCome({ fatal, healthy, coming }: SupplyPlan): ExecutorError | undefined {
    if (fatal) {
      return this.#failed(`pod ${fatal.metadata.name} cannot start: ${podFailure(fatal)}`, false);
    }
    const { failure } = this.#extras;
    // What refuses our pods refuses the Deployment's too.
    const isRefused = isKubeError(failure) && !failure.retryable;
    if (failure === undefined || (isRefused ? healthy : coming) > 0) return undefined;
    return toExecutorError(failure, "provision", this.#name);
  }

  #problem(): string | undefined {
    const ofPods = [...this.#unclaimed.values()].map(podFailure).find(Boolean);
    return ofPods ?? (this.deployment && deploymentFailure(this.deployment));
  }

  #failed(reason: string, retryable: boolean): ExecutorError {
    return new ExecutorError(reason, {
      code: "pod_failed",
      phase: "provision",
      object: this.#name,
      retryable,
    });
  }

  get #name(): string {
    return describeObject("Environment", this.blueprint.environment.metadata);
  }
}
