import { onAbort } from "@fnexec/core";

interface Waiter {
  resolve(): void;
  reject(reason: unknown): void;
}

/** Callers that wait for the same moment. One that gives up leaves nothing behind. */
export class Waiters {
  readonly #waiting = new Set<Waiter>();

  get size(): number {
    return this.#waiting.size;
  }

  async wait(signal?: AbortSignal): Promise<void> {
    let waiter!: Waiter;
    const settled = new Promise<void>((resolve, reject) => (waiter = { resolve, reject }));
    this.#waiting.add(waiter);
    const stopListening = onAbort(signal, () => waiter.reject(signal?.reason));
    try {
      await settled;
    } finally {
      this.#waiting.delete(waiter);
      stopListening();
    }
  }

  resolve(): void {
    for (const waiter of this.#waiting) waiter.resolve();
  }

  reject(reason: unknown): void {
    for (const waiter of this.#waiting) waiter.reject(reason);
  }
}
