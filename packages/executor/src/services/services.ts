import { ExecutorError, formatAddress, messageOf, toExecutorError } from "@fnexec/core";
import type {
  AddressFault,
  Clock,
  Endpoint,
  FuncSvc,
  KeepAlivePolicy,
  PodEnded,
  PodNetwork,
  RetireReason,
  ServiceState,
  Timer,
} from "@fnexec/core";
import { callSafely, mayEvict } from "@fnexec/core/internal";
import { ExpiringSlots } from "@fnexec/fscache";
import type { ServiceCache } from "@fnexec/fscache";
import { EventEmitter } from "eventemitter3";
import type { Emitter } from "../events/event-bus.js";
import type { Groups } from "../functions/groups.js";
import { attributionOf } from "../functions/revision.js";
import type { Revision } from "../functions/revision.js";
import type { StatusReporter } from "../status/status-reporter.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import { floorAt } from "../functions/warm-schedule.js";
import type { IdleReaperFactory, ServiceCacheFactory } from "../part-tokens.js";
import type { Cause, ColdStarter } from "../starts/cold-starter.js";
import type { Strategies } from "../strategies/strategies.js";
import type { Retirements } from "./retirements.js";

/** How long callers are kept from a pod that could not be dialled. */
const QUARANTINE_MS = 2000;

interface ServicesParts {
  createCache: ServiceCacheFactory;
  createReaper: IdleReaperFactory;
  targets: Pick<TargetRegistry, "byUid">;
  strategies: Pick<Strategies, "get">;
  starter: Pick<ColdStarter, "start">;
  retirements: Pick<Retirements, "add">;
  status: Pick<StatusReporter, "report">;
  groups: Pick<Groups, "limits">;
  settings: { maxQueued: number; provisioning: { maxStartsPerFunction?: number } };
  keepAlive: KeepAlivePolicy;
  network: PodNetwork;
  events: Emitter;
  clock: Clock;
  signal: AbortSignal;
}

