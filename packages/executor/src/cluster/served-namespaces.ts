import { ExecutorError } from "@fnexec/core";

/** Whether FissionTenants add namespaces, and if so, which of Fission's sets of grants is in force. */
export type Tenancy = "static" | "dynamic" | "cluster";

/** `both` is for what may be beside a Function or beside its workloads. */
export type NamespaceScope = "functions" | "workloads" | "both";

interface NamespaceSettings {
  namespaces: readonly string[] | "all";
  functionNamespace?: string;
  tenancy: Tenancy;
}

/** A tenant's namespace that is not served yet. */
export interface Joining {
  /** Settles when the first try has ended. */
  firstTry: Promise<unknown>;
  /** Why the last try failed. */
  failure?: ExecutorError;
}

/** The namespaces whose Functions are served, and where their workloads run. */
export class ServedNamespaces {
  /** By namespace. `Tenants` writes it. */
  readonly joining = new Map<string, Joining>();
  readonly #names: Set<string> | undefined;
  readonly #settings: NamespaceSettings;

  constructor(settings: NamespaceSettings) {
    this.#names = settings.namespaces === "all" ? undefined : new Set(settings.namespaces);
    this.#settings = settings;
  }

  has(namespace: string): boolean {
    return this.#names?.has(namespace) ?? true;
  }

  /**
   * Whether pods in this namespace have a tenant's keys. One that is still joining counts, so that
   * the answer, which ends up in pod templates, does not depend on how far a start has come.
   */
  isTenant(workloadNamespace: string): boolean {
    if (this.#settings.tenancy === "static") return false;
    return this.has(workloadNamespace) || this.joining.has(workloadNamespace);
  }

  add(namespace: string): void {
    this.#names?.add(namespace);
  }

  delete(namespace: string): void {
    this.#names?.delete(namespace);
  }

  workloadNamespace(namespace: string): string {
    return namespace === "default" ? (this.#settings.functionNamespace ?? namespace) : namespace;
  }

  list(): string[] | "all" {
    return this.#names ? [...this.#names] : "all";
  }

  /** The namespaces that one served namespace adds to a scope. */
  expand(namespace: string, scope: NamespaceScope): string[] {
    const workloads = this.workloadNamespace(namespace);
    if (scope === "functions" || workloads === namespace) return [namespace];
    return scope === "both" ? [namespace, workloads] : [workloads];
  }

  /** The error for a caller. It is retryable while the namespace is joining. */
  notServed(namespace: string): ExecutorError {
    const details = {
      code: "namespace_not_served",
      phase: "lookup",
      object: `Namespace ${namespace}`,
    } as const;
    const joining = this.joining.get(namespace);
    if (!joining) return new ExecutorError("this executor does not serve it", details);
    const { failure: cause } = joining;
    const reason = `this tenant is still joining${cause ? `: ${cause.message}` : ""}`;
    return new ExecutorError(reason, { ...details, retryable: true, retryAfterMs: 1000, cause });
  }
}
