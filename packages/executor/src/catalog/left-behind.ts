import { WorkQueue } from "@fnexec/controller";
import { describeObject, keyOf, onAbort, parseKey } from "@fnexec/core";
import type { Catalog, Clock, FunctionResource, Naming } from "@fnexec/core";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import type { Emitter } from "../events/event-bus.js";

interface LeftBehindParts {
  /** The whole catalog, including the namespaces that are not served. */
  source: Catalog;
  namespaces: Pick<ServedNamespaces, "has" | "joining">;
  naming: Pick<Naming, "finalizer">;
  events: Emitter;
  clock: Clock;
  isLeading(): boolean;
}

/**
 * Lets go of Functions that are deleted after their tenant has left. Our finalizer would otherwise
 * hold them, and their namespace, for ever. It stays until then, in case the tenant joins again.
 */
export class LeftBehind {
  readonly queue: WorkQueue;
  readonly #parts: LeftBehindParts;

  constructor(parts: LeftBehindParts) {
    this.#parts = parts;
    this.queue = new WorkQueue({
      process: (key) => this.#letGo(key),
      concurrency: 4,
      firstRetryMs: 250,
      clock: parts.clock,
      onError(error, key, failures) {
        if (failures !== 3) return;
        const object = describeObject("Function", parseKey(key));
        parts.events.emit("warning", { message: "cannot remove its finalizer", object, error });
      },
    });
  }

  /** Follows the catalog until `signal` aborts. */
  start(signal: AbortSignal): void {
    const unsubscribe = this.#parts.source.subscribe(({ kind, current }) => {
      if (kind === "Function") this.#check(current);
    });
    onAbort(signal, unsubscribe);
  }

  /** Call it when this instance begins to lead, and when a namespace has left. */
  checkAll(): void {
    for (const fn of this.#parts.source.listFunctions()) this.#check(fn);
  }

  #check(fn: FunctionResource | undefined): void {
    if (this.#isHeld(fn)) this.queue.add(keyOf(fn.metadata));
  }

  async #letGo(key: string): Promise<void> {
    const { source, namespaces, naming } = this.#parts;
    const name = parseKey(key);
    // A tenant that can join removes its Functions' objects in the ordinary way.
    await namespaces.joining.get(name.namespace)?.firstTry;
    const fn = source.getFunction(name);
    if (this.#isHeld(fn)) await source.setFinalizer?.(fn, naming.finalizer, false);
  }

  #isHeld(fn: FunctionResource | undefined): fn is FunctionResource {
    const { namespaces, naming } = this.#parts;
    if (!fn?.metadata?.deletionTimestamp || namespaces.has(fn.metadata.namespace)) return false;
    return this.#parts.isLeading() && fn.metadata.finalizers?.includes(naming.finalizer) === true;
  }
}
