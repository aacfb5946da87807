import {
  abortable,
  ExecutorError,
  invalidOption,
  kinds,
  toExecutorError,
  withSignals,
} from "@fnexec/core";
import type {
  AcquireOptions,
  AddressLedger,
  Executor,
  ExecutorEvents,
  ExecutorSnapshot,
  ExecutorState,
  FetchOptions,
  FunctionId,
  Lease,
  Unsubscribe,
} from "@fnexec/core";
import { KeyedMutex } from "@fnexec/throttler";
import { crdCatalog } from "./catalog/crd-catalog.js";
import { scopeCatalog } from "./catalog/scoped-catalog.js";
import { fenceWrites } from "./cluster/fenced-kube.js";
import { ServedNamespaces } from "./cluster/served-namespaces.js";
import { Watches } from "./cluster/watches.js";
import type { Context, Ports } from "./context.js";
import { EventBus } from "./event-bus.js";
import { recordHistory } from "./history.js";
import type { History } from "./history.js";
import { FrontDesk } from "./invoke/front-desk.js";
import { FunctionProxy } from "./invoke/function-proxy.js";
import { Leadership } from "./leadership.js";
import { logEvents } from "./log-events.js";
import { dnsLabel } from "./options.js";
import type { Settings } from "./options.js";
import { describeTerm } from "./term/describe.js";
import type { Term } from "./term/term.js";

/** A leader that is stopping serves nobody new, so it keeps its lease for no longer than this. */
const HAND_OVER_MS = 500;

/** The executor's life cycle. Caches start first and stop last. */
export class Runtime implements Executor {
  readonly name: string;
  readonly addresses: AddressLedger;
  readonly #context: Context;
  readonly #leadership: Leadership;
  readonly #desk: FrontDesk;
  readonly #proxy: FunctionProxy;
  readonly #history: History;
  readonly #namespaceChanges = new KeyedMutex();
  readonly #ending = new AbortController();
  #state: ExecutorState = "new";
  #announcedLeader: string | undefined;
  #stopped: Promise<void> | undefined;

  constructor(settings: Settings, ports: Ports) {
    const { kube, clock, logger } = ports;
    const events = new EventBus(logger);
    const namespaces = new ServedNamespaces(settings.namespaces, settings.functionNamespace);
    const watches = new Watches({ kube, clock, logger, events, namespaces });
    const assertMayWrite = (): void => this.#leadership.assertMayWrite();
    const source =
      ports.catalog ??
      crdCatalog(fenceWrites(kube, assertMayWrite), watches, settings.labelSelector);
    const catalog = scopeCatalog(source, namespaces, settings.labelSelector);
    const listEveryFunction: Context["listEveryFunction"] = async (namespace, signal) =>
      ports.catalog?.listFunctions() ??
      (await kube.list(kinds.Function, { namespace, signal })).items;

    this.name = settings.name;
    this.#context = {
      ...ports,
      catalog,
      settings,
      namespaces,
      watches,
      events,
      assertMayWrite,
      listEveryFunction,
    };
    this.#leadership = new Leadership(this.#context, () => this.#followLeadership());
    this.addresses = this.#desk = new FrontDesk({
      serving: () => this.#servingTerm(),
      current: () => this.#leadership.term,
    });
    this.#proxy = new FunctionProxy(this.#desk, clock);
    this.#history = recordHistory(events, clock);
    logEvents(events, logger);
  }

  get state(): ExecutorState {
    return this.#state;
  }

  async start({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    if (this.#state !== "new") throw this.#notRunning("an executor starts only once");
    const { watches, settings } = this.#context;
    this.#enter("starting");
    try {
      await withSignals([signal, this.#ending.signal], async (either) => {
        await watches.start(either, settings.connectTimeoutMs);
        either.throwIfAborted();
        await abortable(this.#leadership.start(), either);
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
    return this.#leadership.term.settled(signal);
  }

  acquire(fn: FunctionId, options?: AcquireOptions): Promise<Lease> {
    return this.#desk.acquire(fn, options);
  }

  fetch(fn: FunctionId, path = "/", options: FetchOptions = {}): Promise<Response> {
    return this.#proxy.fetch(fn, path, options);
  }

  addNamespace(namespace: string, { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    const { namespaces, watches } = this.#context;
    return this.#changeNamespaces("addNamespace", namespace, async () => {
      if (namespaces.has(namespace)) return;
      try {
        await watches.extend(namespace, signal);
      } catch (error) {
        watches.prune(namespace);
        throw error;
      }
      namespaces.add(namespace);
      // For a watch that was first asked for while we waited.
      watches.extend(namespace).catch(() => {});
      this.#leadership.term.load(namespace);
    });
  }

  removeNamespace(namespace: string): Promise<void> {
    const { namespaces, watches } = this.#context;
    return this.#changeNamespaces("removeNamespace", namespace, async () => {
      if (namespaces.list() === "all") {
        throw invalidOption("removeNamespace", "namespace", "all are served");
      }
      namespaces.delete(namespace);
      this.#leadership.term.directory.leaveNamespace(namespace);
      watches.prune(namespace);
    });
  }

  on<Name extends keyof ExecutorEvents>(
    name: Name,
    listener: (event: ExecutorEvents[Name]) => void,
  ): Unsubscribe {
    return this.#context.events.on(name, listener);
  }

  snapshot(): ExecutorSnapshot {
    const { clock, namespaces, watches } = this.#context;
    const { term, leader } = this.#leadership;
    return {
      name: this.name,
      instanceId: term.instanceId,
      state: this.#state,
      leader,
      takenAt: clock.now(),
      namespaces: namespaces.list(),
      ...describeTerm(term),
      watches: watches.describe(),
      coldStarts: [...this.#history.coldStarts],
      failures: [...this.#history.failures],
    };
  }

  async #stop(drainTimeoutMs: number): Promise<void> {
    const { clock, watches, events, settings } = this.#context;
    const reason = this.#notRunning("the executor is stopping");
    this.#enter("stopping");
    this.#ending.abort(reason);
    const drain = (afterMs: number): Promise<void> =>
      withSignals([], (signal) => this.#desk.callers.whenIdle(signal), {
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
    await this.#leadership.stop(reason);
    await drained;
    this.#proxy.close();
    await watches.stop();
    this.#enter("stopped");
  }

  #changeNamespaces(method: string, namespace: string, change: () => Promise<void>): Promise<void> {
    return this.#namespaceChanges.run("", async () => {
      if (!dnsLabel.safeParse(namespace).success) {
        throw invalidOption(
          method,
          "namespace",
          `${JSON.stringify(namespace)} is not a lowercase DNS label`,
        );
      }
      if (this.#state !== "ready" && this.#state !== "standby") throw this.#notRunning();
      await change();
    });
  }

  #servingTerm(): Term {
    if (this.#state === "ready") return this.#leadership.term;
    throw this.#state === "standby" ? this.#leadership.notLeader() : this.#notRunning();
  }

  #followLeadership(): void {
    if (!this.#ending.signal.aborted) this.#enter(this.#leadership.isServing ? "ready" : "standby");
  }

  #enter(state: ExecutorState): void {
    const { leader } = this.#leadership;
    if (state === this.#state && leader === this.#announcedLeader) return;
    this.#state = state;
    this.#announcedLeader = leader;
    this.#context.events.emit("state", { state, leader });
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
