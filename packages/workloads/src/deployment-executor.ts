import { DriftRepairs } from "@fnexec/controller/internal";
import { ExecutorError, abortable, isExecutorError, kinds, ownerOf } from "@fnexec/core";
import type {
  Change,
  ExecutorType,
  FuncSvc,
  FuncSvcRequest,
  FunctionResource,
  KubeObject,
  Limits,
  ObjectIdentity,
  Pod,
  RetireReason,
  StrategyHost,
} from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import { DamagedPods } from "./cluster/damaged-pods.js";
import { PodLoads } from "./cluster/pod-loads.js";
import { Scaler } from "./cluster/scaler.js";
import { VersionSeparation } from "./cluster/version-separation.js";
import { replicasOf, watchWorkloads } from "./cluster/workload-objects.js";
import type { WorkloadObjects } from "./cluster/workload-objects.js";
import { WorkloadView } from "./cluster/workload-view.js";
import { WorkloadWriter } from "./cluster/workload-writer.js";
import { rulesReader } from "./function-rules.js";
import type { RulesReader } from "./function-rules.js";
import { HpaScaling } from "./scaling/hpa-scaling.js";
import { RequestScaling } from "./scaling/request-scaling.js";
import type { ScalingMode } from "./scaling/scaling-mode.js";
import type { DeploymentStrategyOptions, WorkloadRecipe } from "./workload-recipe.js";

/**
 * Gives each function a Service and a Deployment, and leaves its scaling to one of two modes.
 *
 * Changes flow one way. The writer changes the cluster, the view reads it, and `#sync` has the
 * function's mode copy what the view shows into the runtime's record. Only a watch, a timer or a
 * settled promise leads to `#sync`, so nothing that it calls can call it again.
 */
export class DeploymentExecutor implements ExecutorType {
  readonly owns = [kinds.Service, kinds.HorizontalPodAutoscaler, kinds.Deployment];
  readonly #host: StrategyHost;
  readonly #recipe: WorkloadRecipe;
  readonly #rulesOf: RulesReader;
  /** By the function's UID, a callback for each cold start that waits for a pod. */
  readonly #wakes = new MultiMap<() => void>();
  readonly #objects: WorkloadObjects;
  readonly #scaler: Scaler;
  readonly #damaged: DamagedPods;
  /** Only if the recipe has a specializer. */
  readonly #loads: PodLoads | undefined;
  readonly #repairs: DriftRepairs;
  readonly #separation: VersionSeparation;
  readonly #view: WorkloadView;
  readonly #writer: WorkloadWriter;
  readonly #byHpa: HpaScaling;
  readonly #byRequests: RequestScaling;

