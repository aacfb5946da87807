import { kinds, onAbort, ownerOf } from "@fnexec/core";
import type { Clock, KubeClient, KubeObject, Naming, ServiceState, Timer } from "@fnexec/core";
import type { Watches } from "../cluster/watches.js";
import type { Services } from "./services.js";

/** On a pod: when it is to be retired, as an RFC 3339 time. */
const EXPIRES_AT = "fnexec/expires-at";
const HOLD = "expiry";

interface ExpiryParts {
  services: Pick<Services, "on"> & {
    cache: Pick<Services["cache"], "get" | "ofObject" | "pin" | "drain">;
  };
  watches: Pick<Watches, "find">;
  naming: Naming;
  kube: Pick<KubeClient, "patch">;
  clock: Clock;
  signal: AbortSignal;
}

/** Retires pods at the times that an app has set, in place of idleness. The times live on the pods. */
export class Expiries {
  readonly #parts: ExpiryParts;
  readonly #pending = new Map<ServiceState, { at: number; timer: Timer }>();
  /** For these, our own last write is newer than anything that the cache shows. */
  readonly #written = new WeakSet<ServiceState>();

  constructor(parts: ExpiryParts) {
    this.#parts = parts;
    parts.services.on("added", (state) => this.#restore(state));
    parts.services.on("removed", (state) => this.#cancel(state));
  }

  /** A new leader's cache may show the last time that the old one stored only after adoption. */
  start(): void {
    const { watches, naming, services, signal } = this.#parts;
    const unsubscribe = watches
      .find(kinds.Pod, naming.selector)
      ?.subscribe(({ previous, current }) => {
        if (!current || storedOn(previous) === storedOn(current)) return;
        for (const state of services.cache.ofObject(current.metadata.uid)) this.#restore(state);
      });
    onAbort(signal, () => unsubscribe?.());
  }

  of(state: ServiceState): number | undefined {
    return this.#pending.get(state)?.at;
  }

  /**
   * Takes effect only once it is stored, so that a restart never brings back an earlier time.
   * During the write, which may hang, the pod goes only when both times have come.
   */
  async set(state: ServiceState, at: number | null, signal: AbortSignal): Promise<void> {
    const earlier = this.#pending.get(state);
    earlier?.timer.cancel();
    if (earlier && at !== null) earlier.timer = this.#drainAt(state, Math.max(earlier.at, at));
    const { namespace, name, uid } = state.service.object;
    const annotations = { [EXPIRES_AT]: at === null ? null : new Date(at).toISOString() };
    // With the UID, the patch cannot reach a later pod of the same name.
    const patch = { metadata: { uid, annotations } };
    try {
      await this.#parts.kube.patch(kinds.Pod, { namespace, name }, patch, { signal });
    } catch (error) {
      if (earlier) this.#apply(state, earlier.at);
      throw error;
    }
    this.#written.add(state);
    this.#apply(state, at);
  }

  stop(): void {
    for (const state of this.#pending.keys()) this.#cancel(state);
  }

  #restore(state: ServiceState): void {
    const { watches, naming } = this.#parts;
    const { object } = state.service;
    const pod = watches.find(kinds.Pod, naming.selector)?.get(object);
    if (pod?.metadata.uid !== object.uid || this.#written.has(state)) return;
    const at = Date.parse(storedOn(pod) ?? "");
    // A shared pod has no one owner, and one function's time must not end the others.
    if (ownerOf(naming, "function", pod)) this.#apply(state, Number.isNaN(at) ? null : at);
  }

  #apply(state: ServiceState, at: number | null): void {
    const {
      services: { cache },
      clock,
      signal,
    } = this.#parts;
    const [uid, id] = [state.function.uid, state.service.id];
    if (signal.aborted || cache.get(uid, id) !== state) return;
    this.#cancel(state);
    cache.pin(uid, id, at !== null, HOLD);
    if (at === null) return;
    if (at <= clock.now()) return cache.drain(uid, id, "expired");
    this.#pending.set(state, { at, timer: this.#drainAt(state, at) });
  }

  #drainAt({ function: fn, service }: ServiceState, at: number): Timer {
    const { services, clock } = this.#parts;
    const drain = (): void => services.cache.drain(fn.uid, service.id, "expired");
    return clock.setTimer(drain, Math.max(0, at - clock.now()));
  }

  #cancel(state: ServiceState): void {
    this.#pending.get(state)?.timer.cancel();
    this.#pending.delete(state);
  }
}

function storedOn(pod: KubeObject | undefined): string | undefined {
  return pod?.metadata.annotations?.[EXPIRES_AT];
}
