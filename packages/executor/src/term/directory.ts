import { describeObject, ExecutorError, keyOf, parseKey, toExecutorError } from "@fnexec/core";
import type { FunctionId, FunctionResource, NamespacedName } from "@fnexec/core";
import { SingleFlight } from "@fnexec/throttler";
import type { Context } from "../context.js";
import { Binding } from "./binding.js";
import type { Strategies } from "./strategies.js";

export interface DirectoryListener {
  /** A function appeared or changed. `previous` is its copy from before. */
  updated(binding: Binding, previous: FunctionResource | undefined, isNewVersion: boolean): void;
  /** It is gone for certain, or its namespace is no longer served. */
  removed(binding: Binding, error: ExecutorError): void;
}

const NAME = /^[^/\s]{1,63}\/(?!\.\.?$)[^/\s]{1,253}$/;

/**
 * The functions that are being served. The catalog's cache can add and edit them, but only a live
 * read removes one, so that a lagging cache destroys nothing.
 */
export class Directory {
  readonly #context: Context;
  readonly #strategies: Strategies;
  readonly #listener: DirectoryListener;
  readonly #signal: AbortSignal;
  readonly #byKey = new Map<string, Binding>();
  readonly #byUid = new Map<string, Binding>();
  readonly #reads = new SingleFlight<FunctionResource | undefined>();
  readonly #reading = new Set<string>();

  constructor(
    context: Context,
    strategies: Strategies,
    signal: AbortSignal,
    listener: DirectoryListener,
  ) {
    this.#context = context;
    this.#strategies = strategies;
    this.#signal = signal;
    this.#listener = listener;
  }

  byKey(key: string): Binding | undefined {
    return this.#byKey.get(key);
  }

  byUid(uid: string): Binding | undefined {
    return this.#byUid.get(uid);
  }

  all(): Binding[] {
    return [...this.#byKey.values()];
  }

  /** The warm path: the binding, if nothing suggests that it is out of date. */
  find(id: FunctionId): Binding | undefined {
    const binding = this.#byKey.get(keyOfId(id));
    return binding && !binding.doubted && satisfies(binding, id) ? binding : undefined;
  }

  /** Like `find`, but reads the catalog where the cache will not do. */
  async resolve(id: FunctionId, signal: AbortSignal | undefined): Promise<Binding> {
    const key = keyOfId(id);
    const name = parseKey(key);
    if (!NAME.test(key)) {
      const reason = `${JSON.stringify(key)} is not a function's name; expected "namespace/name"`;
      throw new ExecutorError(reason, { code: "invalid_request", phase: "lookup" });
    }
    const { namespaces } = this.#context;
    if (!namespaces.has(name.namespace)) throw namespaces.notServed(name.namespace);
    try {
      // A read that began before this call may have missed what the caller has just written.
      if (this.#reading.has(key)) await this.refresh(name, signal);
      if (!this.find(id)) await this.refresh(name, signal);
    } catch (error) {
      signal?.throwIfAborted();
      const known = this.#byKey.get(key);
      if (!known || !isSameLife(known, id)) {
        throw toExecutorError(error, "lookup", describeObject("Function", name));
      }
    }
    const binding = this.#byKey.get(key);
    if (!binding || !isSameLife(binding, id)) throw unknownFunction(name);
    return binding;
  }

  /** Takes note of what the cache shows. */
  observe(fn: FunctionResource): void {
    const known = this.#byKey.get(keyOf(fn.metadata));
    if (fn.metadata.deletionTimestamp) return this.doubt(fn);
    if (known && known.function.uid !== fn.metadata.uid) known.doubted = true;
    else this.#bind(fn);
  }

  doubt({ metadata }: FunctionResource): void {
    const known = this.#byUid.get(metadata.uid);
    if (known) known.doubted = true;
  }

  /** Reads the function live, and brings the directory in line with the answer. */
  refresh(name: NamespacedName, signal?: AbortSignal): Promise<FunctionResource | undefined> {
    const key = keyOf(name);
    const { catalog } = this.#context;
    const read = async (): Promise<FunctionResource | undefined> => {
      for (;;) {
        const before = this.#byKey.get(key);
        const cachedBefore = catalog.getFunction(name);
        const live = await catalog.readFunction(name, this.#signal);
        const known = this.#byKey.get(key);
        const isAlive = live !== undefined && !live.metadata.deletionTimestamp;
        if (known && !(isAlive && live.metadata.uid === known.function.uid)) {
          // The answer may be older than a function that appeared while we waited for it.
          if (known !== before) continue;
          this.#remove(known, unknownFunction(name));
        }
        if (!isAlive) return live;
        this.#bind(live).doubted = false;
        // An edit that overtook the answer was passed over, or has just been overwritten.
        const cached = catalog.getFunction(name);
        if (cached !== cachedBefore && cached?.metadata.uid === live.metadata.uid) {
          this.observe(cached);
        }
        return live;
      }
    };
    this.#reading.add(key);
    return this.#reads.run(key, () => read().finally(() => this.#reading.delete(key)), signal);
  }

  /** Like `refresh`, by a read that begins after this call. */
  async read(name: NamespacedName, signal?: AbortSignal): Promise<FunctionResource | undefined> {
    if (this.#reading.has(keyOf(name))) await this.refresh(name, signal);
    return this.refresh(name, signal);
  }

  leaveNamespace(namespace: string): void {
    const error = this.#context.namespaces.notServed(namespace);
    for (const binding of this.all()) {
      if (binding.function.namespace === namespace) this.#remove(binding, error);
    }
  }

  #bind(fn: FunctionResource): Binding {
    const known = this.#byUid.get(fn.metadata.uid);
    const { generation = 0, resourceVersion } = fn.metadata;
    if (known && generation < known.generation) return known;
    const isSameCopy = resourceVersion === known?.fn.metadata.resourceVersion;
    if (known && generation === known.generation && isSameCopy) return known;
    const binding = known ?? new Binding(fn);
    const previous = known?.fn;
    this.#byKey.set(keyOf(fn.metadata), binding);
    this.#byUid.set(fn.metadata.uid, binding);
    this.#listener.updated(binding, previous, binding.update(fn, this.#strategies));
    return binding;
  }

  #remove(binding: Binding, error: ExecutorError): void {
    this.#byKey.delete(keyOf(binding.function));
    this.#byUid.delete(binding.function.uid);
    this.#listener.removed(binding, error);
    binding.end(error);
  }
}

function keyOfId(id: FunctionId): string {
  if (typeof id !== "string") return `${id.namespace || "default"}/${id.name}`;
  return id.includes("/") ? id : `default/${id}`;
}

function isSameLife(binding: Binding, id: FunctionId): boolean {
  return typeof id === "string" || !id.uid || id.uid === binding.function.uid;
}

function satisfies(binding: Binding, id: FunctionId): boolean {
  return (
    typeof id === "string" ||
    (isSameLife(binding, id) && (id.generation ?? 0) <= binding.generation)
  );
}

function unknownFunction(name: NamespacedName): ExecutorError {
  const object = describeObject("Function", name);
  return new ExecutorError("it does not exist", {
    code: "unknown_function",
    phase: "lookup",
    object,
  });
}
