import { randomUUID } from "node:crypto";
import type { Clock, Logger } from "@fnexec/core";
import { ROOT_CONTEXT, context } from "@opentelemetry/api";
import { LRUCache } from "lru-cache";
import { WATCH_PATH } from "../lease-messages.js";
import type { WatchRequest } from "../lease-messages.js";
import type { RemoteLease } from "./remote-lease.js";
import type { Replica } from "./replica.js";

/**
 * Keeps one request open at each replica that has granted reusable leases. It reports their calls, and
 * its answer names the leases that the replica wants back. If it fails, all of them go back.
 */
export class RecallWatch {
  /** What the leader knows this client by. */
  readonly holder = randomUUID();
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #closed: AbortSignal;
  /** By grantor, and then by id. A grantor is listed for as long as it is being watched. */
  readonly #watched = new Map<Replica, Map<string, RemoteLease>>();
  /** A recall can overtake its grant, since they travel on different connections. */
  readonly #earlyRecalls = new LRUCache<string, true>({ max: 1000 });

  constructor(clock: Clock, logger: Logger, closed: AbortSignal) {
    this.#clock = clock;
    this.#logger = logger;
    this.#closed = closed;
  }

  add(lease: RemoteLease): void {
    const { grant, grantor } = lease;
    if (this.#earlyRecalls.delete(grant.id)) return lease.recall();
    if (this.#watched.get(grantor)?.set(grant.id, lease)) return;
    const leases = new Map([[grant.id, lease]]);
    this.#watched.set(grantor, leases);
    // The watch serves many calls, so it is no part of this one's trace.
    void context.with(ROOT_CONTEXT, () => this.#watch(grantor, leases));
  }

  delete({ grant, grantor }: RemoteLease): void {
    this.#watched.get(grantor)?.delete(grant.id);
  }

  async #watch(grantor: Replica, leases: Map<string, RemoteLease>): Promise<void> {
    try {
      while (leases.size > 0) {
        for (const id of await this.#report(grantor, [...leases.values()])) {
          const lease = leases.get(id);
          leases.delete(id);
          if (lease) lease.recall();
          else this.#earlyRecalls.set(id, true);
        }
      }
    } catch (err) {
      this.#logger.debug({ err, path: WATCH_PATH }, "a replica could not be watched");
      for (const lease of leases.values()) lease.recall();
    } finally {
      this.#watched.delete(grantor);
    }
  }

  /** Resolves to the ids of the leases that are recalled. */
  async #report(grantor: Replica, leases: RemoteLease[]): Promise<string[]> {
    const reports = leases.map((lease) => ({ lease, calls: lease.report() }));
    const request: WatchRequest = {
      holder: this.holder,
      leases: reports.map(({ lease: { grant }, calls }) => {
        return { id: grant.id, address: grant.address, calls };
      }),
    };
    const sentAt = this.#clock.now();
    const answer = await grantor.post(WATCH_PATH, request, { signal: this.#closed });
    const recalled = new Set(answer as string[]);
    // A replica that does not know a lease recalls it, and has not recorded its calls.
    for (const { lease, calls } of reports) {
      if (!recalled.has(lease.grant.id)) lease.confirm(calls, sentAt);
    }
    return [...recalled];
  }
}
