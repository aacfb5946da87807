import type { AddressFault, Clock, Logger, Timer } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import type { CallReport, LeaseGrant, LeaseReport } from "../lease-messages.js";
import { LEASE_TTL_MS, RELEASE_PATH, RENEW_PATH } from "../wire-names.js";
import type { Replica } from "./replica.js";

const HEARTBEAT_MS = LEASE_TTL_MS / 6;

export interface HeldLease {
  readonly grant: LeaseGrant;
  readonly grantor: Replica;
}

/** The leases that a client holds: keeps them alive, and gives them back. */
export class HeldLeases<Lease extends HeldLease> {
  readonly #replicas: readonly Replica[];
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #held = new Set<Lease>();
  /** The releases that are on their way, by the lease's address. */
  readonly #releases = new MultiMap<Promise<unknown>>();
  readonly #sending = new Set<Promise<unknown>>();
  #heartbeat: Timer | undefined;

  constructor(replicas: readonly Replica[], clock: Clock, logger: Logger) {
    this.#replicas = replicas;
    this.#clock = clock;
    this.#logger = logger;
  }

  get all(): ReadonlySet<Lease> {
    return this.#held;
  }

  add(lease: Lease): void {
    if (this.#held.size === 0) this.#scheduleHeartbeat();
    this.#held.add(lease);
  }

  /** Idempotent. */
  release(lease: Lease, fault: AddressFault | undefined, calls: CallReport | undefined): void {
    if (!this.#held.delete(lease)) return;
    if (this.#held.size === 0) this.#heartbeat?.cancel();
    const { id, address } = lease.grant;
    const report: LeaseReport = { id, address, fault, calls };
    const sending = this.#send(lease.grantor, RELEASE_PATH, report);
    this.#releases.add(address, sending);
    void sending.then(() => this.#releases.delete(address, sending));
  }

  /** Resolves when the grantors have heard of the releases so far at this address, or could not. */
  async whenReleased(address: string): Promise<void> {
    await Promise.all(this.#releases.get(address));
  }

  /** Resolves when the replicas have been told all that was sent so far, or could not be. */
  async whenAllSent(): Promise<void> {
    await Promise.all(this.#sending);
  }

  #scheduleHeartbeat(): void {
    this.#heartbeat = this.#clock.setTimer(() => {
      // Every replica is told, because after a hand-over the new leader must learn that these pods are in use.
      const leases = [...this.#held].map(({ grant: { id, address } }) => ({ id, address }));
      for (const replica of this.#replicas) void this.#send(replica, RENEW_PATH, leases);
      this.#scheduleHeartbeat();
    }, HEARTBEAT_MS);
  }

  /** Failures are only logged: a lease that is not released expires, and heartbeats repeat. */
  #send(replica: Replica, path: string, json: unknown): Promise<unknown> {
    const sending: Promise<unknown> = replica
      .post(path, json, { isIdempotent: true })
      .catch((err: unknown) => this.#logger.debug({ err, path }, "a replica was not told"))
      .finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
    return sending;
  }
}
