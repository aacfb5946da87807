import type { Logger } from "@fnexec/core";

/** Processes each added item once, in a microtask: after the write that caused it, with no timer. */
export class DirtySet<T> {
  readonly #items = new Set<T>();
  readonly #process: (item: T) => void;
  readonly #logger: Logger;
  #scheduled = false;
  #stopped = false;

  constructor(process: (item: T) => void, logger: Logger) {
    this.#process = process;
    this.#logger = logger;
  }

  add(item: T): void {
    if (this.#stopped) return;
    this.#items.add(item);
    if (this.#scheduled) return;
    this.#scheduled = true;
    void Promise.resolve().then(() => this.#drain());
  }

  stop(): void {
    this.#stopped = true;
    this.#items.clear();
  }

  #drain(): void {
    for (const item of this.#items) {
      this.#items.delete(item);
      try {
        this.#process(item);
      } catch (err) {
        this.#logger.error({ err }, "a controller of the local cluster failed");
      }
    }
    this.#scheduled = false;
  }
}
