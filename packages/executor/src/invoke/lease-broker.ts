import type { AddressFault, FunctionId, Lease, LeaseOptions, ServiceState } from "@fnexec/core";
import { Activity, callSafely } from "@fnexec/core/internal";
import type { Slot } from "@fnexec/fscache";
import { context as tracing } from "@opentelemetry/api";
import type { Revision } from "../functions/revision.js";
import type { TermParts } from "../term/term-wiring.js";
import type { MeteredSlot } from "./call-meter.js";
import { Recalls, groupClaim, slotClaim } from "./recalls.js";
import { checkAcquireOptions } from "./request-checks.js";

export type ServingParts = Pick<
  TermParts,
  "lookup" | "services" | "meter" | "events" | "clock" | "signal"
>;

export interface SlotOptions extends LeaseOptions {
  /** Narrows the services that will do. */
  accepts?: (state: ServiceState) => boolean;
}

/** Turns a slot into what its caller is given. */
type Grant<T> = (slot: MeteredSlot, revision: Revision, term: ServingParts) => T;

/** A slot, and the request that it was granted for. */
interface Granted {
  id: FunctionId;
  affinityKey: string | undefined;
  slot: MeteredSlot;
  revision: Revision;
  term: ServingParts;
}

/** Where callers get their slots. */
export class LeaseBroker {
  /** Callers that wait or hold a lease. */
  readonly callers = new Activity();
  readonly #servingTerm: () => ServingParts;
  readonly #recalls = new Recalls();

  /** `servingTerm` throws when no term takes new callers. */
  constructor(servingTerm: () => ServingParts) {
    this.#servingTerm = servingTerm;
  }

  acquire(id: FunctionId, options?: LeaseOptions): Promise<Lease> {
    if (!options?.onRecall) return this.admit(id, options, this.#leaseOf);
    const { affinityKey, onRecall } = options;
    return this.admit(id, options, (slot, revision, term) =>
      this.#reusableLeaseOf({ id, affinityKey, slot, revision, term }, onRecall),
    );
  }

  /** Not `async`, since that would be a measurable share of a warm call. */
  admit<T>(id: FunctionId, options: SlotOptions | undefined, grant: Grant<T>): Promise<T> {
    try {
      if (options) checkAcquireOptions(options);
      const term = this.#servingTerm();
      const name = term.lookup.route(id, options?.affinityKey);
      const revision = term.lookup.find(name, id);
      const slot =
        revision &&
        !needsMeter(term, revision, options) &&
        freeSlot(term, revision, withoutStandIns(id, revision, options));
      if (slot) return Promise.resolve(grant(slot, revision, term));
      return this.#admitSlowly(term, name, id, options, grant);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #admitSlowly<T>(
    term: ServingParts,
    name: string,
    id: FunctionId,
    given: SlotOptions | undefined,
    grant: Grant<T>,
  ): Promise<T> {
    const { lookup, meter } = term;
    return this.callers.during(async () => {
      const revision =
        lookup.find(name, id) ??
        (await lookup.resolve(name, id, given?.signal, given?.affinityKey));
      const options = withoutStandIns(id, revision, given) ?? {};
      // An idle lease that is only kept for reuse must not get this caller refused.
      const group = groupClaim(revision);
      if (this.#recalls.hasLeases(group) && meter.roomInGroup(revision) <= 0) {
        await this.#recalls.reclaim(group, options.signal);
      }
      const acquire = () =>
        freeSlot(term, revision, options) ?? this.#queue(term, revision, options);
      const isMetered = needsMeter(term, revision, options);
      return grant(await (isMetered ? meter.meter(revision, acquire) : acquire()), revision, term);
    });
  }

  /** Waits for a slot, and meanwhile recalls the reusable leases whose slots would do. */
  #queue(term: ServingParts, revision: Revision, options: SlotOptions): Promise<Slot> {
    const claim = slotClaim(revision, options.affinityKey);
    return this.#recalls.whileClaimed(claim, async () => {
      if (options.wait === false && this.#recalls.hasLeases(claim)) {
        await this.#recalls.reclaim(claim, options.signal);
      }
      return awaitSlot(term, revision, options);
    });
  }

  /** Falls back to a lease for one call if the slot may not be reused. */
  #reusableLeaseOf(granted: Granted, onRecall: () => void): Lease {
    const { slot, revision, term } = granted;
    const warn = (error: unknown) =>
      term.events.emit("warning", { message: "onRecall threw", error });
    const forget = this.#recalls.track({
      claims: [slotClaim(revision, granted.affinityKey), groupClaim(revision)],
      clock: term.clock,
      isCurrent: () => this.#wouldGrantAgain(granted),
      onRecall: () => callSafely(onRecall, warn),
    });
    if (!forget) return this.#leaseOf(slot, revision, term);

    let isHeld = true;
    let failedAfterMs: number | undefined;
    const release = (fault?: AddressFault): void => {
      isHeld = false;
      forget();
      slot.release(fault, failedAfterMs);
    };
    const lease = this.#leaseOf({ state: slot.state, release }, revision, term);
    lease.recordCall = (heldMs, fault) => {
      if (!isHeld) return;
      if (!fault) return slot.recordCall?.(heldMs);
      failedAfterMs = heldMs;
      lease.fail(fault);
    };
    return lease;
  }

  /** Whether every new call with the same request could be given this slot. */
  #wouldGrantAgain({ id, affinityKey, slot: { state }, revision, term }: Granted): boolean {
    const { lookup, services, meter } = term;
    const { service } = state;
    // Pods behind a Deployment are scaled and balanced by their leases, so each must be one call.
    if (service.front) return false;
    // Each call of a split alias chooses its version anew, unless it has a key.
    if (affinityKey === undefined && lookup.isSplit(id)) return false;
    try {
      return (
        this.#servingTerm() === term &&
        lookup.find(lookup.route(id, affinityKey), id) === revision &&
        services.cache.get(state.function.uid, service.id) === state &&
        !state.draining &&
        services.isValid(service) &&
        meter.roomInGroup(revision) >= 0
      );
    } catch {
      // No term takes callers, and a new call would be told so.
      return false;
    }
  }

  readonly #leaseOf: Grant<Lease> = (slot, revision, { services }) => {
    let isHeld = true;
    this.callers.begin();
    const end = (fault: AddressFault | undefined): void => {
      if (!isHeld) return;
      isHeld = false;
      if (fault) services.reportFault(slot.state, fault);
      slot.release(fault);
      this.callers.end();
    };
    const { address, service } = slot.state;
    return {
      address,
      kind: service.kind,
      pod: service.kind === "pod" ? service.object : undefined,
      version: revision.fn.version?.name,
      headers: revision.headers,
      timeoutMs: revision.timeoutMs,
      maxDurationMs: revision.maxDurationMs,
      release: () => end(undefined),
      fail: end,
    };
  };
}

