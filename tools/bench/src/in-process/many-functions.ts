import { EventEmitter, once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { KubeError, kinds } from "@fnexec/core";
import type {
  FunctionResource,
  KubeClient,
  ListOptions,
  ObjectName,
  ResourceKind,
  WatchEvent,
  WatchOptions,
} from "@fnexec/core";

/** About as many events as one read of a socket holds. */
const EVENTS_PER_TURN = 100;

/**
 * Serves very many copies of one Function, and stores none. The embedded cluster would do an API
 * server's work for them on the executor's own event loop, and that is what the row measures.
 */
export class ManyFunctions {
  readonly #template: string;
  readonly #changes = new EventEmitter();
  /** The functions `fn-0` up to this number, which is left out, exist. */
  #count: number;
  #version = 1;

  constructor(template: FunctionResource, count: number) {
    this.#template = JSON.stringify(template);
    this.#count = count;
  }

  /** A client that answers for Functions itself, and passes every other call on. */
  clientOver(kube: KubeClient): KubeClient {
    const own = {
      get: (name: ObjectName) => this.#get(name),
      patch: (name: ObjectName) => this.#get(name),
      list: (options: ListOptions) => this.#list(options),
      watch: (options: WatchOptions) => this.#watch(options),
    };
    return new Proxy(kube, {
      get: (target, verb: keyof typeof own) =>
        target[verb] &&
        ((kind: ResourceKind, ...args: unknown[]): unknown =>
          kind === kinds.Function
            ? Reflect.apply(own[verb], this, args)
            : Reflect.apply(target[verb], target, [kind, ...args])),
    });
  }

  /** Resolves when the watch has delivered an event for each function that went. */
  async deleteDownTo(count: number): Promise<void> {
    this.#changes.emit("change", count);
    await once(this.#changes, "delivered");
  }

  /** Deletes the rest with no events, as while a watch is broken. Resolves when they are listed again. */
  async deleteUnseen(): Promise<void> {
    this.#count = 0;
    this.#changes.emit("change", undefined);
    await once(this.#changes, "listed");
  }

  async #get({ name }: ObjectName): Promise<FunctionResource> {
    await nextTurn();
    const index = Number(name.slice("fn-".length));
    if (index < this.#count) return this.#functionAt(index);
    throw new KubeError("not_found", `${name} does not exist`);
  }

  async #list({ limit = Infinity, continue: token = "0" }: ListOptions) {
    await nextTurn();
    const start = Number(token);
    const end = Math.min(start + limit, this.#count);
    const items = Array.from({ length: end - start }, (_, i) => this.#functionAt(start + i));
    this.#changes.emit("listed");
    const next = end < this.#count ? String(end) : undefined;
    return { items, resourceVersion: String(this.#version), continue: next };
  }

  async *#watch({ signal }: WatchOptions): AsyncGenerator<WatchEvent<FunctionResource>> {
    for (;;) {
      const [left] = (await once(this.#changes, "change", { signal })) as [number | undefined];
      if (left === undefined) throw new KubeError("expired", "the version is too old");
      while (this.#count > left) {
        if (this.#count % EVENTS_PER_TURN === 0) await nextTurn();
        yield { type: "DELETED", object: this.#functionAt(--this.#count, ++this.#version) };
      }
      this.#changes.emit("delivered");
    }
  }

  #functionAt(index: number, version = 1): FunctionResource {
    const fn = JSON.parse(this.#template) as FunctionResource;
    const identity = { name: `fn-${index}`, uid: `uid-${index}`, resourceVersion: String(version) };
    Object.assign(fn.metadata, identity);
    return fn;
  }
}
