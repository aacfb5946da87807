import type { KeepAlivePolicy } from "@fnexec/core";
import { IdleReaper } from "@fnexec/reaper";
import { placer } from "./placement.js";
import type { Placement } from "./placement.js";
import { ReplayClock } from "./replay-clock.js";
import type { TracedFunction } from "./trace.js";

export interface ReplayOptions {
  policy: KeepAlivePolicy;
  placement: Placement;
  /** The idle timeout that every function asks for. */
  idleMs: number;
  /** How long a pod takes to start. It is charged as pod time, and calls wait for it. */
  startMs: number;
  seed?: number;
}

export interface FunctionOutcome {
  trigger: string;
  calls: number;
  /** The pod starts that a call had to wait for, including pre-warms that came too late. */
  coldStarts: number;
  prewarms: number;
  /** Every start counts once, also a late pre-warm, which is in both of the counts above. */
  podStarts: number;
  podMs: number;
}

interface ReplayedPod {
  readonly fn: ReplayedFunction;
  leases: number;
  lastUsedAt: number;
  readonly pinned: false;
  readonly draining: false;
}

interface ReplayedFunction extends FunctionOutcome {
  readonly key: string;
  readonly durationMs: number;
  /** Set from the moment that a pod begins to start. */
  startedAt?: number;
  pod?: ReplayedPod;
  waiting: number;
}

const MINUTE_MS = 60_000;

/**
 * Plays the trace, in order of time, through an `IdleReaper` with the policy. A function has at
 * most one pod, which takes any number of calls, each for the function's average duration.
 */
export function replay(trace: TracedFunction[], options: ReplayOptions): FunctionOutcome[] {
  return new Replay(trace, options).run();
}

class Replay {
  readonly #clock = new ReplayClock();
  readonly #trace: TracedFunction[];
  readonly #options: ReplayOptions;
  readonly #functions: ReplayedFunction[];
  readonly #reaper: IdleReaper<ReplayedPod>;

  constructor(trace: TracedFunction[], options: ReplayOptions) {
    this.#trace = trace;
    this.#options = options;
    const zeros = { calls: 0, coldStarts: 0, prewarms: 0, podStarts: 0, podMs: 0, waiting: 0 };
    this.#functions = trace.map(({ trigger, durationMs }, index) => {
      return { key: String(index), trigger, durationMs, ...zeros };
    });
    const functionOf = (key: string): ReplayedFunction => this.#functions[Number(key)]!;
    this.#reaper = new IdleReaper<ReplayedPod>({
      clock: this.#clock,
      policy: options.policy,
      servicesOf(key) {
        const { pod } = functionOf(key);
        return pod ? [pod] : [];
      },
      idleMsOf: () => options.idleMs,
      retainOf: () => 0,
      retire: (pod) => {
        this.#charge(pod.fn);
        this.#reaper.removed(pod);
      },
      prewarm: (key) => {
        if (this.#start(functionOf(key))) functionOf(key).prewarms++;
      },
      onError(error) {
        throw error;
      },
    });
  }

  run(): FunctionOutcome[] {
    const { placement, seed = 0 } = this.#options;
    const placers = this.#trace.map(({ id }) => placer(placement, `${seed}/${id}`));
    const minutes = this.#trace[0]?.callsPerMinute.length ?? 0;
    for (let minute = 0; minute < minutes; minute++) {
      const calls = this.#trace.flatMap(({ callsPerMinute }, index) =>
        placers[index]!(callsPerMinute[minute]!).map((offset) => ({ index, offset })),
      );
      for (const { index, offset } of calls.sort((a, b) => a.offset - b.offset)) {
        this.#clock.advanceTo(Math.floor((minute + offset) * MINUTE_MS));
        this.#call(this.#functions[index]!);
      }
    }
    this.#clock.advanceTo(minutes * MINUTE_MS);
    this.#reaper.stop();
    return this.#functions.map((fn) => {
      this.#charge(fn);
      const { trigger, calls, coldStarts, prewarms, podStarts, podMs } = fn;
      return { trigger, calls, coldStarts, prewarms, podStarts, podMs };
    });
  }

  #call(fn: ReplayedFunction): void {
    fn.calls++;
    this.#reaper.called(fn.key);
    if (fn.pod) return this.#serve(fn.pod);
    if (fn.waiting++ === 0) fn.coldStarts++;
    this.#start(fn);
  }

  #start(fn: ReplayedFunction): boolean {
    if (fn.startedAt !== undefined) return false;
    fn.startedAt = this.#clock.now();
    fn.podStarts++;
    this.#clock.setTimer(() => {
      fn.pod = { fn, leases: 0, lastUsedAt: this.#clock.now(), pinned: false, draining: false };
      this.#reaper.added(fn.key, fn.pod);
      for (; fn.waiting > 0; fn.waiting--) this.#serve(fn.pod);
    }, this.#options.startMs);
    return true;
  }

  #serve(pod: ReplayedPod): void {
    pod.leases++;
    pod.lastUsedAt = this.#clock.now();
    this.#clock.setTimer(() => {
      pod.lastUsedAt = this.#clock.now();
      if (--pod.leases === 0) this.#reaper.released(pod.fn.key, pod);
    }, pod.fn.durationMs);
  }

  #charge(fn: ReplayedFunction): void {
    if (fn.startedAt !== undefined) fn.podMs += this.#clock.now() - fn.startedAt;
    fn.startedAt = fn.pod = undefined;
  }
}
