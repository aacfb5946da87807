import { formatAddress } from "@fnexec/core";
import type {
  AddressFault,
  ExecutorError,
  FuncSvc,
  RetireReason,
  ServiceState,
  Timer,
} from "@fnexec/core";
import { ExpiringSlots, ServiceCache } from "@fnexec/fscache";
import { IdleReaper } from "@fnexec/reaper";
import { Throttler } from "@fnexec/throttler";
import { Activity } from "./activity.js";
import type { Binding } from "./binding.js";
import { ColdStarter } from "./cold-starter.js";
import { Retirements } from "./retirements.js";
import type { Cause } from "./start-attempt.js";
import type { Term } from "./term.js";

/** How long a pod that could not be dialled is passed over. */
const QUARANTINE_MS = 2000;

/** The life of services: the record, and what starts, reaps and retires its entries. */
export class Services {
  readonly cache: ServiceCache<Binding, Cause>;
  readonly checkedOut: ExpiringSlots;
  readonly reaper: IdleReaper<ServiceState>;
  readonly retirements: Retirements;
  readonly starts = new Activity();
  readonly #term: Term;
  /** By service id. */
  readonly #quarantined = new Map<string, Timer>();

  constructor(term: Term) {
    const { context, strategies, signal } = term;
    const { clock, settings, network, events } = context;
    const { maxColdStarts, maxQueued } = settings;
    const throttler = new Throttler({
      concurrency: maxColdStarts,
      maxPerKey: Math.ceil(maxColdStarts / 2),
    });
    const abandoned = (binding: Binding, service: FuncSvc): void => {
      if (service.kind === "pod" && !this.cache.get(binding.function.uid, service.id)) {
        this.retirements.add(service, "superseded", binding.function);
      }
    };
    const starter = new ColdStarter({ context, throttler, signal, abandoned }, (binding, failure) =>
      term.status.report(binding, failure),
    );

    this.#term = term;
    this.retirements = new Retirements(context, strategies, throttler, signal);
    this.checkedOut = new ExpiringSlots(clock);
    this.cache = new ServiceCache({
      clock,
      maxQueued,
      start: (request) => this.starts.during(() => starter.start(request)),
      isValid: (service) => this.isValid(service),
      addressOf: (endpoint) => formatAddress(network.resolve(endpoint)),
      onAdded: (state, isNew) => this.#added(state, isNew),
      onDraining: ({ service }) => this.#withhold(service),
      onRemoved: (state, reason) => this.#removed(state, reason),
      onIdle: (state) => this.reaper.released(state.function.uid, state),
    });
    this.reaper = new IdleReaper({
      clock,
      policy: context.keepAlive,
      servicesOf: (uid) => this.cache.ofFunction(uid),
      idleMsOf: (state) => this.cache.versionOf(state.function.uid)?.limits.idleMs ?? 0,
      retainOf: (uid) => this.cache.versionOf(uid)?.limits.retain ?? 0,
      retire: (state) => this.cache.drain(state.function.uid, state.service.id, "idle"),
      prewarm: (uid) => this.cache.prewarm(uid),
      onError: (error) => events.emit("warning", { message: "the keep-alive policy threw", error }),
    });
  }

