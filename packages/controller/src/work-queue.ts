import {
  backoffMs,
  checkOptionTypes,
  isExecutorError,
  isKubeError,
  silentLogger,
  systemClock,
} from "@fnexec/core";
import type { Clock, Logger, Timer } from "@fnexec/core";
import { Activity, numberFrom, TokenBucket, yieldToEventLoop } from "@fnexec/core/internal";
import { setMaxListeners } from "node:events";
import { guarded } from "./guarded.js";

/** About how many keys all workers together process before they let timers and I/O run. */
const KEYS_PER_TURN = 64;

export interface WorkQueueOptions {
  /** Rejecting asks for a retry. The signal aborts at `stop`. */
  process(key: string, signal: AbortSignal): Promise<void>;
  /** How many keys are processed at once. Default: 1. */
  concurrency?: number;
  /** The pause after a key's first failure, which then doubles. Default: 10. */
  firstRetryMs?: number;
  /** The longest pause, unless the error's `retryAfterMs` asks for more. Default: 60,000. */
  maxRetryMs?: number;
  clock?: Clock;
  logger?: Logger;
  /** `failures` counts those in a row, this one included. Default: a warning in the log. */
  onError?(error: unknown, key: string, failures: number): void;
}

/**
 * Keys that need work, first come first served.
 *
 * - A key that is added several times before its turn is processed once.
 * - No key is processed twice at once. One that is added meanwhile is processed again afterwards.
 * - A key that fails is retried with back-off until it succeeds. `add` cuts the pause short.
 * - A long line does not hold the event loop: timers and I/O run in between.
 */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #clock: Clock;
  readonly #concurrency: number;
  readonly #stopping = new AbortController();
  readonly #workers = new Activity();
  /** Keys that need work. Each is either in line or running. */
  readonly #dirty = new Set<string>();
  readonly #running = new Set<string>();
  /** The line is two stacks: keys are pushed on one, and popped from the other in reverse. */
  #arriving: string[] = [];
  #leaving: string[] = [];
  readonly #delayed = new Map<string, { dueAt: number; timer: Timer }>();
  readonly #retries = new Map<string, { failures: number; timer: Timer }>();
  /** All keys together retry ten times a second, after a burst of 100. */
  readonly #retryBudget = new TokenBucket(10, 100);

  constructor(options: WorkQueueOptions) {
    checkOptionTypes("WorkQueue", options, {
      process: "function",
      concurrency: numberFrom(1),
      firstRetryMs: "number",
      maxRetryMs: "number",
      clock: "object",
      logger: ["object", "function"],
      onError: "function",
    });
    this.#options = options;
    this.#concurrency = Math.floor(options.concurrency ?? 1);
    this.#clock = options.clock ?? systemClock;
    setMaxListeners(0, this.#stopping.signal);
  }

  /** Whether nothing is in line or running. Keys that wait for a delay or a retry do not count. */
  get idle(): boolean {
    return this.#workers.idle;
  }

  /** How many keys wait for their turn. */
  get size(): number {
    return this.#dirty.size;
  }

  /** Never calls `process` synchronously. Does nothing after `stop`. */
  add(key: string): void {
    if (this.#stopping.signal.aborted || this.#dirty.has(key)) return;
    this.#dirty.add(key);
    if (this.#running.has(key)) return;
    this.#arriving.push(key);
    if (this.#workers.count < this.#concurrency) void this.#work();
  }

  /** Of several pending delays for one key, only the one that ends first counts. */
  addAfter(key: string, delayMs: number): void {
    if (this.#stopping.signal.aborted) return;
    if (delayMs <= 0) return this.add(key);
    const dueAt = this.#clock.now() + delayMs;
    const pending = this.#delayed.get(key);
    if (pending && pending.dueAt <= dueAt) return;
    pending?.timer.cancel();
    const timer = this.#clock.setTimer(() => {
      this.#delayed.delete(key);
      this.add(key);
    }, delayMs);
    this.#delayed.set(key, { dueAt, timer });
  }

  async whenIdle(signal?: AbortSignal): Promise<void> {
    await this.#workers.whenIdle(signal);
  }

  /** Drops what waits, aborts what runs, and resolves when that has ended. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    for (const { timer } of [...this.#delayed.values(), ...this.#retries.values()]) timer.cancel();
    this.#delayed.clear();
    this.#retries.clear();
    this.#dirty.clear();
    this.#arriving = [];
    this.#leaving = [];
    await this.whenIdle();
  }

  async #work(): Promise<void> {
    this.#workers.begin();
    await Promise.resolve();
    const share = Math.ceil(KEYS_PER_TURN / this.#concurrency) || 1;
    let processed = 0;
    for (let key = this.#next(); key !== undefined; key = this.#next()) {
      this.#dirty.delete(key);
      this.#running.add(key);
      this.#retries.get(key)?.timer.cancel();
      try {
        await this.#options.process(key, this.#stopping.signal);
        this.#retries.delete(key);
      } catch (error) {
        if (!this.#stopping.signal.aborted) this.#retry(key, error);
      }
      this.#running.delete(key);
      if (this.#dirty.has(key)) this.#arriving.push(key);
      if (++processed % share === 0) await yieldToEventLoop();
    }
    this.#workers.end();
  }

  #next(): string | undefined {
    if (this.#leaving.length === 0) {
      [this.#leaving, this.#arriving] = [this.#arriving.reverse(), this.#leaving];
    }
    return this.#leaving.pop();
  }

  #retry(key: string, err: unknown): void {
    const options = this.#options;
    const { firstRetryMs = 10, maxRetryMs = 60_000, logger = silentLogger } = options;
    const failures = (this.#retries.get(key)?.failures ?? 0) + 1;
    const pauseMs = Math.max(
      backoffMs(failures, firstRetryMs, maxRetryMs),
      Math.min(maxRetryMs, this.#retryBudget.reserve(this.#clock.now(), maxRetryMs)),
      isKubeError(err) || isExecutorError(err) ? (err.retryAfterMs ?? 0) : 0,
    );
    this.#retries.set(key, { failures, timer: this.#clock.setTimer(() => this.add(key), pauseMs) });
    if (options.onError) guarded(logger, "onError", () => options.onError?.(err, key, failures));
    else logger.warn({ err, key, failures }, "work failed and will be retried");
  }
}
