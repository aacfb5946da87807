import { onAbort } from "@fnexec/core";

/** Lets a limited number of requests run at once. The others wait, oldest first. */
export class Turns {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(limit: number) {
    this.#free = limit;
  }

  /** Resolves when the caller has a turn, which it must `end`. Rejects with the signal's reason. */
  async begin(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.#free >= 1) {
      this.#free--;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      const admit = (): void => {
        stopListening();
        resolve();
      };
      this.#waiting.add(admit);
      const stopListening = onAbort(signal, () => {
        this.#waiting.delete(admit);
        reject(signal.reason);
      });
    });
  }

  end(): void {
    const [admit] = this.#waiting;
    if (!admit) {
      this.#free++;
      return;
    }
    this.#waiting.delete(admit);
    admit();
  }
}
