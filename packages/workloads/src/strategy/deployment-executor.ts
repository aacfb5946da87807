import { ExecutorError, abortable, isExecutorError, kinds, ownerOf } from "@fnexec/core";
import type {
  ExecutorType,
  FuncSvc,
  FuncSvcRequest,
  FunctionResource,
  KubeObject,
  Limits,
  ObjectIdentity,
  RetireReason,
  StrategyHost,
} from "@fnexec/core";
import { RequestAutoscaler } from "../scaling/request-autoscaler.js";
import { replicaRangeOf } from "../scaling/scaling-options.js";
import { FunctionRules } from "./function-rules.js";
import { replicasOf } from "./own-objects.js";
import { Removals } from "./removals.js";
import { scaleDeployment } from "./scale-deployment.js";
import { ServedFunctions } from "./served-functions.js";
import { ServiceRecorder } from "./service-recorder.js";
import { StatusReporter } from "./status-reporter.js";
import type { DeploymentStrategyOptions, WorkloadRecipe } from "./workload-recipe.js";
import { WorkloadView } from "./workload-view.js";
import { WorkloadWriter } from "./workload-writer.js";

/** A Service, a Deployment and an autoscaler per function. */
export class DeploymentExecutor implements ExecutorType {
  readonly owns = [kinds.Service, kinds.HorizontalPodAutoscaler, kinds.Deployment];
  readonly #host: StrategyHost;
  readonly #recipe: WorkloadRecipe;
  readonly #rules: FunctionRules;
  readonly #functions: ServedFunctions;
  readonly #view: WorkloadView;
  readonly #writer: WorkloadWriter;
  readonly #recorder: ServiceRecorder;
  readonly #status: StatusReporter;
  readonly #autoscaler: RequestAutoscaler;
  readonly #removals: Removals;