/**
 * While a warm floor is loaded anew, older pods still serve. A caller that names a
 * generation skips them. Versions and affinity keys have no such pods.
 */
function withoutStandIns(
  id: FunctionId,
  { schedule, fn }: Revision,
  options: SlotOptions | undefined,
) {
  if (!schedule || typeof id === "string" || fn.version || options?.affinityKey !== undefined) {
    return options;
  }
  const least = Math.min(id.generation ?? 0, fn.metadata.generation ?? 0);
  const accepts = (state: ServiceState): boolean =>
    state.generation >= least && (options?.accepts?.(state) ?? true);
  return { ...options, accepts };
}

/** A reusable lease may outlive the arrival of a listener, so it is always metered. */
function needsMeter({ meter }: ServingParts, revision: Revision, options?: SlotOptions): boolean {
  return options?.onRecall !== undefined || meter.isMetered(revision);
}

function freeSlot(
  { services }: ServingParts,
  revision: Revision,
  options?: SlotOptions,
): Slot | undefined {
  if (revision.refusal) throw revision.refusal;
  services.reaper.called(revision.function.uid);
  return services.cache.tryAcquire(revision.function.uid, options?.affinityKey, options?.accepts);
}

async function awaitSlot(term: ServingParts, { function: fn }: Revision, options: SlotOptions) {
  const { affinityKey, signal, accepts, create, wait, requestId } = options;
  const since = term.clock.now();
  const cause = { requestId, trace: tracing.active() };
  const needsStart = wait === false;
  const slot = await term.services.cache.acquire(fn.uid, {
    affinityKey,
    signal,
    accepts,
    create,
    needsStart,
    cause,
  });
  term.events.emit("waited", { function: fn, waitedMs: term.clock.now() - since });
  return slot;
}
