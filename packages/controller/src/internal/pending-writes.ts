import { ignoring, keyOf, ownerOf } from "@fnexec/core";
import type {
  Change,
  KubeObject,
  OwnerRole,
  ResourceKind,
  StrategyHost,
  Timer,
  WatchCache,
} from "@fnexec/core";
import { sameJson } from "./compare-json.js";

/** After this long, the watch may never show a write, because the object may be gone again. */
const RECHECK_MS = 10_000;

type Host = Pick<StrategyHost, "kube" | "clock" | "signal" | "naming" | "owned">;

/** `drifted` says that more than the status has changed, so the object may need a write. */
type Listener = (object: KubeObject, drifted: boolean) => void;

interface PendingWrite<T> {
  object: T;
  deleted: boolean;
  timer: Timer;
}

/**
 * A strategy's objects of one kind, as the watch cache will show them once it has caught up with
 * the strategy's own writes. A write is pending until the watch shows it. If the watch has not
 * after 10 s, a live read finds out what became of the object.
 */
export class PendingWrites<T extends KubeObject> {
  readonly kind: ResourceKind<T>;
  readonly cache: WatchCache<T>;
  readonly #host: Host;
  readonly #role: OwnerRole;
  /** By the owner's UID, and then by the object's namespace and name. */
  readonly #pending = new Map<string, Map<string, PendingWrite<T>>>();
  #listener: Listener = () => {};

  /** `role` says whether objects are looked up by their Function or by their Environment. */
  constructor(host: Host, kind: ResourceKind<T>, role: OwnerRole) {
    this.#host = host;
    this.#role = role;
    this.kind = kind;
    this.cache = host.owned(kind);
  }

  /**
   * Follows the watch. The listener hears of what the watch or a live read shows, and is never
   * called from inside `wrote` or `deleting`.
   */
  start(listener: Listener = () => {}): void {
    this.#listener = listener;
    this.cache.subscribe((change) => this.#observe(change));
  }

  stop(): void {
    for (const writes of this.#pending.values()) {
      for (const { timer } of writes.values()) timer.cancel();
    }
    this.#pending.clear();
  }

  /** The owner's objects. Those with a pending write come first. */
  allOf(ownerUid: string): T[] {
    const cached = this.cache.byIndex(this.#role, ownerUid);
    const writes = this.#pending.get(ownerUid);
    if (!writes) return cached;
    const current = cached.filter(({ metadata }) => {
      const write = writes.get(keyOf(metadata));
      return !write || (write.deleted && write.object.metadata.uid !== metadata.uid);
    });
    const written = [...writes.values()].filter(({ deleted }) => !deleted);
    return [...written.map(({ object }) => object), ...current];
  }

  /** The owner's only object. Use it for kinds of which an owner never has two. */
  of(ownerUid: string): T | undefined {
    return this.allOf(ownerUid)[0];
  }

  /** Whether a write or deletion of this object has yet to show in the cache. */
  isPending(object: T): boolean {
    return this.#writeOf(object)?.object.metadata.uid === object.metadata.uid;
  }

  /** Records the reply to a write or a live read. Also undoes `deleting`, if the deletion failed. */
  wrote(object: T): void {
    if (isAtLeast(this.cache.get(object.metadata), object)) this.#forget(object);
    else this.#remember(object, false);
  }

  /** Call this before a deletion of your own, or the watch's report of it is taken for drift. */
  deleting(object: T): void {
    this.#remember(object, true);
  }

  /** Deletes this very object, by UID. One that is gone or has been replaced counts as deleted. */
  async delete(object: T): Promise<void> {
    const { kube, signal } = this.#host;
    const { namespace, name, uid } = object.metadata;
    this.deleting(object);
    try {
      const deleting = kube.delete(this.kind, { namespace, name }, { uid, signal });
      await ignoring(deleting, "not_found", "conflict");
    } catch (error) {
      this.wrote(object);
      throw error;
    }
  }

  #observe({ previous, current }: Change<T>): void {
    const object = (previous ?? current)!;
    const ours = this.isPending(object) ? this.#writeOf(object) : undefined;
    const hasCaughtUp = ours && (!current || (!ours.deleted && isAtLeast(current, ours.object)));
    if (hasCaughtUp) this.#forget(object);
    // Our own writes count too: a reply can hide an edit, and a needless reconcile writes nothing.
    const edited = previous
      ? !(current && sameButForStatus(previous, current))
      : ours !== undefined;
    this.#listener(object, edited && !ours?.deleted);
  }

  async #recheck(write: PendingWrite<T>): Promise<void> {
    const { object, deleted } = write;
    const { kube, signal } = this.#host;
    const reading = ignoring(kube.get(this.kind, object.metadata, { signal }), "not_found");
    // If the read fails, go on believing the write, and look again later.
    const live = await reading.catch(() => (deleted ? undefined : object));
    if (this.#writeOf(object) !== write) return;
    if (live?.metadata.uid === object.metadata.uid) {
      this.wrote(live);
      return this.#listener(object, deleted || !sameButForStatus(object, live));
    }
    const isStillCached = this.cache.get(object.metadata)?.metadata.uid === object.metadata.uid;
    if (isStillCached) this.deleting(object);
    else this.#forget(object);
    this.#listener(object, !deleted);
  }

  #remember(object: T, deleted: boolean): void {
    this.#forget(object);
    const { clock, signal } = this.#host;
    if (signal.aborted) return;
    const timer = clock.setTimer(() => void this.#recheck(write), RECHECK_MS);
    const write = { object, deleted, timer };
    const owner = this.#ownerOf(object);
    const writes = this.#pending.get(owner) ?? new Map<string, PendingWrite<T>>();
    this.#pending.set(owner, writes.set(keyOf(object.metadata), write));
  }

  #forget(object: T): void {
    const owner = this.#ownerOf(object);
    const writes = this.#pending.get(owner);
    writes?.get(keyOf(object.metadata))?.timer.cancel();
    writes?.delete(keyOf(object.metadata));
    if (writes?.size === 0) this.#pending.delete(owner);
  }

  #writeOf(object: T): PendingWrite<T> | undefined {
    return this.#pending.get(this.#ownerOf(object))?.get(keyOf(object.metadata));
  }

  #ownerOf(object: T): string {
    return ownerOf(this.#host.naming, this.#role, object)?.uid ?? "";
  }
}

/** Compares two copies of one object, whose resource versions only grow. */
function isAtLeast(object: KubeObject | undefined, other: KubeObject): boolean {
  if (object?.metadata.uid !== other.metadata.uid) return false;
  const [version, otherVersion] = [object.metadata.resourceVersion, other.metadata.resourceVersion];
  return version.length === otherVersion.length
    ? version >= otherVersion
    : version.length > otherVersion.length;
}

function sameButForStatus(a: KubeObject, b: KubeObject): boolean {
  const withoutStatus = (object: KubeObject): object => ({
    ...object,
    status: undefined,
    metadata: { ...object.metadata, resourceVersion: undefined, managedFields: undefined },
  });
  return sameJson(withoutStatus(a), withoutStatus(b));
}
