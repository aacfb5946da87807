import { ExecutorError } from "@fnexec/core";

/** `both` is for what may be beside a Function or beside its workloads. */
export type NamespaceScope = "functions" | "workloads" | "both";

/** The namespaces whose Functions are served, and where their workloads run. */
export class ServedNamespaces {
  readonly #names: Set<string> | undefined;
  readonly #functionNamespace: string | undefined;

  constructor(names: readonly string[] | "all", functionNamespace: string | undefined) {
    this.#names = names === "all" ? undefined : new Set(names);
    this.#functionNamespace = functionNamespace;
  }

  has(namespace: string): boolean {
    return this.#names?.has(namespace) ?? true;
  }

  add(namespace: string): void {
    this.#names?.add(namespace);
  }

  delete(namespace: string): void {
    this.#names?.delete(namespace);
  }

  workloadNamespace(namespace: string): string {
    return namespace === "default" ? (this.#functionNamespace ?? namespace) : namespace;
  }

  /** The namespaces to watch for a scope. */
  list(scope: NamespaceScope = "functions"): string[] | "all" {
    if (!this.#names) return "all";
    return [...new Set([...this.#names].flatMap((namespace) => this.expand(namespace, scope)))];
  }

  /** What one served namespace adds to a scope. */
  expand(namespace: string, scope: NamespaceScope): string[] {
    const workloads = this.workloadNamespace(namespace);
    if (scope === "functions" || workloads === namespace) return [namespace];
    return scope === "both" ? [namespace, workloads] : [workloads];
  }

  notServed(namespace: string): ExecutorError {
    return new ExecutorError("this executor does not serve it", {
      code: "namespace_not_served",
      phase: "lookup",
      object: `Namespace ${namespace}`,
    });
  }
}
