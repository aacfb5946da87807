import {
  KubeError,
  checkOptionTypes,
  invalidOption,
  isKubeError,
  kinds,
  silentLogger,
  sleep,
  systemClock,
  withSignals,
} from "@fnexec/core";
import type { Clock, CoordinationLease, KubeClient, Logger, NamespacedName } from "@fnexec/core";
import { nonEmptyString, required } from "@fnexec/core/internal";
import { guarded } from "./guarded.js";
import { Informer } from "./informer.js";
import { LeaseLock, holderOf } from "./lease-lock.js";

export interface Leadership {
  leading: boolean;
  holder: string | undefined;
}

export interface LeaderElectorOptions {
  kube: KubeClient;
  lease: NamespacedName;
  /** Must differ between candidates that run at the same time. */
  identity: string;
  clock?: Clock;
  logger?: Logger;
  /** How long others wait after the last renewal that they saw. Default: 15,000. */
  leaseDurationMs?: number;
  /** How long a renewal permits writes. Less than `leaseDurationMs`. Default: two thirds of it. */
  renewDeadlineMs?: number;
  /** The pause between renewals, and after a failure. Default: a fifth of `renewDeadlineMs`. */
  retryMs?: number;
  /** Called when `leading` or `holder` changes, also by `stop`. */
  onChange(state: Leadership): void;
  /** Hears of each failed call, which is retried. Default: a warning in the log. */
  onError?(error: unknown): void;
}

/**
 * Elects one leader among the candidates for a Lease, client-go's included. A lease expires when it
 * has not changed for its duration on our own clock, so clocks need not agree.
 *
 * The watch may lag, so it only postpones expiry or prompts a read. Who leads is learned from reads
 * and from the replies to writes.
 */
export class LeaderElector {
  readonly #options: LeaderElectorOptions;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #timing: Timing;
  readonly #lock: LeaseLock;
  readonly #informer: Informer<CoordinationLease>;
  readonly #stopping = new AbortController();
  #wake = new AbortController();
  #state: Leadership = { leading: false, holder: undefined };
  /** The reply to our last write, while nothing suggests that it is outdated. */
  #written: CoordinationLease | undefined;
  /** When our last successful write was sent. */
  #renewedAt = -Infinity;
  /** The last renewal seen from another holder. */
  #rival: { record: string; expiresAt: number } | undefined;
  /** Whether a write of ours may have landed since another holder was seen. */
  #mayHold = false;
  #watchFailing = false;
  #running: Promise<void> | undefined;
  #stopped: Promise<void> | undefined;

