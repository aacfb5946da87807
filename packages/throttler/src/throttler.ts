import { ExecutorError, checkOptionTypes, invalidOption, onAbort } from "@fnexec/core";
import { FairQueue } from "./fair-queue.js";

/** Background work starts only when no foreground work can. */
export type Priority = "foreground" | "background";

/** Each limit is a whole number or `Infinity`. */
export interface ThrottlerOptions {
  /** The most runs at once. */
  concurrency: number;
  /** The most runs at once for one key. Default: no limit of its own. */
  maxPerKey?: number;
  /** The most background runs at once. Default: half of `concurrency`, rounded up. */
  maxBackground?: number;
  /** The most runs of each priority that may wait. Default: no limit. */
  maxQueued?: number;
}

export interface RunOptions {
  /** Keys take turns. Runs without one share a key. */
  key?: string;
  /** Default: `foreground`. */
  priority?: Priority;
  /** Aborting leaves the queue, with the signal's reason. It does not end work that has begun. */
  signal?: AbortSignal;
}

interface Lane {
  readonly queue: FairQueue<() => void>;
  readonly maxRunning: number;
  running: number;
  queued: number;
}

/** Bounds concurrency, fairly between keys, and with foreground work ahead of background work. */
export class Throttler {
  readonly #concurrency: number;
  readonly #maxPerKey: number;
  readonly #maxQueued: number;
  readonly #lanes: Record<Priority, Lane>;
  readonly #runningByKey = new Map<string, number>();

  /** Throws `invalid_options` for a limit that cannot work. */
  constructor(options: ThrottlerOptions) {
    checkOptionTypes("Throttler", options, {
      concurrency: "number",
      maxPerKey: "number",
      maxBackground: "number",
      maxQueued: "number",
    });
    const { concurrency, maxPerKey = Infinity, maxQueued = Infinity } = options;
    const { maxBackground = Math.ceil(concurrency / 2) } = options;
    this.#concurrency = checkedLimit("concurrency", concurrency, 1);
    this.#maxPerKey = checkedLimit("maxPerKey", maxPerKey, 1);
    this.#maxQueued = checkedLimit("maxQueued", maxQueued, 0);
    this.#lanes = {
      foreground: emptyLane(concurrency),
      background: emptyLane(checkedLimit("maxBackground", maxBackground, 1)),
    };
  }

  /** How many runs hold a slot. */
  get running(): number {
    return this.#lanes.foreground.running + this.#lanes.background.running;
  }

  /** How many runs wait for one. */
  get queued(): number {
    return this.#lanes.foreground.queued + this.#lanes.background.queued;
  }

  /**
   * Settles like `work`, which starts synchronously if a slot is free. Rejects at once with
   * `capacity_exceeded` if it would have to wait and the queue is full.
   */
  run<T>(work: () => Promise<T>, options: RunOptions = {}): Promise<T> {
    const { key = "", priority = "foreground", signal } = options;
    const lane = this.#lanes[priority];
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const leave = (): void => {
        lane.queued--;
        stopListening();
      };
      let waiting = true;
      const start = (): void => {
        waiting = false;
        leave();
        this.#occupy(lane, key, work).then(resolve, reject);
      };
      const refuse = (reason: unknown): void => {
        lane.queue.remove(key, start);
        leave();
        reject(reason);
      };
      const stopListening = onAbort(signal, () => refuse(signal?.reason));
      lane.queued++;
      lane.queue.add(key, start);
      this.#dispatch();
      if (waiting && lane.queued > this.#maxQueued) refuse(this.#overflow());
    });
  }

  async #occupy<T>(lane: Lane, key: string, work: () => Promise<T>): Promise<T> {
    lane.running++;
    this.#runningByKey.set(key, (this.#runningByKey.get(key) ?? 0) + 1);
    try {
      // A synchronous throw must not free the slot on this stack, which a long queue would overflow.
      return await new Promise<T>((resolve) => resolve(work()));
    } finally {
      lane.running--;
      const left = this.#runningByKey.get(key)! - 1;
      if (left > 0) this.#runningByKey.set(key, left);
      else this.#runningByKey.delete(key);
      this.#lanes.foreground.queue.wake(key);
      this.#lanes.background.queue.wake(key);
      this.#dispatch();
    }
  }

  #dispatch(): void {
    while (this.running < this.#concurrency) {
      const start = this.#next(this.#lanes.foreground) ?? this.#next(this.#lanes.background);
      if (!start) return;
      start();
    }
  }

  #next(lane: Lane): (() => void) | undefined {
    if (lane.running >= lane.maxRunning) return undefined;
    return lane.queue.take((key) => (this.#runningByKey.get(key) ?? 0) < this.#maxPerKey);
  }

  #overflow(): ExecutorError {
    return new ExecutorError(`the queue is full (${this.#maxQueued} waiting)`, {
      code: "capacity_exceeded",
      phase: "queue",
      retryable: true,
      retryAfterMs: 1000,
    });
  }
}

function emptyLane(maxRunning: number): Lane {
  return { queue: new FairQueue(), maxRunning, running: 0, queued: 0 };
}

function checkedLimit(field: string, value: number, least: number): number {
  if (value === Infinity || (Number.isInteger(value) && value >= least)) return value;
  throw invalidOption("Throttler", field, `must be a whole number from ${least}, not ${value}`);
}
