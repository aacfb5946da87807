import {
  abortable,
  ExecutorError,
  invalidOption,
  toExecutorError,
  withSignals,
} from "@fnexec/core";
import type {
  AddressLedger,
  Executor,
  ExecutorEvents,
  ExecutorSnapshot,
  ExecutorState,
  FetchOptions,
  FunctionId,
  LazySnapshot,
  Lease,
  LeaseOptions,
  ServiceControl,
  Unsubscribe,
} from "@fnexec/core";
import { dnsLabel, withinDeadline } from "@fnexec/core/internal";
import { recordHistory } from "./events/history.js";
import type { History } from "./events/history.js";
import { logEvents } from "./events/log-events.js";
import { wireExecutor } from "./executor-wiring.js";
import type { ExecutorParts } from "./executor-wiring.js";
import { addressLedger } from "./invoke/address-ledger.js";
import { FunctionProxy } from "./invoke/function-proxy.js";
import { LeaseBroker } from "./invoke/lease-broker.js";
import { Membership } from "./membership.js";
import type { ExecutorOptions } from "./options.js";
import { FunctionPods } from "./pods/function-pods.js";
import { serviceControl } from "./services/service-control.js";
import { describeTerm } from "./term/describe.js";
import { podSourcesOf } from "./term/pod-sources.js";
import { TermRunner } from "./term/term-runner.js";
import type { TermParts } from "./term/term-wiring.js";

/** A leader that is stopping serves nobody new, so it keeps its lease for no longer than this. */
const HAND_OVER_MS = 500;

/** The executor's life cycle. Caches start first and stop last. */
export class Runtime implements Executor {
  readonly name: string;
  readonly addresses: AddressLedger;
  readonly services: ServiceControl;
  readonly #parts: ExecutorParts;
  readonly #terms: TermRunner;
  readonly #broker: LeaseBroker;
  readonly #proxy: FunctionProxy;
  readonly #pods: FunctionPods;
  readonly #history: History;
  readonly #membership: Membership;
  readonly #ending = new AbortController();
  #state: ExecutorState = "new";
  #announcedLeader: string | undefined;
  #stopped: Promise<void> | undefined;

