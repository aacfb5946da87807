import { withinDeadline } from "@fnexec/core/internal";
import { LeftBehind } from "./catalog/left-behind.js";
import type { ExecutorParts } from "./executor-wiring.js";
import { NamespaceChanges } from "./cluster/namespace-changes.js";
import { Tenants } from "./cluster/tenants.js";

/**
 * How long a start waits for tenants and versions, so that their pods are adopted before the first
 * call. Those that take longer are taken in when they arrive.
 */
const PATIENCE_MS = 2000;

interface Leadership {
  /** The term that leads, or that will. */
  term: {
    addNamespace(namespace: string): Promise<void>;
    removeNamespace(namespace: string): Promise<void>;
  };
  isServing: boolean;
}

/** Keeps the served namespaces in step with the app's calls and with the FissionTenants. */
export class Membership {
  readonly changes: NamespaceChanges;
  readonly #parts: ExecutorParts;
  readonly #signal: AbortSignal;
  readonly #tenancy: { tenants: Tenants; leftBehind: LeftBehind } | undefined;

  /** `signal` aborts when the executor stops. */
  constructor(parts: ExecutorParts, leadership: Leadership, signal: AbortSignal) {
    const isStatic = parts.settings.tenancy === "static";
    this.#parts = parts;
    this.#signal = signal;
    this.changes = new NamespaceChanges({
      ...parts,
      // With tenants, one watch of each kind already covers the versions of every namespace.
      prepare: async (namespace) =>
        isStatic ? this.#awaitBriefly(this.#openVersions(namespace)) : undefined,
      onAdded: (namespace) => leadership.term.addNamespace(namespace),
      onRemoved: async (namespace) => {
        await leadership.term.removeNamespace(namespace);
        this.checkLeftBehind();
      },
    });
    if (isStatic) return;
    this.#tenancy = {
      tenants: new Tenants({ ...parts, changes: this.changes, signal }),
      leftBehind: new LeftBehind({ ...parts, isLeading: () => leadership.isServing }),
    };
  }

  /** Starts the watches, and rejects if one that the executor needs cannot be synced. */
  async start(signal: AbortSignal): Promise<void> {
    const { watches, namespaces, settings } = this.#parts;
    const served = namespaces.list();
    const scopes = served === "all" || this.#tenancy ? [undefined] : served;
    const versions = Promise.all(scopes.map((it) => this.#openVersions(it)));
    await watches.start(signal, settings.connectTimeoutMs);
    const tenants = this.#tenancy?.tenants.start();
    this.#tenancy?.leftBehind.start(this.#signal);
    await this.#awaitBriefly(Promise.all([versions, tenants]), signal);
  }

  /** Call it when this instance begins to lead. */
  checkLeftBehind(): void {
    this.#tenancy?.leftBehind.checkAll();
  }

  async stop(): Promise<void> {
    await Promise.all([
      this.#tenancy?.tenants.queue.stop(),
      this.#tenancy?.leftBehind.queue.stop(),
    ]);
  }

  async #openVersions(namespace: string | undefined): Promise<void> {
    const { crdVersions, logger } = this.#parts;
    await crdVersions?.open(namespace).catch((err: unknown) => {
      logger.debug({ err, namespace }, "versions will be watched once one is asked for");
    });
  }

  async #awaitBriefly(work: Promise<unknown>, signal = this.#signal): Promise<void> {
    const deadline = { clock: this.#parts.clock, afterMs: PATIENCE_MS, reason: () => undefined };
    await withinDeadline(() => work, deadline, signal).catch(() => {});
  }
}
