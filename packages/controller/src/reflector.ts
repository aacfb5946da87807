import { KubeError, backoffMs, isKubeError, keyOf, onAbort, sleep } from "@fnexec/core";
import type {
  Clock,
  KubeClient,
  KubeObject,
  ListOptions,
  Logger,
  ObjectList,
  ResourceKind,
} from "@fnexec/core";
import { forEachYielding, yieldToEventLoop } from "@fnexec/core/internal";
import { guarded } from "./guarded.js";
import type { ObjectStore } from "./object-store.js";

const PAGE_SIZE = 500;
/** Objects of these kinds hold up to 1 MiB each, and a page must arrive within a call's deadline. */
const BULKY_KINDS = ["Secret", "ConfigMap"];
const BULKY_PAGE_SIZE = 100;
/** A client may have thousands of events at hand, as after the deletion of a namespace. */
const EVENTS_PER_TURN = 200;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
/**
 * The server is asked to end each watch within this range. That end is the only sign of life that
 * we can count on, because a kind in which nothing changes may get no bookmarks.
 */
const WATCH_SECONDS = { least: 60, spread: 20 };
/** Longer than any watch is asked to last, so one that is quiet for this long is dead. */
const STALL_MS = 90_000;
/** A watch that ends sooner, with no event, did not work. */
const SHORTEST_WATCH_MS = 1_000;
/** A watch that broke after this long had been working, so the back-off starts anew. */
const PROVEN_WATCH_MS = 60_000;

export interface ReflectorOptions<T extends KubeObject> {
  kube: KubeClient;
  kind: ResourceKind<T>;
  selection: { namespace?: string; labelSelector?: string; fieldSelector?: string };
  store: ObjectStore<T>;
  transform: ((object: T) => T) | undefined;
  clock: Clock;
  logger: Logger;
  onListed(): void;
  onError(error: unknown): void;
}

interface Listing<T> {
  /** By key. An object on which `transform` threw has a key and no value. */
  objects: Map<string, T | undefined>;
  resourceVersion: string;
}

/** Mirrors one namespace, or all, into a store: one list, then one watch at a time. */
export class Reflector<T extends KubeObject> {
  readonly #options: ReflectorOptions<T>;
  readonly #stopping = new AbortController();
  /** Where the next watch starts. Unset when a list is due. */
  #resourceVersion: string | undefined;
  #failures = 0;
  /** Whether one of the failures since the last working watch was an expired version. */
  #hasExpired = false;
  #listed = false;
  #lastContactAt: number;

  constructor(options: ReflectorOptions<T>) {
    this.#options = options;
    this.#lastContactAt = options.clock.now();
  }

  get listed(): boolean {
    return this.#listed;
  }

  get lastContactAt(): number {
    return this.#lastContactAt;
  }

  /** Resolves after `stop`, and never rejects. */
  async run(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const pauseMs = await this.#attempt();
      if (pauseMs > 0) await sleep(this.#options.clock, pauseMs, signal).catch(() => {});
    }
  }

  /** After this call, the reflector no longer writes to the store. */
  stop(): void {
    this.#stopping.abort();
  }

  /** Resolves to the pause that is due before the next attempt. */
  async #attempt(): Promise<number> {
    let retryAfterMs = 0;
    try {
      if (await this.#watch(this.#resourceVersion ?? (await this.#list()))) return 0;
    } catch (error) {
      if (this.#stopping.signal.aborted) return 0;
      if (isKubeError(error)) retryAfterMs = error.retryAfterMs ?? 0;
      const expired = isKubeError(error, "expired");
      if (expired || isKubeError(error, "invalid", "not_found")) this.#resourceVersion = undefined;
      if (this.#failures === 0) this.#hasExpired = false;
      // One expired version is routine, as after a restart of the server. Only a repeat is reported.
      if (expired && !this.#hasExpired) this.#failures = 0;
      else this.#options.onError(error);
      this.#hasExpired ||= expired;
    }
    return Math.max(retryAfterMs, backoffMs(++this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
  }

  /** The store changes only once every page is in, so a list that fails halfway deletes nothing. */
  async #list(): Promise<string> {
    const { selection, store, clock } = this.#options;
    const { objects, resourceVersion } = await this.#readPages();
    await this.#forEach(store.list(selection.namespace), ({ metadata }) => {
      if (!objects.has(keyOf(metadata))) store.delete(metadata);
    });
    await this.#forEach(objects.values(), (object) => {
      if (object) store.put(object);
    });
    this.#lastContactAt = clock.now();
    this.#listed = true;
    this.#options.onListed();
    this.#resourceVersion = resourceVersion;
    return resourceVersion;
  }

