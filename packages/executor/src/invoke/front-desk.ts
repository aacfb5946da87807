import { ExecutorError } from "@fnexec/core";
import type {
  AcquireOptions,
  AddressFault,
  AddressLedger,
  CheckedOut,
  CheckOutOptions,
  FunctionId,
  Lease,
  ServiceState,
} from "@fnexec/core";
import type { Slot } from "@fnexec/fscache";
import { context as tracing } from "@opentelemetry/api";
import { Activity } from "../term/activity.js";
import type { Binding } from "../term/binding.js";
import type { Term } from "../term/term.js";

/** Added to a function's timeout before a slot that was checked out is taken back. */
const CHECK_OUT_MARGIN_MS = 30_000;
/** A router learns of a new pod within about this long. */
const FRESH_MS = 250;

/** A lease, with what the executor's own proxy needs to know of it. */
export interface Admission extends Lease {
  readonly binding: Binding;
}

type Grant<T> = (slot: Slot, binding: Binding, term: Term) => T;

export interface Terms {
  /** The term that takes new callers. Throws if there is none. */
  serving(): Term;
  /** The term whose slots can be given back, which also holds while stopping. */
  current(): Term;
}

/** Where callers get their slots. */
export class FrontDesk implements AddressLedger {
  /** Callers that wait or hold a lease. */
  readonly callers = new Activity();
  readonly #terms: Terms;

  constructor(terms: Terms) {
    this.#terms = terms;
  }

  acquire(id: FunctionId, options?: AcquireOptions): Promise<Lease> {
    return this.#admit(id, options, this.#leaseOf);
  }

  admit(id: FunctionId, options?: AcquireOptions): Promise<Admission> {
    return this.#admit(id, options, (slot, binding, term) => ({
      ...this.#leaseOf(slot, binding, term),
      binding,
    }));
  }

  async checkOut(id: FunctionId, options?: CheckOutOptions): Promise<CheckedOut> {
    const term = this.#terms.serving();
    const binding = term.directory.find(id) ?? (await term.directory.resolve(id, options?.signal));
    const since = options?.fresh ? term.context.clock.now() - FRESH_MS : undefined;
    const accepts =
      since === undefined
        ? undefined
        : (state: ServiceState) => state.addedAt >= since || !isLeasedByAddress(state);
    const slot =
      warmSlot(term, binding, options, accepts) ??
      (await this.callers.during(() => awaitSlot(term, binding, options, accepts)));

    const { state } = slot;
    const leased = isLeasedByAddress(state);
    if (!leased) slot.release();
    else if (!term.signal.aborted) {
      term.services.checkedOut.hold(slot, binding.timeoutMs + CHECK_OUT_MARGIN_MS);
    }
    return {
      address: state.frontAddress ?? state.address,
      function: binding.function,
      headers: binding.headers,
      leased,
    };
  }

  checkIn(address: string, functionUid?: string): void {
    const { services } = this.#terms.current();
    for (const state of services.cache.atAddress(address)) {
      if (functionUid && functionUid !== state.function.uid) continue;
      if (services.checkedOut.giveBack(state)) return;
      // A lease of an earlier instance, which still shows that the pod was in use until now.
      services.cache.tap(state);
    }
  }

  tap(address: string, functionUid?: string): boolean {
    const { services } = this.#terms.current();
    let isKnown = false;
    for (const state of services.cache.atAddress(address)) {
      if (functionUid && functionUid !== state.function.uid) continue;
      isKnown = true;
      services.reaper.called(state.function.uid);
      services.checkedOut.extend(state);
      services.cache.tap(state);
    }
    return isKnown;
  }

  /** Not `async`, whose state is a measurable share of a warm call. */
  #admit<T>(id: FunctionId, options: AcquireOptions | undefined, grant: Grant<T>): Promise<T> {
    try {
      options?.signal?.throwIfAborted();
      const term = this.#terms.serving();
      const binding = term.directory.find(id);
      const slot = binding && warmSlot(term, binding, options);
      if (slot) return Promise.resolve(grant(slot, binding, term));
      return this.#admitCold(term, id, options, grant);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #admitCold<T>(
    term: Term,
    id: FunctionId,
    options: AcquireOptions | undefined,
    grant: Grant<T>,
  ): Promise<T> {
    return this.callers.during(async () => {
      const binding =
        term.directory.find(id) ?? (await term.directory.resolve(id, options?.signal));
      const slot = warmSlot(term, binding, options) ?? (await awaitSlot(term, binding, options));
      return grant(slot, binding, term);
    });
  }

  readonly #leaseOf = (slot: Slot, { headers, timeoutMs }: Binding, term: Term): Lease => {
    let held = true;
    this.callers.begin();
    const release = (): void => {
      if (!held) return;
      held = false;
      slot.release();
      this.callers.end();
    };
    const fail = (fault: AddressFault): void => {
      if (held) term.services.failed(slot.state, fault);
      release();
    };
    const { address, service } = slot.state;
    return { address, kind: service.kind, headers, timeoutMs, release, fail };
  };
}

function isLeasedByAddress({ service }: ServiceState): boolean {
  return service.kind === "pod" && !service.front;
}

function warmSlot(
  { services }: Term,
  binding: Binding,
  options: AcquireOptions | undefined,
  accepts?: (state: ServiceState) => boolean,
): Slot | undefined {
  if (binding.refusal) throw binding.refusal;
  services.reaper.called(binding.function.uid);
  return services.cache.tryAcquire(binding.function.uid, options?.affinityKey, accepts);
}

async function awaitSlot(
  { services, context: { clock, events } }: Term,
  binding: Binding,
  options: AcquireOptions | undefined,
  accepts?: (state: ServiceState) => boolean,
): Promise<Slot> {
  if (options?.affinityKey !== undefined && typeof options.affinityKey !== "string") {
    const details = { code: "invalid_request", phase: "validate", field: "affinityKey" } as const;
    throw new ExecutorError("must be a string", details);
  }
  const since = clock.now();
  const slot = await services.cache.acquire(binding.function.uid, {
    affinityKey: options?.affinityKey,
    signal: options?.signal,
    accepts,
    needsStart: accepts !== undefined,
    cause: { requestId: options?.requestId, trace: tracing.active() },
  });
  events.emit("waited", { function: binding.function, waitedMs: clock.now() - since });
  return slot;
}
