import {
  abortable,
  describeObject,
  ExecutorError,
  executorTypeOf,
  keyOf,
  resolveReference,
  toExecutorError,
  withSignals,
} from "@fnexec/core";
import type { Clock, FuncSvc } from "@fnexec/core";
import { Activity, withinDeadline } from "@fnexec/core/internal";
import type { StartRequest } from "@fnexec/fscache";
import type { RunOptions, Throttler } from "@fnexec/throttler";
import type { Context as TraceContext } from "@opentelemetry/api";
import type { Emitter } from "../events/event-bus.js";
import type { Revision } from "../functions/revision.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import { checkedService } from "../strategies/strategy-contract.js";
import { StartTimeline } from "./start-timeline.js";

/** After its signal aborts, a strategy has this long to clean up and say what it waited for. */
const EXPLAIN_MS = 2000;

/** The request that a cold start is for. */
export interface Cause {
  requestId: string | undefined;
  trace: TraceContext;
}

/** Gets a service that a strategy delivers after its start has been given up. */
type OnLate = (service: FuncSvc) => void;

interface StarterParts {
  targets: Pick<TargetRegistry, "byUid" | "lifetimeOf">;
  throttler: Pick<Throttler, "run">;
  settings: { maxColdStarts: number };
  events: Emitter;
  clock: Clock;
  signal: AbortSignal;
  assertMayWrite: () => void;
}

/** Makes one call of a strategy's `getFuncSvc`: throttled, under a deadline, timed and traced. */
export class ColdStarter {
  readonly activity = new Activity();
  readonly #parts: StarterParts;

  constructor(parts: StarterParts) {
    this.#parts = parts;
  }

  get isSaturated(): boolean {
    return this.activity.count >= this.#parts.settings.maxColdStarts;
  }

  async start(request: StartRequest<Revision, Cause>, onLate: OnLate): Promise<FuncSvc> {
    const { targets, throttler, events, clock } = this.#parts;
    const {
      version,
      unwanted,
      affinityKey,
      cause,
      isAheadOfDemand,
      deadlineAt = Infinity,
    } = request;
    const { uid } = version.function;
    const object = describeObject("Function", version.function);
    const name = executorTypeOf(version.fn);
    const purpose = request.isForFloor ? { forWarmFloor: true as const } : {};
    const subject = { function: version.function, strategy: name, ...purpose };
    const timeline = new StartTimeline(clock, subject, cause?.trace);

    const callStrategy = async (signal: AbortSignal): Promise<FuncSvc> => {
      this.#parts.assertMayWrite();
      // The function may have been edited while this start waited for its turn.
      const { fn, strategy, refusal } = targets.byUid(uid) ?? version;
      if (!strategy || refusal) throw refusal;
      const { enterPhase } = timeline;
      enterPhase("provision");
      const ask = {
        fn,
        affinityKey,
        group: version.group,
        requestId: cause?.requestId,
        signal,
        unwanted,
        isAheadOfDemand,
        enterPhase,
      };
      const started = timeline.traced(async () =>
        checkedService(name, strategy.members, await strategy.type.getFuncSvc(ask)),
      );
      return this.#orAbandon(started, signal, onLate);
    };
    // An Environment whose pods never come must use up its own share of the turns, and no other's.
    // Within an Environment, groups take turns, or else functions do.
    const environment = resolveReference(version.fn, version.fn.spec.environment);
    const turn: RunOptions = {
      group: environment ? keyOf(environment) : name,
      key: version.group ?? uid,
      priority: isAheadOfDemand?.() ? "background" : "foreground",
    };
    const throttled = (signal: AbortSignal): Promise<FuncSvc> =>
      withSignals([signal, unwanted], (leaveQueue) =>
        throttler.run(() => callStrategy(signal), { ...turn, signal: leaveQueue }),
      );
    const reason = (): Error => {
      const { phase } = timeline;
      const message = `it did not start within ${version.limits.startTimeoutMs / 1000} s`;
      return new ExecutorError(message, { code: "timeout", phase, object, retryable: true });
    };

    try {
      const signals = [this.#parts.signal, targets.lifetimeOf(uid)];
      const deadline = { clock, afterMs: deadlineAt - clock.now(), reason };
      const service = await this.activity.during(() => withSignals(signals, throttled, deadline));
      events.emit("coldStart", timeline.end());
      return service;
    } catch (thrown) {
      if (unwanted.aborted && thrown === unwanted.reason) {
        timeline.end();
        throw thrown;
      }
      const error = toExecutorError(thrown, timeline.phase, object);
      events.emit("coldStart", timeline.end(error));
      throw error;
    }
  }

  /** Keeps a strategy that ignores its signal from using up a function's limit for ever. */
  #orAbandon(started: Promise<FuncSvc>, signal: AbortSignal, onLate: OnLate): Promise<FuncSvc> {
    const abandon = (): unknown => {
      started.then(onLate, () => {});
      return signal.reason;
    };
    const grace = { clock: this.#parts.clock, afterMs: EXPLAIN_MS, reason: abandon };
    return abortable(started, signal).catch(() => withinDeadline(() => started, grace));
  }
}
