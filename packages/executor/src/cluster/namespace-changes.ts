import { invalidOption } from "@fnexec/core";
import { KeyedMutex } from "@fnexec/throttler";
import type { ServedNamespaces } from "./served-namespaces.js";
import type { Watches } from "./watches.js";

/** Who wants a namespace served: the app, by an option or a call, or a FissionTenant. */
type Claimant = "app" | "tenant";

interface ChangeParts {
  namespaces: Pick<ServedNamespaces, "has" | "list" | "add" | "delete">;
  watches: Pick<Watches, "extend" | "prune">;
  /** Runs when the watches cover a namespace, just before it is served. */
  prepare(namespace: string): Promise<void>;
  /** Runs when a namespace has become served. */
  onAdded(namespace: string): Promise<void>;
  /** Runs when a namespace is no longer served, while the watches still cover it. */
  onRemoved(namespace: string): Promise<void>;
}

/**
 * Adds and removes the namespaces of a running executor. A namespace is served while anybody claims
 * it. Changes of one namespace take turns, and never wait for those of another.
 */
export class NamespaceChanges {
  readonly #parts: ChangeParts;
  readonly #turns = new KeyedMutex();
  readonly #claims: Record<Claimant, Set<string>>;

  constructor(parts: ChangeParts) {
    const configured = parts.namespaces.list();
    this.#parts = parts;
    this.#claims = { app: new Set(configured === "all" ? [] : configured), tenant: new Set() };
  }

  /** Rejects, and changes nothing, if a watch that the executor needs cannot list the namespace. */
  claim(namespace: string, claimant: Claimant, signal?: AbortSignal): Promise<void> {
    const { namespaces, watches } = this.#parts;
    return this.#turns.run(namespace, async () => {
      if (namespaces.has(namespace)) return void this.#claims[claimant].add(namespace);
      try {
        await watches.extend(namespace, signal);
        await this.#parts.prepare(namespace);
      } catch (error) {
        watches.prune(namespace);
        throw error;
      }
      this.#claims[claimant].add(namespace);
      namespaces.add(namespace);
      await this.#parts.onAdded(namespace);
    });
  }

  /** Deletes nothing on the cluster. */
  release(namespace: string, claimant: Claimant): Promise<void> {
    const { namespaces, watches } = this.#parts;
    const refuse = (reason: string): Error => invalidOption("removeNamespace", "namespace", reason);
    return this.#turns.run(namespace, async () => {
      if (namespaces.list() === "all") throw refuse("all are served");
      if (claimant === "app" && this.#claims.tenant.has(namespace)) {
        throw refuse("a FissionTenant names it");
      }
      this.#claims[claimant].delete(namespace);
      if (this.#claims.app.has(namespace) || !namespaces.has(namespace)) return;
      namespaces.delete(namespace);
      await this.#parts.onRemoved(namespace);
      watches.prune(namespace);
    });
  }
}