  isValid(service: FuncSvc): boolean {
    if (this.#quarantined.size > 0 && this.#quarantined.has(service.id)) return false;
    try {
      return this.#term.strategies.get(service.strategy).isValid(service);
    } catch (error) {
      this.#term.context.events.emit("warning", {
        message: `${service.strategy}.isValid threw`,
        error,
      });
      return false;
    }
  }

  /** Brings the record in line with a new version of a function. */
  define(binding: Binding): void {
    const { uid } = binding.function;
    // First, or a waiter could be given a service of the strategy that the function has left.
    for (const state of this.cache.ofFunction(uid)) this.#drainIfForeign(binding, state);
    if (binding.refusal) this.cache.close(uid, binding.refusal);
    else this.cache.define(binding);
  }

  add(
    binding: Binding,
    service: FuncSvc,
    options: { generation: number; affinityKey: string | undefined },
  ): void {
    const { uid } = binding.function;
    if (!this.cache.versionOf(uid)) this.cache.define(binding);
    this.cache.add(uid, service, options);
    if (binding.refusal) this.cache.close(uid, binding.refusal);
  }

  /** Without a reason, the services are forgotten and left running. */
  remove(
    { function: { uid } }: Binding,
    error: ExecutorError,
    reason: RetireReason | undefined,
  ): void {
    this.cache.close(uid, error, reason);
    if (!reason) {
      for (const { service } of this.cache.ofFunction(uid)) this.cache.withdraw(uid, service.id);
    }
    this.reaper.forget(uid);
  }

  /** A caller that still holds a lease on the service has met a fault there. */
  failed(state: ServiceState, fault: AddressFault): void {
    const { service, function: fn, leases, pinned, affinityKey } = state;
    const isRecorded = this.cache.get(fn.uid, service.id) === state;
    if (service.kind !== "pod" || !isRecorded || this.#term.signal.aborted) return;
    if (fault === "unreachable") return this.#quarantine(state);
    if (pinned || service.front || affinityKey !== undefined) return;
    // A draining pod counts against the limit, so its other requests could hold every caller up.
    const draining = this.cache.ofFunction(fn.uid).filter((it) => it.draining || it === state);
    const leavesRoom = draining.length < (this.cache.versionOf(fn.uid)?.limits.maxServices ?? 0);
    if (leases <= 1 || leavesRoom) this.cache.drain(fn.uid, service.id, "unresponsive");
  }

  /** Passes over a pod for a moment. Whether it is dead is for the cluster to say. */
  #quarantine({ service: { id }, function: { uid } }: ServiceState): void {
    if (this.#quarantined.has(id)) return;
    const lift = (): void => {
      this.#quarantined.delete(id);
      this.cache.recheck(uid);
    };
    this.#quarantined.set(id, this.#term.context.clock.setTimer(lift, QUARANTINE_MS));
  }

  stop(error: ExecutorError): void {
    this.reaper.stop();
    for (const uid of this.cache.functions()) this.cache.close(uid, error);
    for (const timer of this.#quarantined.values()) timer.cancel();
    // Giving these back would retire pods that routers are still using.
    this.checkedOut.abandon();
  }

  #added(state: ServiceState, isNew: boolean): void {
    const binding = this.#term.directory.byUid(state.function.uid);
    if (isNew) this.#term.context.events.emit("serviceAdded", state);
    if (!binding) return;
    this.reaper.added(state.function.uid, state);
    if (isNew) this.#drainIfForeign(binding, state);
  }

  #withhold(service: FuncSvc): void {
    const { strategies, context } = this.#term;
    const warn = (error: unknown): void =>
      context.events.emit("warning", { message: `${service.strategy}.withhold threw`, error });
    // Deferred, so that a strategy which calls back into the cache finds it at rest.
    Promise.resolve()
      .then(() => strategies.get(service.strategy).withhold?.(service))
      .catch(warn);
  }

  #removed(state: ServiceState, reason: RetireReason | "withdrawn"): void {
    const { context, directory, functions } = this.#term;
    this.reaper.removed(state);
    this.checkedOut.abandon(state);
    if (reason !== "withdrawn") this.retirements.add(state.service, reason, state.function);
    context.events.emit("serviceRemoved", { state, reason });
    // The strategy that the function has left may now be free to delete its objects.
    const formerTypes = directory.byUid(state.function.uid)?.formerTypes;
    if (formerTypes?.includes(state.service.strategy)) functions.add(state.function);
  }

  #drainIfForeign(binding: Binding, { service }: ServiceState): void {
    if (binding.refusal || binding.route?.members.has(service.strategy)) return;
    if (!binding.formerTypes.includes(service.strategy)) binding.formerTypes.push(service.strategy);
    this.cache.drain(binding.function.uid, service.id, "superseded");
  }
}
