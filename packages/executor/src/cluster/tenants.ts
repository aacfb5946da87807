import { WorkQueue } from "@fnexec/controller";
import { describeObject, kinds, messageOf, toExecutorError } from "@fnexec/core";
import type { Clock, FissionTenantResource, KubeClient, WatchCache } from "@fnexec/core";
import { dnsLabel } from "@fnexec/core/internal";
import type { Emitter } from "../events/event-bus.js";
import type { NamespaceChanges } from "./namespace-changes.js";
import type { ServedNamespaces, Tenancy } from "./served-namespaces.js";
import type { Watches } from "./watches.js";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
/** A tenant's grants normally arrive within moments. This many retries take about 15 s. */
const FAILURES_BEFORE_WARNING = 7;

const INDEXES = { namespace: ({ spec }: FissionTenantResource) => [spec?.namespace ?? ""] };

interface TenantParts {
  cluster: Pick<KubeClient, "list">;
  watches: Pick<Watches, "get">;
  namespaces: Pick<ServedNamespaces, "has" | "joining">;
  changes: Pick<NamespaceChanges, "claim" | "release">;
  settings: { tenancy: Tenancy };
  events: Emitter;
  clock: Clock;
  /** Aborts when the executor stops. */
  signal: AbortSignal;
}

/**
 * Serves the namespace of every FissionTenant, whether it is ready, unready or terminating. Each
 * namespace joins and retries by itself, so one that cannot join delays no other.
 */
export class Tenants {
  readonly queue: WorkQueue;
  readonly #parts: TenantParts;
  readonly #tenants: WatchCache<FissionTenantResource>;

  constructor(parts: TenantParts) {
    const { watches, clock, events } = parts;
    this.#parts = parts;
    this.#tenants = watches.get(kinds.FissionTenant, { indexes: INDEXES });
    this.queue = new WorkQueue({
      process: (namespace) => this.#reconcile(namespace),
      concurrency: Infinity,
      firstRetryMs: FIRST_RETRY_MS,
      maxRetryMs: LONGEST_RETRY_MS,
      clock,
      onError(error, namespace, failures) {
        if (failures !== FAILURES_BEFORE_WARNING) return;
        const message = `this tenant cannot join yet: ${messageOf(error)}`;
        events.emit("warning", { message, object: `Namespace ${namespace}`, error });
      },
    });
  }

  /** Call it once the watches are synced. Resolves when each tenant has tried to join once. */
  async start(): Promise<void> {
    this.#tenants.subscribe(({ previous, current }) => {
      if (previous && previous.spec?.namespace !== current?.spec?.namespace) {
        this.#changed(previous);
      }
      if (current) this.#changed(current);
    });
    for (const tenant of this.#tenants.list()) this.#changed(tenant);
    await Promise.all([...this.#parts.namespaces.joining.values()].map((it) => it.firstTry));
  }

  /** An edit of a tenant's status cuts its back-off short, since it may announce the grants. */
  #changed({ metadata, spec }: FissionTenantResource): void {
    const { namespaces, events, signal } = this.#parts;
    if (signal.aborted) return;
    const problem = dnsLabel(spec?.namespace);
    if (problem) {
      const object = describeObject("FissionTenant", metadata);
      return events.emit("warning", { message: `spec.namespace ${problem}`, object });
    }
    const { namespace } = spec;
    const isKnown = namespaces.has(namespace) || namespaces.joining.has(namespace);
    if (isKnown || !this.#isNamed(namespace)) return this.queue.add(namespace);
    const retry = (): void => this.queue.addAfter(namespace, FIRST_RETRY_MS);
    namespaces.joining.set(namespace, { firstTry: this.#reconcile(namespace).catch(retry) });
  }

  async #reconcile(namespace: string): Promise<void> {
    const { namespaces, changes, signal } = this.#parts;
    try {
      if (this.#isNamed(namespace)) await this.#checkGrants(namespace);
      // Asked again, since the tenant may have gone during the check.
      if (this.#isNamed(namespace)) await changes.claim(namespace, "tenant", signal);
      else await changes.release(namespace, "tenant");
      namespaces.joining.delete(namespace);
    } catch (error) {
      const joining = namespaces.joining.get(namespace);
      if (joining) joining.failure = toExecutorError(error, "lookup");
      throw error;
    }
  }

  /**
   * In `dynamic`, one RoleBinding gives all of a tenant's grants, a little after the tenant appears.
   * One small call shows whether it is there, before any watch starts or any write is refused.
   */
  async #checkGrants(namespace: string): Promise<void> {
    const { cluster, namespaces, settings, signal } = this.#parts;
    if (settings.tenancy !== "dynamic" || namespaces.has(namespace)) return;
    await cluster.list(kinds.HorizontalPodAutoscaler, { namespace, limit: 1, signal });
  }

  #isNamed(namespace: string): boolean {
    return this.#tenants.byIndex("namespace", namespace).length > 0;
  }
}
