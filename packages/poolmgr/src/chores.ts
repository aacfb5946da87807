import { setMaxListeners } from "node:events";
import { backoffMs, sleep } from "@fnexec/core";
import type { StrategyHost } from "@fnexec/core";
import { KeyedMutex, Throttler } from "@fnexec/throttler";

const PARALLEL = 16;
/** How long a stop waits for writes that the next instance would be better off with. */
const FLUSH_MS = 1000;

/** Writes that no caller waits for. Each is retried until it succeeds or the term ends. */
export class Chores {
  readonly #host: StrategyHost;
  readonly #throttler = new Throttler({ concurrency: PARALLEL });
  readonly #order = new KeyedMutex();
  readonly #running = new Set<Promise<void>>();
  readonly #flushed = new AbortController();

  constructor(host: StrategyHost) {
    this.#host = host;
    setMaxListeners(0, this.#flushed.signal);
  }

  /** Attempts with one `key` never overlap. Once the term is over, each gets one last attempt. */
  add(
    key: string,
    description: string,
    work: (signal: AbortSignal) => Promise<unknown>,
    delayMs?: number,
  ): void {
    const chore = this.#run(key, description, work, delayMs).finally(() =>
      this.#running.delete(chore),
    );
    this.#running.add(chore);
  }

  /** Resolves when the chores that were added for `key`, with no delay, have had an attempt. */
  attempted(key: string): Promise<void> {
    return this.#order.run(key, async () => {}, this.#host.signal);
  }

  async stop(): Promise<void> {
    const timer = this.#host.clock.setTimer(() => this.#flushed.abort(), FLUSH_MS);
    while (this.#running.size > 0) await Promise.all(this.#running);
    timer.cancel();
    this.#flushed.abort();
  }

  async #run(
    key: string,
    description: string,
    work: (signal: AbortSignal) => Promise<unknown>,
    delayMs?: number,
  ): Promise<void> {
    const host = this.#host;
    const { signal } = this.#flushed;
    const pause = (durationMs: number): Promise<void> =>
      sleep(host.clock, durationMs, host.signal).catch(() => {});
    if (delayMs !== undefined) await pause(delayMs);
    for (let failures = 1; ; failures++) {
      try {
        await this.#order.run(
          key,
          () => this.#throttler.run(() => Promise.resolve(signal).then(work), { signal }),
          signal,
        );
        return;
      } catch (error) {
        if (host.signal.aborted) return;
        if (failures === 3) {
          host.emit("warning", { message: `cannot ${description}; will keep trying`, error });
        }
        await pause(backoffMs(failures, 100, 30_000));
      }
    }
  }
}
