import type { AddressFault, Clock, Lease, Timer } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import type { CallReport } from "./lease-messages.js";
import { LEASE_TTL_MS } from "./wire-names.js";

interface Grant {
  readonly id: string;
  readonly lease: Lease;
  /** The client that may reuse the lease, if one may. */
  readonly holder: string | undefined;
  /** `due` until an answer to one of the holder's watches has named the lease. */
  recall: "none" | "due" | "sent";
  recordedCalls: number;
  expiry: Timer;
}

/** The leases that clients in other processes hold, by id. One that is not renewed expires. */
export class GrantedLeases {
  readonly #clock: Clock;
  readonly #byId = new Map<string, Grant>();
  readonly #byHolder = new MultiMap<Grant>();
  /** By holder: each ends one watch. */
  readonly #watches = new MultiMap<() => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(id: string, lease: Lease, holder: string | undefined): void {
    const expiry = this.#expiryOf(id);
    const grant: Grant = { id, lease, holder, recall: "none", recordedCalls: 0, expiry };
    this.#byId.set(id, grant);
    if (holder !== undefined) this.#byHolder.add(holder, grant);
  }

  /** Records the calls, and starts the lease's time anew. Returns whether the lease is known. */
  renew(id: string, calls?: CallReport): boolean {
    const grant = this.#byId.get(id);
    if (!grant) return false;
    grant.expiry.cancel();
    grant.expiry = this.#expiryOf(id);
    recordCalls(grant, calls);
    return true;
  }

  /** Idempotent. */
  end(id: string, fault: AddressFault | undefined, calls?: CallReport): void {
    const grant = this.#byId.get(id);
    if (!grant) return;
    const { lease, holder, expiry } = grant;
    this.#byId.delete(id);
    expiry.cancel();
    recordCalls(grant, calls, fault);
    if (fault) lease.fail(fault);
    else lease.release();
    if (holder === undefined) return;
    this.#byHolder.delete(holder, grant);
    if (this.#byHolder.get(holder).size === 0) this.#endWatches(holder);
  }

  abandonAll(): void {
    for (const id of this.#byId.keys()) this.end(id, "abandoned");
  }

  recall(id: string): void {
    const grant = this.#byId.get(id);
    if (grant?.holder === undefined) return;
    grant.recall = "due";
    this.#endWatches(grant.holder);
  }

  /**
   * Resolves to the ids of the leases that the holder must stop reusing, as soon as there are any or
   * after `waitMs`. They may include one whose grant has not reached the holder yet.
   */
  async watch(holder: string, ids: readonly string[], waitMs: number): Promise<string[]> {
    const recalled = this.#takeRecalled(holder, ids);
    if (recalled.length > 0) return recalled;
    await new Promise<void>((resolve) => {
      const end = (): void => {
        timer.cancel();
        this.#watches.delete(holder, end);
        resolve();
      };
      const timer = this.#clock.setTimer(end, waitMs);
      this.#watches.add(holder, end);
    });
    return this.#takeRecalled(holder, ids);
  }

  #takeRecalled(holder: string, ids: readonly string[]): string[] {
    const recalled = new Set(ids.filter((id) => this.#byId.get(id)?.recall !== "none"));
    for (const grant of this.#byHolder.get(holder)) {
      if (grant.recall !== "due") continue;
      grant.recall = "sent";
      recalled.add(grant.id);
    }
    return [...recalled];
  }

  #endWatches(holder: string): void {
    for (const end of this.#watches.get(holder)) end();
  }

  #expiryOf(id: string): Timer {
    return this.#clock.setTimer(() => this.end(id, "abandoned"), LEASE_TTL_MS);
  }
}

/** Skips the calls that an earlier report has covered. */
function recordCalls(grant: Grant, calls: CallReport | undefined, fault?: AddressFault): void {
  calls?.heldMs.forEach((heldMs, index, all) => {
    const number = calls.first + index;
    if (number < grant.recordedCalls) return;
    grant.recordedCalls = number + 1;
    grant.lease.recordCall?.(heldMs, index === all.length - 1 ? fault : undefined);
  });
}
