import { ExecutorError, messageOf, onAbort, toExecutorError, withSignals } from "@fnexec/core";
import type { ColdStart, FuncSvc, Phase, Timer } from "@fnexec/core";
import type { StartRequest } from "@fnexec/fscache";
import type { Throttler } from "@fnexec/throttler";
import { context as tracing, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Context as TraceContext } from "@opentelemetry/api";
import type { Context } from "../context.js";
import type { Binding } from "./binding.js";
import { checkedService } from "./strategy-contract.js";

/** After its signal aborts, a strategy has this long to clean up and say what it waited for. */
const EXPLAIN_MS = 2000;

/** The request that a cold start is for. */
export interface Cause {
  requestId: string | undefined;
  trace: TraceContext;
}

export type ColdStartRequest = StartRequest<Binding, Cause>;

export interface AttemptScope {
  context: Context;
  throttler: Throttler;
  /** Aborts when the term ends. */
  signal: AbortSignal;
  /** A strategy delivered a service after we had given up on it. */
  abandoned(binding: Binding, service: FuncSvc): void;
}

/** One call of `getFuncSvc`: throttled, under a deadline, timed and traced. */
export async function attemptStart(
  scope: AttemptScope,
  request: ColdStartRequest,
  deadlineAt: number,
): Promise<FuncSvc> {
  const { version: binding, unwanted, affinityKey, cause } = request;
  const { clock, events } = scope.context;
  const { function: fn, typeName: strategy, description: object } = binding;
  const record: ColdStart = {
    function: fn,
    strategy,
    startedAt: clock.now(),
    durationMs: 0,
    phasesMs: {},
  };
  const parent = cause?.trace ?? ROOT_CONTEXT;
  const attributes = { "function-name": fn.name, "function-namespace": fn.namespace, strategy };
  const span = trace.getTracer("fnexec").startSpan("cold start", { attributes }, parent);

  let phase: Phase = "queue";
  const enterPhase = (next: Phase): void => {
    const elapsedMs = clock.now() - record.startedAt;
    record.phasesMs[phase] = (record.phasesMs[phase] ?? 0) + elapsedMs - record.durationMs;
    record.durationMs = elapsedMs;
    if (next !== phase) span.addEvent(next);
    phase = next;
  };
  const timeout = (): ExecutorError => {
    const reason = `it did not start within ${binding.limits.startTimeoutMs / 1000} s`;
    return new ExecutorError(reason, { code: "timeout", phase, object, retryable: true });
  };
  const bringUp = (signal: AbortSignal): Promise<FuncSvc> => {
    scope.context.assertMayWrite();
    if (binding.refusal) throw binding.refusal;
    enterPhase("provision");
    const ask = {
      fn: binding.fn,
      affinityKey,
      requestId: cause?.requestId,
      signal,
      unwanted,
      enterPhase,
    };
    const { type, members } = binding.route!;
    const started = tracing.with(trace.setSpan(parent, span), async () =>
      checkedService(strategy, members, await type.getFuncSvc(ask)),
    );
    return bounded(scope, binding, started, signal);
  };
  const throttled = (signal: AbortSignal): Promise<FuncSvc> =>
    withSignals([signal, unwanted], (leaveQueue) =>
      scope.throttler.run(async () => bringUp(signal), { key: fn.uid, signal: leaveQueue }),
    );
  const finish = (): void => {
    enterPhase(phase);
    events.emit("coldStart", record);
  };

  try {
    const deadline = { clock, afterMs: deadlineAt - clock.now(), reason: timeout };
    const service = await withSignals([scope.signal, binding.signal], throttled, deadline);
    finish();
    return service;
  } catch (error) {
    if (unwanted.aborted && error === unwanted.reason) throw error;
    span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
    record.error = toExecutorError(error, phase, object);
    finish();
    throw record.error;
  } finally {
    span.end();
  }
}

/** Keeps a strategy that ignores its signal from holding a function's limit for ever. */
function bounded(
  scope: AttemptScope,
  binding: Binding,
  started: Promise<FuncSvc>,
  signal: AbortSignal,
): Promise<FuncSvc> {
  return new Promise((resolve, reject) => {
    let timer: Timer | undefined;
    let isAbandoned = false;
    const giveUp = (): void => {
      isAbandoned = true;
      reject(signal.reason);
    };
    const stopListening = onAbort(
      signal,
      () => (timer = scope.context.clock.setTimer(giveUp, EXPLAIN_MS)),
    );
    void started
      .then(
        (service) => (isAbandoned ? scope.abandoned(binding, service) : resolve(service)),
        reject,
      )
      .finally(() => (stopListening(), timer?.cancel()));
  });
}