  async #readPages(): Promise<Listing<T>> {
    const { kind } = this.#options;
    const objects: Listing<T>["objects"] = new Map();
    const limit = BULKY_KINDS.includes(kind.kind) ? BULKY_PAGE_SIZE : PAGE_SIZE;
    let page = await this.#readPage(objects, { limit });
    try {
      while (page.continue) {
        page = await this.#readPage(objects, { limit, continue: page.continue });
      }
    } catch (error) {
      if (!isKubeError(error, "expired")) throw error;
      // Paging outlasted the server's snapshot, and would do so again. So we ask for everything.
      objects.clear();
      page = await this.#readPage(objects, {});
    }
    return { objects, resourceVersion: page.resourceVersion };
  }

  /** Adds the page's objects to `objects`, each in the form in which it is cached. */
  async #readPage(
    objects: Listing<T>["objects"],
    paging: Pick<ListOptions, "limit" | "continue">,
  ): Promise<ObjectList<T>> {
    const { kube, kind, selection, transform } = this.#options;
    // A client may call `reduce` on each item as it arrives, so that it never holds a whole page.
    const reducedEarly = new Map<string, T | undefined>();
    const reduce = (item: KubeObject): KubeObject => {
      const reduced = this.#reduce(item as T);
      reducedEarly.set(keyOf(item.metadata), reduced);
      return reduced ?? item;
    };
    const { signal } = this.#stopping;
    const options = { ...selection, ...paging, signal, ...(transform && { reduce }) };
    const page = await kube.list(kind, options);
    await this.#forEach(page.items, (item) => {
      const key = keyOf(item.metadata);
      objects.set(key, reducedEarly.has(key) ? reducedEarly.get(key) : this.#reduce(item));
    });
    // A client that answers from memory would otherwise deliver every page in one turn.
    if (page.continue) await yieldToEventLoop();
    return page;
  }

  /** Lets other work run between batches. Throws once stopped, which a listener may cause. */
  async #forEach<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
    const { signal } = this.#stopping;
    await forEachYielding(items, visit, signal);
    signal.throwIfAborted();
  }

  /** Resolves to whether the watch worked, so that the next may follow at once. */
  async #watch(resourceVersion: string): Promise<boolean> {
    const { kube, kind, selection, store, clock } = this.#options;
    const closing = new AbortController();
    const { signal } = closing;
    const stopListening = onAbort(this.#stopping.signal, () => closing.abort());
    const openedAt = clock.now();
    // Events do not reset the timer, which would be costly. When it fires early, it is set again.
    const checkStall = (): void => {
      const leftMs = Math.max(openedAt, this.#lastContactAt) + STALL_MS - clock.now();
      if (leftMs > 0) stallTimer = clock.setTimer(checkStall, leftMs);
      else closing.abort(new KubeError("timeout", `the watch on ${kind.plural} went silent`));
    };
    let stallTimer = clock.setTimer(checkStall, STALL_MS);
    const timeoutSeconds = Math.round(WATCH_SECONDS.least + WATCH_SECONDS.spread * Math.random());
    const request = { ...selection, resourceVersion, timeoutSeconds, signal };
    let events = 0;
    try {
      signal.throwIfAborted();
      for await (const event of kube.watch(kind, request)) {
        signal.throwIfAborted();
        this.#resourceVersion = event.object.metadata.resourceVersion;
        this.#lastContactAt = clock.now();
        if (event.type === "DELETED") store.delete(event.object.metadata);
        else if (event.type !== "BOOKMARK") {
          const object = this.#reduce(event.object);
          if (object) store.put(object);
        }
        if (++events % EVENTS_PER_TURN === 0) await yieldToEventLoop();
      }
      const brief = clock.now() - openedAt < SHORTEST_WATCH_MS;
      if (brief && this.#resourceVersion === resourceVersion) return false;
      this.#failures = 0;
      this.#lastContactAt = clock.now();
      return true;
    } finally {
      const progressed = this.#resourceVersion !== resourceVersion;
      if (progressed || clock.now() - openedAt >= PROVEN_WATCH_MS) this.#failures = 0;
      stallTimer.cancel();
      stopListening();
    }
  }

  /** Returns what to cache: the cached object if it is current, and nothing if `transform` threw. */
  #reduce(object: T): T | undefined {
    const { store, transform, logger } = this.#options;
    const { uid, resourceVersion } = object.metadata;
    const cached = store.get(object.metadata);
    if (cached?.metadata.uid === uid && cached.metadata.resourceVersion === resourceVersion) {
      return cached;
    }
    const slim = withoutManagedFields(object);
    return transform ? guarded(logger, "a cache's transform", () => transform(slim)) : slim;
  }
}

/** Copies, since `delete` would turn the metadata into a larger and slower dictionary. */
function withoutManagedFields<T extends KubeObject>(object: T): T {
  if (!("managedFields" in object.metadata)) return object;
  const { managedFields: _dropped, ...metadata } = object.metadata;
  return { ...object, metadata };
}
