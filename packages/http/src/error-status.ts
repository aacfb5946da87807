import type { ErrorCode, ExecutorError } from "@fnexec/core";
import { ERROR_CODE_HEADER } from "./wire-names.js";

const STATUSES: Partial<Record<ErrorCode, number>> = {
  invalid_request: 400,
  unknown_function: 404,
  namespace_not_served: 404,
  capacity_exceeded: 429,
  cluster_unavailable: 503,
  not_leader: 503,
  not_running: 503,
};

/** Fission's router knows a failed start as 500. Only a failed call is a gateway's failure. */
export function statusOf({ code, phase }: ExecutorError): number {
  if (phase === "invoke" && code === "timeout") return 504;
  if (phase === "invoke" && code === "unreachable") return 502;
  return STATUSES[code] ?? 500;
}

/** As a flat list of names and values. */
export function errorHeadersOf(error: ExecutorError): string[] {
  const headers = [ERROR_CODE_HEADER, error.code];
  const status = statusOf(error);
  if (status === 429 || status === 503) {
    headers.push("Retry-After", String(Math.max(1, Math.ceil((error.retryAfterMs ?? 0) / 1000))));
  }
  return headers;
}

/** Errors are one line of text, though a function's own message may have several. */
export function errorLineOf(error: ExecutorError): string {
  return `${error.message.replace(/\s*[\r\n]\s*/g, " ")}\n`;
}
