import type { RequestListener } from "node:http";
import { checkOptionTypes, invalidOption, secretOption } from "@fnexec/core";
import type { Clock, Executor, Logger, OptionTypes } from "@fnexec/core";
import type { Registry } from "prom-client";

export interface HandlerOptions {
  executor: Executor;
  /** Where the routes begin, such as `/executor`. Default: at the root. */
  prefix?: string;
  /** Fission's master secret. With it, everything but the probes needs a signature. Not empty. */
  authSecret?: string;
  /** Accepted beside `authSecret` while that is being rotated. */
  oldAuthSecret?: string;
  /** Call functions at `/fission-function/[namespace/]name`. Default: false. */
  invoke?: boolean;
  /** More GET routes by path, behind the same authentication, metrics and tracing. */
  pages?: Record<string, RequestListener>;
  /** A larger JSON body gets 413. Default: 4 MiB. */
  maxBodyBytes?: number;
  /**
   * The same for a signed invocation, which has to be read whole before it can be trusted.
   * Unsigned ones stream, and have no limit. Default: 32 MiB.
   */
  maxSignedInvokeBytes?: number;
  /** Gets the `http_requests_*` metrics. Handlers that share one must differ in `prefix`. */
  registry?: Registry;
  /** Make a server span per request, with OpenTelemetry's global provider. Default: false. */
  tracing?: boolean;
  clock?: Clock;
  /** Told of `internal` errors. All others reach the executor's events. */
  logger?: Logger;
}

/** A misspelt `authSecret` must not leave the routes open, so other keys are refused. */
const TYPES: OptionTypes<HandlerOptions> = {
  executor: "object",
  prefix: "string",
  authSecret: secretOption,
  oldAuthSecret: "string",
  invoke: "boolean",
  pages: "object",
  maxBodyBytes: "number",
  maxSignedInvokeBytes: "number",
  registry: "object",
  tracing: "boolean",
  clock: "object",
  logger: ["object", "function"],
};

/** Throws `invalid_options`, naming the option. */
export function checkHandlerOptions(options: HandlerOptions): void {
  const refuse = (field: string, reason: string): never => {
    throw invalidOption("createHandler", field, reason);
  };
  checkOptionTypes("createHandler", options, TYPES);
  if (!options.executor?.addresses) refuse("executor", "must come from createExecutor");
  if (!/^(\/[^/?#\s]+)*$/.test(options.prefix ?? "")) {
    refuse("prefix", "must start with a slash and not end with one");
  }
  if (options.oldAuthSecret && !options.authSecret) refuse("oldAuthSecret", "needs authSecret");
  for (const field of ["maxBodyBytes", "maxSignedInvokeBytes"] as const) {
    if (!((options[field] ?? 1) > 0)) refuse(field, "must be above 0");
  }
  for (const path of Object.keys(options.pages ?? {})) {
    if (!path.startsWith("/")) refuse("pages", `"${path}" must start with a slash`);
  }
}
