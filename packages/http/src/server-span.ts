import { SpanKind, SpanStatusCode, context, propagation, trace } from "@opentelemetry/api";
import type { Context } from "@opentelemetry/api";
import type { Exchange } from "./exchange.js";

export interface ServerSpan {
  /** Holds the span and the caller's baggage. Work for the request runs inside it. */
  context: Context;
  end(): void;
}

/** Starts a span that continues the caller's trace, with the globally registered provider. */
export function startServerSpan(exchange: Exchange, route: string): ServerSpan {
  const { method = "", headers } = exchange.request;
  const parent = propagation.extract(context.active(), headers);
  const attributes = {
    "http.request.method": method,
    "http.route": route,
    "fission.request_id": exchange.requestId,
  };
  const span = trace
    .getTracer("@fnexec/http")
    .startSpan(`${method} ${route}`, { kind: SpanKind.SERVER, attributes }, parent);
  return {
    context: trace.setSpan(parent, span),
    end() {
      const { status, error } = exchange;
      span.setAttribute("http.response.status_code", status);
      if (error) span.setAttribute("error.type", error.code);
      if (status >= 500) span.setStatus({ code: SpanStatusCode.ERROR, message: error?.message });
      span.end();
    },
  };
}
