import { EventEmitter, on, once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { KubeError, kinds } from "@fnexec/core";
import type {
  FunctionResource,
  KubeClient,
  KubeObject,
  ListOptions,
  ObjectName,
  ResourceKind,
  WatchEvent,
  WatchOptions,
} from "@fnexec/core";

/** One function in this many has two versions and an alias. */
const VERSIONED = 10;

/**
 * Serves very many copies of one Function, with versions, and stores none. The embedded cluster would
 * do an API server's work for them on the executor's own event loop, and that is what the row measures.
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

  /** A client that answers for Functions and lists their versions itself, and passes every other call on. */
  clientOver(kube: KubeClient): KubeClient {
    const versioned = Math.ceil(this.#count / VERSIONED);
    const own = new Map<ResourceKind, Partial<Record<string, (argument: never) => unknown>>>([
      [
        kinds.Function,
        {
          get: (name: ObjectName) => this.#get(name),
          patch: (name: ObjectName) => this.#get(name),
          list: (options: ListOptions) => this.#list(options),
          watch: (options: WatchOptions) => this.#watch(options),
        },
      ],
      [kinds.FunctionVersion, unchanging(2 * versioned, (index) => this.#versionAt(index))],
      [kinds.FunctionAlias, unchanging(versioned, (index) => this.#aliasAt(index))],
    ]);
    return new Proxy(kube, {
      get: (target, verb: "get") =>
        target[verb] &&
        ((kind: ResourceKind, ...args: unknown[]): unknown => {
          const answer = own.get(kind)?.[verb];
          return answer
            ? answer(args[0] as never)
            : Reflect.apply(target[verb], target, [kind, ...args]);
        }),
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

  async #list(options: ListOptions) {
    const page = await pageOf(this.#count, (index) => this.#functionAt(index), options);
    this.#changes.emit("listed");
    return { ...page, resourceVersion: String(this.#version) };
  }

  async *#watch({ signal }: WatchOptions): AsyncGenerator<WatchEvent<FunctionResource>> {
    for (;;) {
      const [left] = (await once(this.#changes, "change", { signal })) as [number | undefined];
      if (left === undefined) throw new KubeError("expired", "the version is too old");
      while (this.#count > left) {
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

  #versionAt(index: number) {
    const { metadata, spec } = this.#functionAt(Math.floor(index / 2) * VERSIONED);
    const sequence = 1 + (index % 2);
    return {
      metadata: { ...metadata, name: `${metadata.name}-v${sequence}`, uid: `version-${index}` },
      spec: {
        functionName: metadata.name,
        functionUID: metadata.uid,
        functionGeneration: sequence,
        snapshot: spec,
      },
    };
  }

  #aliasAt(index: number) {
    const { metadata } = this.#functionAt(index * VERSIONED);
    return {
      metadata: { ...metadata, name: `${metadata.name}-prod`, uid: `alias-${index}` },
      spec: { functionName: metadata.name, version: `${metadata.name}-v2` },
    };
  }
}

/** The `list` and `watch` of a kind whose objects never change. */
function unchanging(count: number, objectAt: (index: number) => KubeObject) {
  return {
    list: (options: ListOptions) => pageOf(count, objectAt, options),
    watch: ({ signal }: WatchOptions) => on(new EventEmitter(), "change", { signal }),
  };
}

async function pageOf<T>(count: number, objectAt: (index: number) => T, options: ListOptions) {
  await nextTurn();
  const start = Number(options.continue ?? 0);
  const end = Math.min(start + (options.limit ?? Infinity), count);
  const items = Array.from({ length: end - start }, (_, i) => objectAt(start + i));
  return { items, resourceVersion: "1", continue: end < count ? String(end) : undefined };
}
