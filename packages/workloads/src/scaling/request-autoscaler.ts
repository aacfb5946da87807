import { describeObject } from "@fnexec/core";
import type { FunctionResource, ServiceState, StrategyHost, Timer } from "@fnexec/core";
import { replicasOf } from "../strategy/own-objects.js";
import { scaleDeployment } from "../strategy/scale-deployment.js";
import type { ServiceRecorder } from "../strategy/service-recorder.js";
import type { WorkloadView } from "../strategy/workload-view.js";
import type { WorkloadWriter } from "../strategy/workload-writer.js";
import { decideReplicas } from "./decide-replicas.js";
import type { LoadHistory, LoadSample, ScalingRules } from "./decide-replicas.js";

const SAMPLE_MS = 1000;

interface Tracked extends LoadHistory {
  fn: FunctionResource;
  rules: ScalingRules;
  samples: LoadSample[];
  writing: boolean;
  /** After a failed write, so that an outage costs few calls and few warnings. */
  pausedUntil: number;
}

/** Scales Deployments on their requests. One timer serves all functions that are above zero. */
export class RequestAutoscaler {
  readonly #host: StrategyHost;
  readonly #view: WorkloadView;
  readonly #writer: WorkloadWriter;
  readonly #recorder: ServiceRecorder;
  readonly #tracked = new Map<string, Tracked>();
  #timer: Timer | undefined;

  constructor(
    host: StrategyHost,
    parts: { view: WorkloadView; writer: WorkloadWriter; recorder: ServiceRecorder },
  ) {
    this.#host = host;
    this.#view = parts.view;
    this.#writer = parts.writer;
    this.#recorder = parts.recorder;
  }

  /** Scales the function from now on, until it is back at zero. */
  track(fn: FunctionResource, rules: ScalingRules): void {
    const { uid } = fn.metadata;
    const known = this.#tracked.get(uid);
    if (known) return void Object.assign(known, { fn, rules });
    if (!this.#isActive(uid) || this.#host.signal.aborted) return;
    const now = this.#host.clock.now();
    this.#tracked.set(uid, {
      fn,
      rules,
      samples: [],
      lastUsedAt: now,
      // Whoever chose the present count knew a history that we lack.
      panicUntil: replicasOf(this.#view.deployments.of(uid)) > 1 ? now + rules.stableWindowMs : 0,
      writing: false,
      pausedUntil: 0,
    });
    this.#timer ??= this.#host.clock.setTimer(() => this.#tick(), SAMPLE_MS);
  }

  /** Decides at once, so that a burst at a sleeping function does not wait for the next sample. */
  woken(uid: string): void {
    const tracked = this.#tracked.get(uid);
    if (tracked?.samples.length === 0) this.#evaluate(uid, tracked);
  }

  rulesOf(uid: string): ScalingRules | undefined {
    return this.#tracked.get(uid)?.rules;
  }

  forget(uid: string): void {
    if (!this.#tracked.delete(uid)) return;
    this.#recorder.closePods(uid, []);
    if (this.#tracked.size === 0) this.stop();
  }

  stop(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  #tick(): void {
    this.#timer = this.#host.clock.setTimer(() => this.#tick(), SAMPLE_MS);
    for (const [uid, tracked] of this.#tracked) {
      if (this.#isActive(uid) || tracked.writing) this.#evaluate(uid, tracked);
      else this.forget(uid);
    }
  }

  #isActive(uid: string): boolean {
    const { services } = this.#host;
    return replicasOf(this.#view.deployments.of(uid)) > 0 || services.ofFunction(uid).length > 0;
  }

  #evaluate(uid: string, tracked: Tracked): void {
    const { services, clock } = this.#host;
    const now = clock.now();
    this.#recorder.dropUnready(uid);
    const states = services.ofFunction(uid);
    const waiting = services.waiting(uid) || Number(this.#view.isWaking(uid));
    const requests = states.reduce((sum, { leases }) => sum + leases, waiting);
    const keepMs = Math.max(tracked.rules.stableWindowMs, tracked.rules.panicWindowMs);
    tracked.samples.push({ at: now, requests });
    while (tracked.samples[0]!.at <= now - keepMs) tracked.samples.shift();
    tracked.lastUsedAt =
      requests > 0 ? now : Math.max(tracked.lastUsedAt, ...states.map((it) => it.lastUsedAt));
    if (tracked.writing) return;

    const ready = states.filter((state) => this.#recorder.isReadyPod(state));
    const replicas = replicasOf(this.#view.deployments.of(uid));
    const decision = decideReplicas(tracked, { replicas, ready: ready.length }, tracked.rules, now);
    tracked.panicUntil = decision.panicUntil;
    const wanted = now < tracked.pausedUntil ? replicas : decision.replicas;
    const { count, leaving } = this.#plan(uid, ready, replicas, wanted);
    if (count !== replicas) void this.#write(tracked, { from: replicas, to: count, leaving });
  }

  /** Stops admitting to the pods that should go, and lets go of those that have fallen idle. */
  #plan(
    uid: string,
    ready: ServiceState[],
    replicas: number,
    wanted: number,
  ): { count: number; leaving: ServiceState[] } {
    // In a rollout, Kubernetes splits a change between ReplicaSets without regard to which we drain.
    const waits = wanted > 0 && wanted < replicas && this.#view.isRolling(uid);
    const rank = (state: ServiceState): number => (this.#recorder.isClosed(state) ? 0 : 1);
    const surplus = waits || wanted >= replicas ? 0 : Math.max(0, ready.length - wanted);
    const closing = ready
      .toSorted((a, b) => rank(a) - rank(b) || a.leases - b.leases)
      .slice(0, surplus);
    this.#recorder.closePods(uid, closing);
    const leaving = closing.filter(({ leases }) => leases === 0);
    // Unready pods need no choosing: Kubernetes removes them first.
    const count = waits
      ? replicas
      : Math.min(wanted + closing.length - leaving.length, Math.max(wanted, replicas));
    return { count, leaving };
  }

  async #write(
    tracked: Tracked,
    { from, to, leaving }: { from: number; to: number; leaving: ServiceState[] },
  ): Promise<void> {
    const { uid } = tracked.fn.metadata;
    tracked.writing = true;
    try {
      // An edit, a caller or a pod that got in first has changed what this decision was based on.
      const count = (live: number): number =>
        live === from && (to > from || this.#mayShrink(uid, to, leaving)) ? to : live;
      const change = {
        functionUid: uid,
        count,
        leaving: leaving.map((it) => it.service.object.uid),
      };
      await this.#writer.exclusive(uid, () => scaleDeployment(this.#host, this.#view, change));
    } catch (error) {
      if (this.#host.signal.aborted) return;
      tracked.pausedUntil = this.#host.clock.now() + 5 * SAMPLE_MS;
      const object = describeObject("Function", tracked.fn.metadata);
      this.#host.emit("warning", { message: `could not scale to ${to} replicas`, object, error });
    } finally {
      tracked.writing = false;
    }
    if (!this.#isActive(uid)) this.forget(uid);
  }

  /** Nobody waits, and Kubernetes would take no ready or busy pod but those that were chosen. */
  #mayShrink(uid: string, to: number, leaving: ServiceState[]): boolean {
    const { services } = this.#host;
    const staying = services.ofFunction(uid).filter((state) => !leaving.includes(state));
    const ready = staying.filter((state) => this.#recorder.isReadyPod(state));
    // It takes unready pods first, and knows nothing of which we drain.
    const isAtRisk = staying.some((state) => state.leases > 0 && !ready.includes(state));
    return services.waiting(uid) === 0 && ready.length <= to && !isAtRisk;
  }
}
