import type { RequestListener } from "node:http";
import { checkOptionTypes, invalidOption, secretOption } from "@fnexec/core";
import type { Clock, Executor, Logger, OptionTypes } from "@fnexec/core";
import {
  nonEmptyString,
  positiveNumber,
  quote,
  required,
  wholeNumber,
} from "@fnexec/core/internal";
import type { OptionRule } from "@fnexec/core/internal";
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
  /**
   * The most memory that all bodies may take while they are read, and so before any signature is
   * verified. Past it, the largest gets 429. Default: 64 MiB, or twice either limit above if
   * that is more.
   */
  maxBufferedBytes?: number;
  /** Such as `cluster.local`. With it, routers are given a Service's absolute name, which needs no DNS search. */
  clusterDomain?: string;
  /** How many calls of `/v2/ensureCapacity` may wait for one function. More get 429. Default: no limit. */
  maxPendingStarts?: number;
  /** Gets the `http_requests_*` metrics. Handlers that share one must differ in `prefix`. */
  registry?: Registry;
  /** Make a server span per request, with OpenTelemetry's global provider. Default: false. */
  tracing?: boolean;
  /** Times signatures, remote leases and the calls of the invoke route. */
  clock?: Clock;
  /** Told of `internal` errors. All others reach the executor's events. */
  logger?: Logger;
}

const anExecutor: OptionRule = (value) =>
  (value as Partial<Executor> | null)?.addresses ? undefined : "must come from createExecutor";

const pathPrefix: OptionRule = (value) =>
  typeof value === "string" && /^(\/[^/?#\s]+)*$/.test(value)
    ? undefined
    : "must be a string that starts with a slash and does not end with one";

const pagesByPath: OptionRule = (value) => {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    return "must be an object";
  }
  const relative = Object.keys(value).find((path) => !path.startsWith("/"));
  return relative === undefined ? undefined : `${quote(relative)} must start with a slash`;
};

/** A misspelt `authSecret` must not leave the routes open, so other keys are refused. */
const TYPES: OptionTypes<HandlerOptions> = {
  executor: required(anExecutor),
  prefix: pathPrefix,
  authSecret: secretOption,
  oldAuthSecret: "string",
  invoke: "boolean",
  pages: pagesByPath,
  maxBodyBytes: positiveNumber,
  maxSignedInvokeBytes: positiveNumber,
  maxBufferedBytes: positiveNumber,
  clusterDomain: nonEmptyString,
  maxPendingStarts: wholeNumber(1),
  registry: "object",
  tracing: "boolean",
  clock: "object",
  logger: ["object", "function"],
};

/** Throws `invalid_options`, naming the option. */
export function checkHandlerOptions(options: HandlerOptions): void {
  checkOptionTypes("createHandler", options, TYPES);
  if (options.oldAuthSecret && !options.authSecret) {
    throw invalidOption("createHandler", "oldAuthSecret", "needs authSecret");
  }
}