  constructor(host: StrategyHost, recipe: WorkloadRecipe, options: DeploymentStrategyOptions) {
    const isWaking = (uid: string): boolean => this.#wakes.get(uid).size > 0;
    const rulesOf = (this.#rulesOf = rulesReader(recipe, options));
    const objects = (this.#objects = watchWorkloads(host));
    const onPod = (current: Pod): void => this.#podChanged({ previous: current, current });
    const scaler = (this.#scaler = new Scaler(host, objects, onPod));
    const damaged = (this.#damaged = new DamagedPods(host, recipe, onPod));
    const repairs = (this.#repairs = new DriftRepairs(host, "Function"));
    const { specializer } = recipe;
    const { startTimeoutMs } = options;
    const loads =
      specializer && new PodLoads({ host, specializer, startTimeoutMs, onFailed: onPod });
    const shared = { host, recipe, objects, scaler, damaged, loads, repairs, rulesOf, isWaking };
    const hasFallbackFor = (pod: Pod): boolean => recipe.hasFallbackFor?.(host, pod) ?? false;
    const view = (this.#view = new WorkloadView({ ...shared, hasFallbackFor, port: recipe.port }));
    const separation = (this.#separation = new VersionSeparation(host, objects));
    const onWritten = (uid: string): void => void this.#changed(uid);
    const writer = new WorkloadWriter({ ...shared, separation, onWritten });
    this.#host = host;
    this.#recipe = recipe;
    this.#loads = loads;
    this.#writer = writer;
    this.#byHpa = new HpaScaling({ ...shared, view, writer });
    this.#byRequests = new RequestScaling({ ...shared, view, writer });
  }

  limits(fn: FunctionResource): Limits {
    return this.#rulesOf(fn).limits;
  }

  isValid(service: FuncSvc): boolean {
    return this.#modeOf(service).isValid(service);
  }

  start(): void {
    const { written, pods } = this.#objects;
    for (const objects of written) {
      objects.start((object, drifted) => {
        const fn = ownerOf(this.#host.naming, "function", object);
        if (!fn) return;
        // Pods that another writer has started go on record, or nothing would scale them down.
        const isServed = this.#changed(fn.uid, drifted ? { restore: true } : {});
        if (isServed && drifted) this.#repairs.drifted(fn);
      });
    }
    for (const current of pods.list()) {
      this.#damaged.observe({ current });
      this.#separation.observe(ownerOf(this.#host.naming, "function", current)?.uid ?? "", current);
    }
    pods.subscribe((change) => this.#podChanged(change));
  }

  adoptExistingResources(): void {
    for (const deployment of this.#objects.deployments.cache.list()) {
      const fn = ownerOf(this.#host.naming, "function", deployment);
      if (fn && replicasOf(deployment) > 0) this.#sync(fn.uid);
    }
  }

  stop(): void {
    const parts = [this.#damaged, this.#repairs, this.#byHpa, this.#byRequests, this.#writer];
    for (const part of [...this.#objects.written, ...parts, this.#separation]) part.stop();
  }

  async getFuncSvc(request: FuncSvcRequest): Promise<FuncSvc> {
    const { fn, signal } = request;
    const { uid } = fn.metadata;
    if (request.affinityKey !== undefined) {
      const reason = `${this.#host.strategy} cannot keep pods apart by affinityKey`;
      throw new ExecutorError(reason, { code: "invalid_request", phase: "validate" });
    }
    request.enterPhase("provision");
    if (this.#view.readyPods(uid).length === 0) {
      await this.#recipe.check?.(this.#host, fn, signal);
      await this.#loads?.check(fn, signal);
    }
    let resume = (): void => {};
    const onChange = (): void => resume();
    this.#wakes.add(uid, onChange);
    try {
      await this.#wake(uid, signal);
      for (;;) {
        const service = this.#sync(uid);
        if (service) return service;
        const failure = this.#view.failure(fn.metadata);
        if (failure) throw failure;
        if (!this.#host.functionOf(uid)) throw movedAway();
        await abortable(new Promise<void>((resolve) => (resume = resolve)), signal);
      }
    } catch (error) {
      const delay = isExecutorError(error, "timeout") && this.#view.delay(uid);
      throw delay ? new ExecutorError(`${error.reason}: ${delay}`, error.toJSON()) : error;
    } finally {
      this.#wakes.delete(uid, onChange);
      this.#sync(uid);
    }
  }

  async retire(service: FuncSvc, reason: RetireReason, fn: ObjectIdentity): Promise<void> {
    await this.#modeOf(service).retired?.(fn.uid, reason);
    this.#changed(fn.uid, { restore: true });
  }

  async reconcileFunction({ metadata }: FunctionResource, signal: AbortSignal): Promise<void> {
    this.#writer.cancelRemoval(metadata.uid);
    try {
      await this.#writer.converge(metadata.uid, signal);
    } finally {
      this.#sync(metadata.uid);
    }
  }

  async deleteFunction(fn: ObjectIdentity, signal: AbortSignal): Promise<void> {
    this.#stopServing(fn.uid);
    const present = this.#host.catalog.getFunction(fn)?.metadata;
    const hasMoved = present?.uid === fn.uid && !present.deletionTimestamp;
    if (hasMoved && this.#view.readyPods(fn.uid).length > 0) this.#writer.removeLater(fn);
    else await this.#writer.remove(fn, signal);
  }

  forgetFunction({ uid }: ObjectIdentity): void {
    this.#stopServing(uid);
    this.#writer.forget(uid);
  }

  isRunning({ uid }: ObjectIdentity): boolean {
    return this.#view.replicas(uid) > 0;
  }

  isDraining(object: KubeObject): boolean {
    return this.#writer.isRemovingLater(ownerOf(this.#host.naming, "function", object)?.uid ?? "");
  }

  /** Makes sure that a pod is ready or on its way. */
  async #wake(uid: string, signal: AbortSignal): Promise<void> {
    if (this.#view.readyPods(uid).length > 0) return;
    try {
      await abortable(this.#writer.converge(uid, signal), signal);
    } catch (error) {
      // A refused edit or autoscaler is no reason to turn callers away from pods that are coming.
      const isUp = this.#view.replicas(uid) > 0 && this.#view.serviceEndpoint(uid);
      if (!isUp || signal.aborted) throw error;
    }
    this.#byRequests.woken(uid);
  }

  #stopServing(uid: string): void {
    const { services } = this.#host;
    for (const { service } of services.ofFunction(uid)) services.withdraw(uid, service.id);
    this.#byHpa.release(uid);
    this.#byRequests.release(uid);
    this.#loads?.forget(uid);
    this.#writer.cancelRemoval(uid);
    for (const onChange of this.#wakes.get(uid)) onChange();
  }

  #podChanged(change: Change<Pod>): void {
    const { current, previous } = change;
    this.#damaged.observe(change);
    if (!current) this.#scaler.unmark(previous!);
    const fn = ownerOf(this.#host.naming, "function", (current ?? previous)!);
    if (!fn || !this.#changed(fn.uid)) return;
    if (current) this.#separation.observe(fn.uid, current);
    // A Service names its target port only while pods disagree on the number, which may be over now.
    const needsWrite = current
      ? this.#view.isToBeReplaced(current)
      : typeof this.#view.targetPort(fn.uid) === "string";
    if (needsWrite) this.#host.requeueFunction(fn);
  }

  /** The view shows something new. Returns whether the function is still served here. */
  #changed(uid: string, { restore = this.#wakes.get(uid).size > 0 } = {}): boolean {
    for (const onChange of this.#wakes.get(uid)) onChange();
    const fn = this.#host.functionOf(uid);
    if (!fn) return false;
    this.#loads?.review(fn, this.#view.pods(uid));
    this.#scaler.findSurvivors(uid);
    this.#sync(uid, { restore });
    // The runtime reports why a write failed, and news of earlier pods must not replace that.
    if (this.#writer.hasFailed(uid)) return true;
    const failure = this.#view.failure(fn.metadata);
    if (failure || this.#view.readyPods(uid).length > 0) this.#host.reportStatus(fn, failure);
    return true;
  }

  /** Returns a service that can take a request, if there is one. See `ScalingMode.sync`. */
  #sync(uid: string, { restore = true } = {}): FuncSvc | undefined {
    const fn = this.#host.functionOf(uid);
    if (!fn || this.#host.signal.aborted) return undefined;
    const [mode, other]: [ScalingMode, ScalingMode] = this.#byRequests.rulesOf(fn)
      ? [this.#byRequests, this.#byHpa]
      : [this.#byHpa, this.#byRequests];
    other.release(uid);
    return mode.sync(fn, restore);
  }

  #modeOf({ kind }: FuncSvc): ScalingMode {
    return kind === "pod" ? this.#byRequests : this.#byHpa;
  }
}

function movedAway(): ExecutorError {
  const reason = "it moved to another strategy while it was starting";
  return new ExecutorError(reason, { code: "unreachable", phase: "provision", retryable: true });
}
