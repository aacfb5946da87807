import {
  backoffMs,
  checkOptionTypes,
  deriveSigningKey,
  describeObject,
  ExecutorError,
  secretOption,
  signRequest,
  sleep,
} from "@fnexec/core";
import type { OptionTypes, Pod, Specializer, SpecializeRequest, StrategyHost } from "@fnexec/core";
import { post } from "@fnexec/core/internal/proxy";
import type { Reply } from "@fnexec/core/internal/proxy";
import {
  checkPackage,
  ensureFetcherAccount,
  FETCHER_PORT,
  optionTypes,
  RUNTIME_PORT,
  specializeBody,
  watchPackages,
  withFetcher,
} from "@fnexec/workloads";
import type { FetcherOptions } from "@fnexec/workloads";
import { fetcherOptionsIn, hasFetcher, ignoredState } from "@fnexec/workloads/internal";
import { KEY_SCHEME_ANNOTATION } from "@fnexec/workloads/internal";
import { context, propagation } from "@opentelemetry/api";
import { IMAGE_POOL_LABEL } from "../fission-takeover.js";
import { runtimeOf } from "../pods/marks.js";
import { warnOnce } from "../warn-once.js";
import { untilListening } from "./until-listening.js";

export interface FetcherSpecializerOptions {
  /** The sidecar's image, resources and environment. */
  fetcher?: FetcherOptions;
  /** Fission's internal master secret, with which calls to the fetcher are signed. */
  authSecret?: string;
  /** Creates the fetcher's ServiceAccount and Role where they are missing. Default: true. */
  createFetcherAccount?: boolean;
}

export const FETCHER_SPECIALIZER_TYPES: OptionTypes<FetcherSpecializerOptions> = {
  fetcher: optionTypes.fetcher,
  authSecret: secretOption,
  createFetcherAccount: "boolean",
};

/** The container that is asked to load the function. */
interface LoadTarget {
  name: string;
  port: number;
  path: string;
  /** How long one pod is tried while the call does not get through, as with a new Service. */
  patienceMs: number;
}

const FETCHER = { name: "fetcher", port: FETCHER_PORT, path: "/specialize", patienceMs: 10_000 };
/** An image pool's pod may have no fetcher. It has no probe then, and is ready before it listens. */
const RUNTIME = { name: "runtime", port: RUNTIME_PORT, path: "/v2/specialize", patienceMs: 60_000 };

/** No connection, or what a mesh's proxy answers while it has no route. */
const NOT_DELIVERED = new Set([0, 429, 502, 503, 504]);
/** A fetcher answers 500 for a transient fault too. These words mean that no pod will do better. */
const HOPELESS =
  /SyntaxError|ReferenceError|Cannot find (module|package)|No module named|build ?status|not found/i;

/** The fetcher's words for an error status from the runtime. Fission's runtimes only log the cause. */
const RUNTIME_REFUSED = /^error specializing function pod: [A-Z][a-z ]+ - /;