  constructor(options: ExecutorOptions) {
    const wiring = wireExecutor(options, () => this.#terms.assertMayWrite());
    this.#parts = wiring.resolve();
    const { settings, events, clock, logger, podAccess, naming } = this.#parts;
    this.name = settings.name;
    this.#terms = new TermRunner(wiring, () => this.#followLeadership());
    this.#membership = new Membership(this.#parts, this.#terms, this.#ending.signal);
    this.#broker = new LeaseBroker(() => this.#servingTerm());
    this.addresses = addressLedger(this.#broker, () => this.#terms.term.parts.services, clock);
    this.services = serviceControl(() => this.#servingTerm());
    this.#proxy = new FunctionProxy(this.#broker, clock);
    const servingTerm = () => podSourcesOf(this.#servingTerm());
    this.#pods = new FunctionPods({ podAccess, naming, clock, servingTerm });
    this.#history = recordHistory(events, clock);
    logEvents(events, logger);
  }

  get state(): ExecutorState {
    return this.#state;
  }

  async start({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    if (this.#state !== "new") throw this.#notRunning("an executor starts only once");
    this.#enter("starting");
    try {
      await withSignals([signal, this.#ending.signal], async (either) => {
        await this.#membership.start(either);
        either.throwIfAborted();
        await abortable(this.#terms.start(), either);
      });
    } catch (error) {
      await this.stop();
      throw signal?.aborted ? signal.reason : toExecutorError(error, "startup");
    }
    this.#followLeadership();
  }

  stop({ drainTimeoutMs = 30_000 } = {}): Promise<void> {
    return (this.#stopped ??= this.#stop(drainTimeoutMs));
  }

  settled({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    return this.#terms.term.settled(signal);
  }

  acquire(fn: FunctionId, options?: LeaseOptions): Promise<Lease> {
    return this.#broker.acquire(fn, options);
  }

  fetch(fn: FunctionId, path = "/", options: FetchOptions = {}): Promise<Response> {
    return this.#proxy.fetch(fn, path, options);
  }

  readonly logs: Executor["logs"] = (fn, options) => this.#pods.logs(fn, options);

  readonly exec: Executor["exec"] = (fn, options) => this.#pods.exec(fn, options);

  async addNamespace(namespace: string, { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    this.#checkChange("addNamespace", namespace);
    await this.#membership.changes.claim(namespace, "app", signal);
  }

  async removeNamespace(namespace: string): Promise<void> {
    this.#checkChange("removeNamespace", namespace);
    await this.#membership.changes.release(namespace, "app");
  }

  on<Name extends keyof ExecutorEvents>(
    name: Name,
    listener: (event: ExecutorEvents[Name]) => void,
  ): Unsubscribe {
    return this.#parts.events.on(name, listener);
  }

  snapshot(): ExecutorSnapshot {
    const snapshot = this.lazySnapshot();
    return { ...snapshot, functions: [...snapshot.functions] };
  }

  lazySnapshot(): LazySnapshot {
    const { clock, namespaces, watches } = this.#parts;
    const { term, leader } = this.#terms;
    return {
      name: this.name,
      instanceId: term.parts.instanceId,
      state: this.#state,
      leader,
      takenAt: clock.now(),
      namespaces: namespaces.list(),
      ...describeTerm(term.parts),
      watches: watches.describe(),
      coldStarts: [...this.#history.coldStarts],
      failures: [...this.#history.failures],
    };
  }

  async #stop(drainTimeoutMs: number): Promise<void> {
    const { clock, watches, events, settings } = this.#parts;
    const reason = this.#notRunning("the executor is stopping");
    this.#enter("stopping");
    this.#ending.abort(reason);
    const drain = (afterMs: number): Promise<void> =>
      withinDeadline(() => this.#broker.callers.whenIdle(), {
        clock,
        afterMs,
        reason: () => reason,
      });
    const drained = drain(drainTimeoutMs).catch(() =>
      events.emit("warning", { message: `requests were still running after ${drainTimeoutMs} ms` }),
    );
    if (settings.leaderElection) {
      await drain(Math.min(drainTimeoutMs, HAND_OVER_MS)).catch(() => {});
    } else await drained;
    await this.#terms.stop(reason);
    await drained;
    this.#proxy.close();
    await Promise.all([this.#membership.stop(), watches.stop()]);
    this.#enter("stopped");
  }

  #checkChange(method: string, namespace: string): void {
    const problem = dnsLabel(namespace);
    if (problem) throw invalidOption(method, "namespace", problem);
    if (this.#state !== "ready" && this.#state !== "standby") throw this.#notRunning();
  }

  #servingTerm(): TermParts {
    if (this.#state === "ready") return this.#terms.term.parts;
    throw this.#state === "standby" ? this.#terms.notLeader() : this.#notRunning();
  }

  #followLeadership(): void {
    if (!this.#ending.signal.aborted) this.#enter(this.#terms.isServing ? "ready" : "standby");
  }

  #enter(state: ExecutorState): void {
    const { leader } = this.#terms;
    if (state === this.#state && leader === this.#announcedLeader) return;
    this.#state = state;
    this.#announcedLeader = leader;
    if (state === "ready") this.#membership.checkLeftBehind();
    this.#parts.events.emit("state", { state, leader });
  }

  #notRunning(
    reason = `the executor is ${this.#state === "new" ? "not started" : this.#state}`,
  ): ExecutorError {
    return new ExecutorError(reason, {
      code: "not_running",
      phase: "lookup",
      retryable: true,
      retryAfterMs: 1000,
    });
  }
}
