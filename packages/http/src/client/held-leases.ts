import type { Clock, Lease, Logger, Timer } from "@fnexec/core";
import { LEASE_TTL_MS, RELEASE_PATH, RENEW_PATH } from "../wire-names.js";
import type { GrantedLease } from "../wire-names.js";
import type { Replica } from "./replica.js";

const HEARTBEAT_MS = LEASE_TTL_MS / 6;

/** The leases that a client holds: keeps them alive, and gives them back. */
export class HeldLeases {
  readonly #replicas: readonly Replica[];
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #held = new Map<Lease, { id: string; address: string }>();
  readonly #sending = new Set<Promise<unknown>>();
  #heartbeat: Timer | undefined;

  constructor(replicas: readonly Replica[], clock: Clock, logger: Logger) {
    this.#replicas = replicas;
    this.#clock = clock;
    this.#logger = logger;
  }

  add({ id, address, kind, headers }: GrantedLease, grantor: Replica): Lease {
    const lease: Lease = {
      address,
      kind,
      headers,
      release: () => {
        if (!this.#held.delete(lease)) return;
        this.#send(grantor, RELEASE_PATH, { id, address });
        if (this.#held.size === 0) this.#heartbeat?.cancel();
      },
    };
    if (this.#held.size === 0) this.#scheduleHeartbeat();
    this.#held.set(lease, { id, address });
    return lease;
  }

  /** Resolves when the replicas have been told, or could not be. */
  async releaseAll(): Promise<void> {
    for (const lease of this.#held.keys()) lease.release();
    await Promise.all(this.#sending);
  }

  #scheduleHeartbeat(): void {
    this.#heartbeat = this.#clock.setTimer(() => {
      // To all: after a hand-over, the new leader must learn that these pods are in use.
      const leases = [...this.#held.values()];
      for (const replica of this.#replicas) this.#send(replica, RENEW_PATH, leases);
      this.#scheduleHeartbeat();
    }, HEARTBEAT_MS);
  }

  /** A lost release is made good by expiry, and a lost heartbeat by the next. */
  #send(replica: Replica, path: string, json: unknown): void {
    const sending: Promise<unknown> = replica
      .post(path, json)
      .catch((err: unknown) => this.#logger.debug({ err, path }, "a replica was not told"))
      .finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
  }
}
