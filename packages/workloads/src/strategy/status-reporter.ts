import { ExecutorError, describeObject } from "@fnexec/core";
import type { FunctionResource, StrategyHost } from "@fnexec/core";
import type { WorkloadView } from "./workload-view.js";

/** Tells the runtime whether each function's pods work, when that changes. At zero nothing shows. */
export class StatusReporter {
  readonly #host: StrategyHost;
  readonly #view: WorkloadView;
  /** The runtime reports why a reconcile failed, and that outranks what earlier pods say. */
  readonly #unreconciled = new Set<string>();
  readonly #said = new Map<string, string>();

  constructor(host: StrategyHost, view: WorkloadView) {
    this.#host = host;
    this.#view = view;
  }

  /** Why the function's pods will not start. */
  failureOf(fn: FunctionResource): ExecutorError | undefined {
    const failure = this.#view.failure(fn.metadata.uid);
    if (!failure) return undefined;
    const object = describeObject("Function", fn.metadata);
    return new ExecutorError(failure.reason, { code: failure.code, phase: "provision", object });
  }

  reconciled(fn: FunctionResource): void {
    this.#unreconciled.delete(fn.metadata.uid);
    this.update(fn);
  }

  reconcileFailed(functionUid: string): void {
    this.#unreconciled.add(functionUid);
    this.#said.delete(functionUid);
  }

  update(fn: FunctionResource): void {
    const { uid, generation } = fn.metadata;
    if (this.#unreconciled.has(uid)) return;
    const failure = this.failureOf(fn);
    if (!failure && this.#view.readyPods(uid).length === 0) return void this.#said.delete(uid);
    const statement = `${generation} ${failure?.message ?? ""}`;
    if (this.#said.get(uid) === statement) return;
    this.#said.set(uid, statement);
    this.#host.reportStatus(fn, failure);
  }

  forget(functionUid: string): void {
    this.#unreconciled.delete(functionUid);
    this.#said.delete(functionUid);
  }
}
