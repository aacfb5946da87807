import type { Clock, ColdStart, ExecutorError, Phase } from "@fnexec/core";
import { context, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Context, Span } from "@opentelemetry/api";

type Subject = Pick<ColdStart, "function" | "strategy" | "forWarmFloor">;

/** Times the phases of one cold start, for the `coldStart` event and for a trace. */
export class StartTimeline {
  phase: Phase = "queue";
  readonly #clock: Clock;
  readonly #record: ColdStart;
  readonly #span: Span;
  readonly #context: Context;

  constructor(clock: Clock, start: Subject, parent = ROOT_CONTEXT) {
    const { function: fn, strategy } = start;
    const attributes = { "function-name": fn.name, "function-namespace": fn.namespace, strategy };
    this.#clock = clock;
    this.#record = { ...start, startedAt: clock.now(), durationMs: 0, phasesMs: {} };
    this.#span = trace.getTracer("fnexec").startSpan("cold start", { attributes }, parent);
    this.#context = trace.setSpan(parent, this.#span);
  }

  readonly enterPhase = (next: Phase): void => {
    const { startedAt, durationMs, phasesMs } = this.#record;
    this.#record.durationMs = this.#clock.now() - startedAt;
    phasesMs[this.phase] = (phasesMs[this.phase] ?? 0) + this.#record.durationMs - durationMs;
    if (next !== this.phase) this.#span.addEvent(next);
    this.phase = next;
  };

  /** Runs `work` with this start's span as the active one. */
  traced<T>(work: () => T): T {
    return context.with(this.#context, work);
  }

  end(error?: ExecutorError): ColdStart {
    this.enterPhase(this.phase);
    if (error) this.#span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    this.#span.end();
    return error ? { ...this.#record, error } : this.#record;
  }
}