  constructor(host: StrategyHost, recipe: WorkloadRecipe, options: DeploymentStrategyOptions) {
    this.#host = host;
    this.#recipe = recipe;
    this.#rules = new FunctionRules(recipe, options);
    this.#functions = new ServedFunctions(host);
    const view = (this.#view = new WorkloadView(host, recipe));
    const writer = (this.#writer = new WorkloadWriter(host, recipe, view));
    const recorder = (this.#recorder = new ServiceRecorder(host, view, recipe.port));
    this.#status = new StatusReporter(host, view);
    this.#autoscaler = new RequestAutoscaler(host, { view, writer, recorder });
    this.#removals = new Removals(host, view, writer);
  }

  limits(fn: FunctionResource): Limits {
    return this.#rules.limitsOf(fn);
  }

  isValid(service: FuncSvc): boolean {
    return this.#recorder.isValid(service);
  }

  start(): void {
    this.#view.start((identity, drifted) => {
      const fn = this.#functions.get(identity);
      if (!fn) return;
      if (drifted) this.#host.requeueFunction(identity);
      this.#record(identity, { restore: this.#view.isWaking(identity.uid) });
      this.#status.update(fn);
    });
  }

  adoptExistingResources(): void {
    for (const deployment of this.#view.deployments.cache.list()) {
      const fn = ownerOf(this.#host.naming, "function", deployment);
      if (fn && replicasOf(deployment) > 0) this.#record(fn);
    }
  }

  stop(): void {
    this.#view.stop();
    this.#autoscaler.stop();
    this.#removals.stop();
  }

  async getFuncSvc(request: FuncSvcRequest): Promise<FuncSvc> {
    const { fn, signal } = request;
    const { uid } = fn.metadata;
    if (request.affinityKey !== undefined) {
      const reason = `${this.#host.strategy} cannot keep pods apart by affinityKey`;
      throw new ExecutorError(reason, { code: "invalid_request", phase: "validate" });
    }
    request.enterPhase("provision");
    this.#functions.note(fn);
    if (this.#view.readyPods(uid).length === 0) await this.#recipe.check?.(this.#host, fn, signal);
    let onChange = (): void => {};
    const endWake = this.#view.beginWake(uid, () => onChange());
    try {
      if (this.#view.readyPods(uid).length === 0) await this.#wake(fn, signal);
      for (;;) {
        const service = this.#record(fn.metadata);
        if (service) return service;
        const failure = this.#status.failureOf(fn);
        if (failure) throw failure;
        if (!this.#functions.get(fn.metadata)) throw movedAway();
        await abortable(new Promise<void>((resolve) => (onChange = resolve)), signal);
      }
    } catch (error) {
      const delay = isExecutorError(error, "timeout") && this.#view.delay(uid);
      throw delay ? new ExecutorError(`${error.reason}: ${delay}`, error.toJSON()) : error;
    } finally {
      endWake();
      this.#record(fn.metadata);
    }
  }

  async retire(service: FuncSvc, reason: RetireReason, identity: ObjectIdentity): Promise<void> {
    const { services } = this.#host;
    const { uid } = identity;
    if (!services.get(uid, service.id)) this.#recorder.retired(service);
    await this.#writer.exclusive(uid, async () => {
      const fn = this.#functions.get(identity);
      if (!fn || reason !== "idle") return;
      const { min } = replicaRangeOf(fn);
      const count = (live: number): number =>
        this.#view.isWaking(uid) || services.ofFunction(uid).length > 0
          ? live
          : Math.min(live, min);
      await scaleDeployment(this.#host, this.#view, { functionUid: uid, count });
    });
    this.#record(identity);
  }

  async reconcileFunction(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    this.#functions.note(fn);
    this.#removals.cancel(fn.metadata.uid);
    try {
      await this.#converge(fn, signal);
      this.#status.reconciled(fn);
    } catch (error) {
      this.#status.reconcileFailed(fn.metadata.uid);
      throw error;
    } finally {
      this.#record(fn.metadata);
    }
  }

  async deleteFunction(fn: ObjectIdentity, signal: AbortSignal): Promise<void> {
    this.#functions.forget(fn.uid);
    this.#autoscaler.forget(fn.uid);
    this.#status.forget(fn.uid);
    this.#recorder.withdrawAll(fn.uid);
    this.#view.interruptWakes(fn.uid);
    await this.#removals.remove(fn, signal);
  }

  isDraining(object: KubeObject): boolean {
    return this.#removals.isHandingOver(ownerOf(this.#host.naming, "function", object)?.uid ?? "");
  }

  async #wake(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { uid } = fn.metadata;
    try {
      await abortable(this.#converge(fn, signal), signal);
    } catch (error) {
      // A refused edit or autoscaler is no reason to turn callers away from pods that are coming.
      const isUp = replicasOf(this.#view.deployments.of(uid)) > 0 && this.#view.services.of(uid);
      if (!isUp || signal.aborted) throw error;
    }
    this.#record(fn.metadata);
    this.#autoscaler.woken(uid);
  }

  #converge({ metadata }: FunctionResource, signal: AbortSignal): Promise<void> {
    return this.#writer.exclusive(metadata.uid, async () => {
      // Work that waited its turn must not undo an edit or a deletion that overtook it.
      const fn = this.#functions.get(metadata);
      if (fn) await this.#writer.converge(fn, !this.#rules.scalingOf(fn), signal);
    });
  }

  /** Brings the runtime's record up to date. Returns a service that can take a request, if any. */
  #record(identity: ObjectIdentity, { restore = true } = {}): FuncSvc | undefined {
    const fn = this.#functions.get(identity);
    if (!fn || this.#host.signal.aborted) return undefined;
    // A refused edit takes no calls, and what was running is reaped by the rules that it had.
    const scaling = this.#rules.isRefused(fn)
      ? this.#autoscaler.rulesOf(identity.uid)
      : this.#rules.scalingOf(fn);
    const service = this.#recorder.sync(fn, scaling, restore);
    if (scaling) this.#autoscaler.track(fn, scaling);
    else this.#autoscaler.forget(identity.uid);
    return service;
  }
}

function movedAway(): ExecutorError {
  const reason = "it moved to another strategy while it was starting";
  return new ExecutorError(reason, { code: "unreachable", phase: "provision", retryable: true });
}