/** Loads functions through Fission's fetcher sidecar, from their Packages. Throws `invalid_options`. */
export function fetcherSpecializer(
  host: StrategyHost,
  options: FetcherSpecializerOptions = {},
): Specializer {
  checkOptionTypes("fetcherSpecializer", options, FETCHER_SPECIALIZER_TYPES);
  const warn = warnOnce(host);

  /** The pod decides, not its namespace: a pod from before the tenancy was turned on holds the master. */
  function signingKeyOf({ metadata }: Pod): Uint8Array | undefined {
    if (!options.authSecret) return undefined;
    const { namespace, annotations } = metadata;
    const hasTenantKey =
      annotations?.[KEY_SCHEME_ANNOTATION] === "namespace" && host.isTenant(namespace);
    return deriveSigningKey(options.authSecret, hasTenantKey ? `fetcher:${namespace}` : "fetcher");
  }

  async function call(request: SpecializeRequest, target: LoadTarget): Promise<Reply> {
    const { fn, environment, pod, requestId, signal } = request;
    const { clock } = host;
    const { path } = target;
    const load = specializeBody(fn, environment) as { LoadReq: object };
    const body = JSON.stringify(target === FETCHER ? load : load.LoadReq);
    const key = target === FETCHER ? signingKeyOf(pod) : undefined;
    const giveUpAt = clock.now() + target.patienceMs;
    const common: Record<string, string> = { "content-type": "application/json" };
    if (requestId && /^[\x21-\x7e]+$/.test(requestId)) common["x-fission-request-id"] = requestId;
    propagation.inject(context.active(), common);
    for (let tries = 1; ; tries++) {
      const headers = { ...common, ...(key && signRequest(key, { method: "POST", path, body })) };
      const address = request.addressOf(target.port);
      const dialTimeoutMs = Math.min(250 * tries, 5000);
      const reply = await post({ clock, address, path, headers, body, signal, dialTimeoutMs });
      if (wasDelivered(reply) || clock.now() >= giveUpAt) return reply;
      await sleep(clock, backoffMs(tries, 10, 250), signal);
    }
  }

  return {
    preparePod(pod, { metadata }) {
      const fetcher = { requireTenantKey: Boolean(options.authSecret), ...options.fetcher };
      return withFetcher(pod, fetcherOptionsIn(host, metadata.namespace, fetcher));
    },
    async prepareNamespace(namespace, signal) {
      watchPackages(host);
      if (options.createFetcherAccount !== false) {
        await ensureFetcherAccount(host, namespace, signal);
      }
    },
    check(fn, signal) {
      for (const field of ["env", "envFrom"] as const) {
        if (!fn.spec[field]?.length) continue;
        const remedy = "use directSpecializer or newdeploy";
        warn(
          fn,
          `spec.${field} is ignored: the fetcher cannot set variables in a warm pod; ${remedy}`,
        );
      }
      const stateWarning = ignoredState(fn, options.fetcher);
      if (stateWarning) warn(fn, stateWarning);
      return checkPackage(host, fn, signal);
    },
    // A function for which no load can be written is refused here, before it costs a pod.
    prepare: async ({ fn, environment }) => void specializeBody(fn, environment),
    untilLoadable: (pod, signal) => untilListening(host, pod, signal),
    async specialize(request) {
      const { metadata, spec } = request.pod;
      const target = metadata.labels?.[IMAGE_POOL_LABEL] && !hasFetcher(spec) ? RUNTIME : FETCHER;
      const reply = await call(request, target);
      if (reply.status >= 200 && reply.status < 300) return;
      throw loadFailure(host, request, target, reply);
    },
  };
}

function wasDelivered({ status, text }: Reply): boolean {
  return !NOT_DELIVERED.has(status) || RUNTIME_REFUSED.test(text);
}

function loadFailure(
  host: StrategyHost,
  request: SpecializeRequest,
  target: LoadTarget,
  reply: Reply,
): ExecutorError {
  const { status, text } = reply;
  const { namespace, name } = request.pod.metadata;
  const object = describeObject("Function", request.fn.metadata);
  const details = { code: "load_failed", phase: "load", object } as const;
  if (RUNTIME_REFUSED.test(text) || (target === RUNTIME && wasDelivered(reply))) {
    const logs = `kubectl logs -n ${namespace} ${name} -c ${runtimeOf(host.naming, request.pod)?.name}`;
    const answer = `the runtime refused the code with ${status}: ${text.replace(RUNTIME_REFUSED, "")}`;
    const hint = `the cause is in its log (${logs}), which keepFailedPodsMs keeps`;
    return new ExecutorError(`${answer}; ${hint}`, details);
  }
  const hint =
    status === 401 ? " (do the executor and the fetcher share one authentication secret?)" : "";
  const what = status === 0 ? "cannot be reached" : `answered ${status}${hint}`;
  const retryable = !wasDelivered(reply) || (status >= 500 && !HOPELESS.test(text));
  const reason = `the ${target.name} in pod ${name} ${what}${text && `: ${text}`}`;
  return new ExecutorError(reason, { ...details, retryable });
}
