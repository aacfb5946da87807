import {
  describeObject,
  identityOf,
  isExecutorError,
  keyOf,
  parseKey,
  toExecutorError,
} from "@fnexec/core";
import type { FunctionResource, NamespacedName } from "@fnexec/core";
import { WorkQueue } from "@fnexec/controller";
import type { Binding } from "./binding.js";
import { runAll } from "./run-all.js";
import type { Term } from "./term.js";

/** How soon to look again at a function on which the cache and a live read disagree. */
const DISAGREEMENT_MS = 5000;

/** Routes the changes of functions to strategies, one function at a time. */
export class FunctionReconciler {
  readonly queue: WorkQueue;
  readonly #term: Term;
  /** By name, then UID: functions that are gone, and whose objects have yet to be deleted. */
  readonly #departed = new Map<string, Map<string, FunctionResource>>();
  /** The names to read live before they are reconciled. */
  readonly #suspects = new Set<string>();

  constructor(term: Term) {
    this.#term = term;
    const { clock, events } = term.context;
    this.queue = new WorkQueue({
      process: (key, signal) => this.#reconcile(key, signal),
      concurrency: 8,
      maxRetryMs: 30_000,
      clock,
      onError(error, key, failures) {
        const object = describeObject("Function", parseKey(key));
        if (failures === 3) {
          events.emit("warning", { message: "reconciling keeps failing", object, error });
        }
      },
    });
  }

  add(name: NamespacedName): void {
    this.queue.add(keyOf(name));
  }

  /** It may be gone, though the cache shows it. Callers are served meanwhile. */
  suspect(name: NamespacedName): void {
    this.#suspects.add(keyOf(name));
    this.add(name);
  }

  departed(fn: FunctionResource): void {
    this.#noteDeparture(fn);
    this.add(fn.metadata);
  }

  #noteDeparture(fn: FunctionResource): void {
    const key = keyOf(fn.metadata);
    const lives = this.#departed.get(key) ?? new Map<string, FunctionResource>();
    this.#departed.set(key, lives.set(fn.metadata.uid, fn));
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { context, directory } = this.#term;
    const name = parseKey(key);
    await this.#term.whenAdopted(signal);
    if (!context.namespaces.has(name.namespace)) return void this.#departed.delete(key);

    const isInDoubt = (): boolean => {
      const [cached, known] = [context.catalog.getFunction(name), directory.byKey(key)];
      return known?.doubted || cached?.metadata.uid !== known?.function.uid;
    };
    if (this.#suspects.has(key) || isInDoubt()) {
      const live = await directory.refresh(name, signal);
      this.#suspects.delete(key);
      if (live?.metadata.deletionTimestamp) this.#noteDeparture(live);
      // The cache may never show a function that lives and dies while its watch is down.
      if (directory.byKey(key) && isInDoubt()) this.queue.addAfter(key, DISAGREEMENT_MS);
    }

    const binding = directory.byKey(key);
    const departed = [...(this.#departed.get(key)?.values() ?? [])];
    await runAll([
      ...departed.map((fn) => () => this.#delete(fn, signal)),
      ...(binding
        ? [() => this.#keepFinalizer(binding.fn), () => this.#apply(binding, signal)]
        : []),
    ]);
  }

  async #apply(binding: Binding, signal: AbortSignal): Promise<void> {
    const { strategies, status, services, directory } = this.#term;
    if (binding.refusal) return status.report(binding, binding.refusal);
    const { fn } = binding;
    const reconcile = (name: string) => async () =>
      strategies.get(name).reconcileFunction?.(fn, signal);
    const leave = (name: string) => async () => {
      if (
        services.cache.ofFunction(fn.metadata.uid).some(({ service }) => service.strategy === name)
      ) {
        return;
      }
      // The cache may show a change of type that has since been undone.
      await directory.read(binding.function, signal);
      if (!binding.formerTypes.includes(name)) return;
      await strategies.get(name).deleteFunction?.(binding.function, signal);
      binding.formerTypes = binding.formerTypes.filter((it) => it !== name);
    };
    try {
      await runAll([
        ...[...binding.route!.members].map(reconcile),
        ...binding.formerTypes.map(leave),
      ]);
      if (binding.failure?.fromReconcile) status.clear(binding);
      else status.recheck(binding);
    } catch (cause) {
      const error = toExecutorError(cause, "reconcile", binding.description);
      if (!error.retryable && binding.fn === fn) status.report(binding, error, true);
      // Mending any of these is a change, which queues the function again.
      if (!isExecutorError(error, "invalid_spec", "missing_dependency", "unknown_environment")) {
        throw error;
      }
    }
  }

  async #delete(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { context, strategies, directory } = this.#term;
    const identity = identityOf(fn);
    // A function that left the label selector can come back.
    if (!directory.byUid(identity.uid)) {
      await strategies.tellAll((type) => type.deleteFunction?.(identity, signal));
      await context.catalog.setFinalizer?.(fn, context.naming.finalizer, false);
    }
    const departed = this.#departed.get(keyOf(identity));
    if (departed?.delete(identity.uid) && departed.size === 0) {
      this.#departed.delete(keyOf(identity));
    }
  }

  async #keepFinalizer(fn: FunctionResource): Promise<void> {
    const { catalog, naming, settings } = this.#term.context;
    await catalog.setFinalizer?.(fn, naming.finalizer, settings.finalizer);
  }
}
