import { Throttler } from "./throttler.js";

/** Runs the work of one key one at a time, first come first served. Not re-entrant. */
export class KeyedMutex {
  readonly #throttler = new Throttler({ concurrency: Infinity, maxPerKey: 1 });

  /** Settles like `work`. Aborting gives up the wait, but does not end work that has begun. */
  run<T>(key: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.#throttler.run(work, { key, signal });
  }
}
