import { Refusal } from "../refusal.js";
import type { Handler } from "./entry-point.js";

const notGeneric = () => new Refusal(400, "Not a generic container");

/** The functions in this process: one that has it to itself, or any number that all share it. */
export class LoadedFunctions {
  /** The first load sets this even if it fails, because some of its code may have run. */
  #owner: { uid: string; shared: boolean } | undefined;
  readonly #loads = new Map<string, Promise<void>>();
  readonly #handlers = new Map<string, Handler>();
  readonly #firstLoad = new AbortController();

  get generic(): boolean {
    return this.#owner === undefined;
  }

  /** Aborts once a load has succeeded. */
  get loaded(): AbortSignal {
    return this.#firstLoad.signal;
  }

  /** Throws a `Refusal` if the pod is dedicated to a function that is loaded or being loaded. */
  requireRoom(): void {
    if (!this.#owner?.shared && this.#loads.size > 0) throw notGeneric();
  }

  /** A failed load may be tried again. Loading a shared function twice does nothing more. */
  load(uid: string, shared: boolean, importHandler: () => Promise<Handler>): Promise<void> {
    const owner = (this.#owner ??= { uid, shared });
    const earlier = this.#loads.get(uid);
    const allowed = owner.shared ? shared : !shared && owner.uid === uid && !earlier;
    if (!allowed) return Promise.reject(notGeneric());
    if (earlier) return earlier;

    const load = importHandler().then(
      (handler) => {
        this.#handlers.set(uid, handler);
        this.#firstLoad.abort();
      },
      (error: unknown) => {
        this.#loads.delete(uid);
        throw error;
      },
    );
    this.#loads.set(uid, load);
    return load;
  }

  /** `uid` matters only in a shared pod. Throws a `Refusal` if there is no such function. */
  handlerFor(uid: string | string[] | undefined): Handler {
    const owner = this.#owner;
    const handler = owner && this.#handlers.get(owner.shared ? String(uid) : owner.uid);
    if (handler) return handler;
    if (!owner?.shared) throw new Refusal(500, "Generic container: no function is loaded");
    throw new Refusal(404, "X-Fission-Function-Uid names no function in this shared pod");
  }
}