  constructor(options: LeaderElectorOptions) {
    checkOptionTypes("LeaderElector", options, {
      kube: "object",
      lease: "object",
      identity: required(nonEmptyString),
      clock: "object",
      logger: ["object", "function"],
      leaseDurationMs: "number",
      renewDeadlineMs: "number",
      retryMs: "number",
      onChange: "function",
      onError: "function",
    });
    const { kube, lease, identity, clock = systemClock, logger = silentLogger } = options;
    this.#options = options;
    this.#clock = clock;
    this.#logger = logger;
    this.#timing = timingOf(options);
    const { leaseDurationMs, renewDeadlineMs } = this.#timing;
    // One call that hangs must leave time for another.
    const callTimeoutMs = renewDeadlineMs / 2;
    this.#lock = new LeaseLock({ kube, lease, identity, clock, leaseDurationMs, callTimeoutMs });
    this.#informer = new Informer({
      kube,
      clock,
      logger,
      kind: kinds.Lease,
      namespaces: [lease.namespace],
      fieldSelector: `metadata.name=${lease.name}`,
      onError: (err) => {
        logger.debug({ err }, "cannot watch the lease; reading it instead");
        if (!this.#watchFailing && !this.leading) this.#wake.abort();
        this.#watchFailing = true;
      },
    });
    this.#informer.subscribe(({ current }) => this.#onWatched(current));
  }

  /** Stays true while the API is unreachable, until we see that we no longer hold the lease. */
  get leading(): boolean {
    return this.#state.leading;
  }

  /** Whether nobody else can have taken the lease yet. Read it before each write. */
  get mayWrite(): boolean {
    return this.leading && this.#clock.now() - this.#renewedAt < this.#timing.renewDeadlineMs;
  }

  get holder(): string | undefined {
    return this.#state.holder;
  }

  /** Does nothing the second time, or after `stop`. */
  start(): void {
    if (this.#running || this.#stopping.signal.aborted) return;
    this.#running = this.#run();
    this.#informer.start();
  }

  /** Stops leading at once, then releases the lease if the API lets it. Never rejects. */
  stop(): Promise<void> {
    if (!this.#stopping.signal.aborted) {
      this.#stopping.abort();
      this.#wake.abort();
      this.#stopped = this.#resign();
    }
    return this.#stopped ?? Promise.resolve();
  }

  async #resign(): Promise<void> {
    if (this.leading) this.#publish({ leading: false, holder: undefined });
    await Promise.all([this.#informer.stop(), this.#running]);
    if (!this.#mayHold) return;
    await withSignals([], (signal) => this.#lock.release(signal), {
      clock: this.#clock,
      afterMs: this.#timing.renewDeadlineMs / 2,
      reason: () => new KubeError("timeout", "the lease was not released in time"),
    }).catch((error) => this.#report(error));
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    let failed = false;
    while (!signal.aborted) {
      const mustRead = this.#wake.signal.aborted || failed;
      this.#wake = new AbortController();
      failed = false;
      const pauseMs = await this.#step(mustRead, signal).catch((error: unknown) => {
        failed = true;
        if (!signal.aborted) this.#report(error);
        return Math.max(this.#timing.retryMs, isKubeError(error) ? (error.retryAfterMs ?? 0) : 0);
      });
      await sleep(this.#clock, pauseMs, this.#wake.signal).catch(() => {});
    }
  }

  /** Renews, takes or observes the lease. Resolves to the pause before the next step. */
  async #step(mustRead: boolean, signal: AbortSignal): Promise<number> {
    const { retryMs } = this.#timing;
    if (this.#written && (await this.#hold(this.#written, signal))) return retryMs;
    if (!mustRead && this.#patienceMs() > 0 && !this.#watchFailing) return this.#patienceMs();

    const lease = await this.#lock.read(signal);
    signal.throwIfAborted();
    const holder = holderOf(lease);
    // A deleted lease does not count as free, because its holder may still be writing.
    if (lease && holder === this.#options.identity) this.#rival = undefined;
    else if (lease) {
      this.#mayHold = false;
      this.#observe(lease);
      this.#publish({ leading: false, holder });
    }
    const leftMs = this.#patienceMs();
    if (leftMs > 0) return this.#watchFailing ? Math.min(leftMs, retryMs) : leftMs;
    await this.#hold(lease, signal);
    return retryMs;
  }

  async #hold(seen: CoordinationLease | undefined, signal: AbortSignal): Promise<boolean> {
    signal.throwIfAborted();
    const sentAt = this.#clock.now();
    this.#written = undefined;
    this.#mayHold = true;
    this.#written = await this.#lock.hold(seen, signal);
    signal.throwIfAborted();
    if (!this.#written) return false;
    this.#renewedAt = sentAt;
    this.#rival = undefined;
    this.#publish({ leading: true, holder: this.#options.identity });
    return true;
  }

  /** How much longer another holder's lease lasts. */
  #patienceMs(): number {
    return (this.#rival?.expiresAt ?? -Infinity) - this.#clock.now();
  }

  #observe(lease: CoordinationLease): void {
    const record = JSON.stringify([holderOf(lease), lease.spec?.renewTime]);
    if (record === this.#rival?.record) return;
    const durationMs = (lease.spec?.leaseDurationSeconds ?? 0) * 1000;
    const expiresAt = this.#clock.now() + (durationMs || this.#timing.leaseDurationMs);
    this.#rival = holderOf(lease) ? { record, expiresAt } : undefined;
  }

  #onWatched(lease: CoordinationLease | undefined): void {
    this.#watchFailing = false;
    const holder = holderOf(lease);
    // Our own writes are ignored. Reacting to them would loop for as long as their replies get lost.
    if (holder === this.#options.identity) return;
    if (lease && holder && holder === this.holder) this.#observe(lease);
    else this.#wake.abort();
  }

  #publish(state: Leadership): void {
    if (state.leading === this.leading && state.holder === this.holder) return;
    this.#state = state;
    guarded(this.#logger, "onChange", () => this.#options.onChange({ ...state }));
  }

  #report(err: unknown): void {
    const options = this.#options;
    if (options.onError) guarded(this.#logger, "onError", () => options.onError?.(err));
    else this.#logger.warn({ err, ...options.lease }, "a call about the lease failed");
  }
}

type Timing = Required<
  Pick<LeaderElectorOptions, "leaseDurationMs" | "renewDeadlineMs" | "retryMs">
>;

function timingOf({
  leaseDurationMs = 15_000,
  renewDeadlineMs = (leaseDurationMs * 2) / 3,
  retryMs = renewDeadlineMs / 5,
}: Partial<Timing>): Timing {
  const check = (field: keyof Timing, value: number, limit: number, limitName: string): void => {
    if (value > 0 && value < limit) return;
    throw invalidOption("LeaderElector", field, `must be above 0 and below ${limitName}`);
  };
  check("leaseDurationMs", leaseDurationMs, Infinity, "infinity");
  check("renewDeadlineMs", renewDeadlineMs, leaseDurationMs, "leaseDurationMs");
  check("retryMs", retryMs, renewDeadlineMs, "renewDeadlineMs");
  return { leaseDurationMs, renewDeadlineMs, retryMs };
}