/** Connects the record of services to what starts, reaps and retires them. */
export class Services extends EventEmitter<{
  added: [state: ServiceState];
  removed: [state: ServiceState];
}> {
  readonly cache: ServiceCache<Revision, Cause>;
  readonly reaper: ReturnType<IdleReaperFactory>;
  /** The slots of routers in other processes. */
  readonly checkedOut: ExpiringSlots;
  readonly #parts: ServicesParts;
  /** By the pod's UID. */
  readonly #quarantined = new Map<string, Timer>();

  constructor(parts: ServicesParts) {
    super();
    const { clock, starter, status } = parts;
    this.#parts = parts;
    this.checkedOut = new ExpiringSlots(clock);
    this.cache = parts.createCache<Revision, Cause>({
      clock,
      maxQueued: parts.settings.maxQueued,
      maxFloorStarts: parts.settings.provisioning.maxStartsPerFunction,
      retryStarts: true,
      maxPodsOf: (group) => parts.groups.limits(group).maxPods,
      start: (request) => starter.start(request, (late) => this.#retireLate(request.version, late)),
      isValid: (service) => this.isValid(service),
      addressOf: (endpoint) => this.#addressOf(endpoint),
      onStarted: (revision) => status.report(revision),
      onBackoff(revision, cause) {
        const error = toExecutorError(cause, "provision");
        if (error.code !== "capacity_exceeded") status.report(revision, error);
      },
      onAdded: (state, isNew) => this.#added(state, isNew),
      onDraining: ({ service }) => this.#withhold(service),
      onRemoved: (state, reason) => this.#removed(state, reason),
      onIdle: (state) => this.reaper.released(state.function.uid, state),
    });
    const limitsOf = (uid: string) => this.cache.versionOf(uid)?.limits;
    this.reaper = parts.createReaper({
      clock,
      policy: parts.keepAlive,
      servicesOf: (uid) => this.#reapable(uid),
      idleMsOf: (state) => limitsOf(state.function.uid)?.idleMs ?? 0,
      retainOf: (uid) => limitsOf(uid)?.retain ?? 0,
      retire: (state) => this.cache.drain(state.function.uid, state.service.id, "idle"),
      prewarm: (uid) => this.cache.prewarm(uid),
      onError: this.#warnOf("the keep-alive policy threw"),
    });
  }

  isValid(service: FuncSvc): boolean {
    if (this.#quarantined.size > 0 && this.#quarantined.has(service.object.uid)) return false;
    try {
      return this.#parts.strategies.get(service.strategy).isValid(service);
    } catch (error) {
      this.#warnOf(`${service.strategy}.isValid threw`)(error);
      return false;
    }
  }

  /** Brings the record in line with an edited target. */
  define(revision: Revision): void {
    const { uid } = revision.function;
    // Drained first, or a waiter could be given a service of the strategy that the target has left.
    for (const state of this.cache.ofFunction(uid)) this.#drainIfForeign(revision, state);
    // The reconciler raises a floor. It is lowered here, so that no old pod stands in for nothing.
    const { size } = floorAt(revision.schedule, this.#parts.clock.now());
    if (size < this.cache.floor(uid)) this.cache.setFloor(uid, size);
    if (revision.refusal) this.cache.close(uid, revision.refusal);
    else this.cache.define(revision);
  }

  /** Records a service that no caller asked for. Those of unknown targets are left to the sweep. */
  add(uid: string, service: FuncSvc, generation: number, affinityKey: string | undefined): void {
    const revision = this.#parts.targets.byUid(uid);
    if (!revision || this.#parts.signal.aborted) return;
    if (!this.cache.versionOf(uid)) this.cache.define(revision);
    const record = (): void => this.cache.add(uid, service, { generation, affinityKey });
    callSafely(record, this.#warnOf(`cannot record ${service.object.name}`));
    if (revision.refusal) this.cache.close(uid, revision.refusal);
  }

  /** Rejects the target's callers. Without a reason, its services are forgotten and left running. */
  remove(uid: string, error: ExecutorError, reason: RetireReason | undefined): void {
    this.cache.close(uid, error, reason);
    const forgotten = reason ? [] : this.cache.ofFunction(uid);
    for (const { service } of forgotten) this.cache.withdraw(uid, service.id);
    this.reaper.forget(uid);
  }

  /** A caller that still holds a lease on the service has met a fault there. */
  reportFault(state: ServiceState, fault: AddressFault): void {
    const { service, function: fn, leases } = state;
    const isRecorded = this.cache.get(fn.uid, service.id) === state;
    if (service.kind !== "pod" || !isRecorded || this.#parts.signal.aborted) return;
    if (fault === "unreachable") return this.#quarantine(service.object.uid);
    if (fault === "abandoned" || service.front || !mayEvict(state, "unresponsive")) return;
    // A draining pod counts against the limit, so its other requests could hold every caller up.
    const draining = this.cache.ofFunction(fn.uid).filter((it) => it.draining || it === state);
    const leavesRoom = draining.length < (this.cache.versionOf(fn.uid)?.limits.maxServices ?? 0);
    if (leases <= 1 || leavesRoom) this.cache.drain(fn.uid, service.id, "unresponsive");
  }

  stop(error: ExecutorError): void {
    this.reaper.stop();
    for (const uid of this.cache.functions()) {
      for (const state of this.cache.ofFunction(uid)) this.#emitPodEnded(state, "handed_over");
      this.cache.close(uid, error);
    }
    for (const timer of this.#quarantined.values()) timer.cancel();
    // Giving these back would retire pods that routers are still using.
    this.checkedOut.abandon();
  }

  /** Keeps callers from a pod for a moment. Whether it is dead is for the cluster to say. */
  #quarantine(podUid: string): void {
    if (this.#quarantined.has(podUid)) return;
    const lift = (): void => {
      this.#quarantined.delete(podUid);
      for (const state of this.cache.ofObject(podUid)) this.cache.recheck(state.function.uid);
    };
    this.#quarantined.set(podUid, this.#parts.clock.setTimer(lift, QUARANTINE_MS));
  }

  /** An aliased version keeps the pod that it used last, so that a rollback to it is warm. */
  #reapable(uid: string): ServiceState[] {
    const all = this.cache.ofFunction(uid);
    const { fn, limits } = this.cache.versionOf(uid) ?? {};
    if (!fn?.version?.isAliased || limits?.retain) return all;
    const [kept] = all
      .filter(({ affinityKey, draining }) => affinityKey === undefined && !draining)
      .sort((a, b) => b.lastUsedAt - a.lastUsedAt);
    return all.filter((it) => it !== kept);
  }

  #addressOf(endpoint: Endpoint): string {
    try {
      return formatAddress(this.#parts.network.resolve(endpoint));
    } catch (cause) {
      const reason = `the network cannot resolve ${formatAddress(endpoint)}: ${messageOf(cause)}`;
      throw new ExecutorError(reason, { code: "unreachable", phase: "invoke", cause });
    }
  }

  #added(state: ServiceState, isNew: boolean): void {
    const revision = this.#parts.targets.byUid(state.function.uid);
    if (isNew) this.#parts.events.emit("serviceAdded", state);
    if (!revision) return;
    this.reaper.added(state.function.uid, state);
    if (!isNew) return;
    this.emit("added", state);
    this.#drainIfForeign(revision, state);
  }

  #withhold(service: FuncSvc): void {
    // The record is in the middle of a change, and the strategy may call back into it.
    Promise.resolve()
      .then(() => this.#parts.strategies.get(service.strategy).withhold?.(service))
      .catch(this.#warnOf(`${service.strategy}.withhold threw`));
  }

  #removed(state: ServiceState, reason: RetireReason | "withdrawn"): void {
    this.reaper.removed(state);
    while (this.checkedOut.giveBack(state));
    this.checkedOut.abandon(state);
    this.#emitPodEnded(state, reason);
    if (reason !== "withdrawn") this.#parts.retirements.add(state.service, reason, state.function);
    this.#parts.events.emit("serviceRemoved", { state, reason });
    this.emit("removed", state);
  }

  #emitPodEnded(state: ServiceState, reason: PodEnded["reason"]): void {
    const { events, clock, signal } = this.#parts;
    const { service, affinityKey, addedAt: since } = state;
    const revision = this.cache.versionOf(state.function.uid);
    if (service.kind !== "pod" || !revision || signal.aborted) return;
    const lifetime = { pod: service.object, since, lifetimeMs: clock.now() - since, reason };
    events.emit("podEnded", { ...attributionOf(revision, affinityKey), ...lifetime });
  }

  #retireLate({ function: fn }: Revision, service: FuncSvc): void {
    if (service.kind !== "pod" || this.cache.get(fn.uid, service.id)) return;
    this.#parts.retirements.add(service, "unready", fn);
  }

  #drainIfForeign({ refusal, strategy }: Revision, { service, function: fn }: ServiceState): void {
    if (refusal || strategy?.members.has(service.strategy)) return;
    this.cache.drain(fn.uid, service.id, "superseded");
  }

  #warnOf(message: string): (error: unknown) => void {
    return (error) => this.#parts.events.emit("warning", { message, error });
  }
}
