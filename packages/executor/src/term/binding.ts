import {
  describeObject,
  ExecutorError,
  executorTypeOf,
  functionTimeoutMs,
  identityOf,
  toExecutorError,
} from "@fnexec/core";
import type { Condition, FunctionResource, Limits, ObjectIdentity } from "@fnexec/core";
import type { FunctionVersion } from "@fnexec/fscache";
import type { Route, Strategies } from "./strategies.js";
import { checkedLimits } from "./strategy-contract.js";

/** For a function that was never valid: nothing starts, and what is adopted is reaped. */
const REFUSED: Limits = {
  maxServices: 0,
  requestsPerService: 1,
  idleMs: 120_000,
  startTimeoutMs: 0,
};

/** One life of a function, bound to the strategy that serves it. */
export class Binding implements FunctionVersion {
  readonly function: ObjectIdentity;
  generation = -1;
  limits = REFUSED;
  timeoutMs = 0;
  typeName = "";
  /** A refused edit leaves the last good route, so that its workloads stay. */
  route: Route | undefined;
  /** Why the spec cannot work. */
  refusal: ExecutorError | undefined;
  /** Why the function does not work now, and whether a reconcile said so. */
  failure: { error: ExecutorError; fromReconcile: boolean } | undefined;
  /** The `Ready` condition that it should have. */
  condition: Condition | undefined;
  /** The cache says that it is gone, and a live read has yet to confirm that. */
  doubted = false;
  /** Grows whenever something that a start depends on changes, which ends any back-off. */
  epoch = 0;
  /** Strategies that it has left, and that have yet to delete its objects. */
  formerTypes: string[] = [];
  #headers: Record<string, string> | undefined;
  #life: AbortController | undefined;

  constructor(public fn: FunctionResource) {
    this.function = identityOf(fn);
  }

  get description(): string {
    return describeObject("Function", this.function);
  }

  /** Aborts when the function is gone. */
  get signal(): AbortSignal {
    return (this.#life ??= new AbortController()).signal;
  }

  /** What Fission's router tells a pod about the function. */
  get headers(): Readonly<Record<string, string>> {
    if (this.#headers) return this.#headers;
    const { uid, name, namespace, resourceVersion } = this.fn.metadata;
    return (this.#headers = {
      "x-fission-function-uid": uid,
      "x-fission-function-name": name,
      "x-fission-function-namespace": namespace,
      "x-fission-function-resourceversion": resourceVersion,
    });
  }

  end(reason: Error): void {
    (this.#life ??= new AbortController()).abort(reason);
  }

  /** Takes on a newer copy of the function. Returns whether its strategy or limits may differ. */
  update(fn: FunctionResource, strategies: Strategies): boolean {
    const previous = this.fn;
    const generation = fn.metadata.generation ?? 0;
    this.fn = fn;
    this.#headers = undefined;
    // Annotations choose the strategy, and may hold its settings.
    const isSame =
      JSON.stringify(previous.metadata.annotations) === JSON.stringify(fn.metadata.annotations);
    if (generation === this.generation && isSame) return false;

    this.generation = generation;
    this.typeName = executorTypeOf(fn);
    this.epoch++;
    this.refusal = this.failure = undefined;
    try {
      const route = strategies.routeFor(this.typeName);
      if (!route) throw this.#unknownType(strategies);
      this.limits = checkedLimits(this.typeName, route.type.limits(fn));
      this.timeoutMs = functionTimeoutMs(fn);
      const left = [...this.formerTypes, ...(this.route?.members ?? [])];
      this.formerTypes = [...new Set(left)].filter((name) => !route.members.has(name));
      this.route = route;
    } catch (error) {
      this.refusal = toExecutorError(error, "validate", this.description).with({
        retryable: false,
      });
    }
    return true;
  }

  #unknownType(strategies: Strategies): ExecutorError {
    const reason = `"${this.typeName}" is none of this executor's types (${strategies.routeNames.join(", ")})`;
    return new ExecutorError(reason, { code: "unknown_type", phase: "validate" });
  }
}
