import {
  checkOptionTypes,
  describeObject,
  ExecutorError,
  invalidOption,
  systemClock,
} from "@fnexec/core";
import type { Clock, FunctionResource, PrepareRequest, Specializer } from "@fnexec/core";
import { required } from "@fnexec/core/internal";
import { LOAD_PATH, MAX_LOAD_CALL_BYTES, RUNTIME_PORT, SHARED_DIR } from "../protocol.js";
import type { ExtendedLoad } from "../protocol.js";
import { directPod } from "./direct-pod.js";
import { readSource } from "./function-source.js";
import type { FunctionSource } from "./function-source.js";
import { checkConfig, gatherConfig } from "./gather-config.js";
import { sendLoad } from "./send-load.js";
import { aSigningKey, privateKeyOf } from "./signing-keys.js";
import type { SigningKey } from "./signing-keys.js";

const UNSIGNED_WARNING =
  "directSpecializer has no signingKey, so any program that reaches a warm pod can load code into it";

export interface DirectSpecializerOptions {
  /**
   * Gives a function's code, and may give variables and files too. Called for each start of a
   * function, before a pod is taken. If it throws, the start fails with a retryable `load_failed`,
   * or with the `ExecutorError` that it threw. The signal aborts when the start times out.
   */
  source(
    this: void,
    fn: FunctionResource,
    signal: AbortSignal,
  ): FunctionSource | Promise<FunctionSource>;
  /**
   * Signs each load for the one pod that it is meant for. Pods get the public half, and refuse
   * every other load. Keep the same key across restarts and replicas of the app.
   */
  signingKey?: SigningKey;
  /** During a rotation, the key that pods had before. Loads are signed with it too. */
  previousSigningKey?: SigningKey;
  clock?: Clock;
}

/**
 * Hands code, variables, Secrets and ConfigMaps straight to this package's runtime, so pods need no
 * fetcher, Package or token. The entry point is `spec.package.functionName`. Throws
 * `invalid_options`.
 */
export function directSpecializer(options: DirectSpecializerOptions): Specializer {
  checkOptionTypes("directSpecializer", options ?? {}, {
    source: required((it) => (typeof it === "function" ? undefined : "must be a function")),
    signingKey: aSigningKey,
    previousSigningKey: aSigningKey,
    clock: "object",
  });
  const { source, signingKey, previousSigningKey, clock = systemClock } = options;
  if (previousSigningKey && !signingKey) {
    throw invalidOption("directSpecializer", "signingKey", "is required with previousSigningKey");
  }
  const keys = [signingKey, previousSigningKey].flatMap((key) => (key ? [privateKeyOf(key)] : []));
  let mustWarn = keys.length === 0;
  const warnedStates = new WeakSet<object>();

  function prepare(request: PrepareRequest): Promise<ExtendedLoad> {
    const { warn = (message) => process.emitWarning(message) } = request;
    if (mustWarn) warn(UNSIGNED_WARNING);
    mustWarn = false;
    const { metadata, spec } = request.fn;
    if (spec.state && !warnedStates.has(spec.state)) {
      warnedStates.add(spec.state);
      const object = describeObject("Function", metadata);
      warn(`${object}: spec.state is ignored, because only a fetcher writes the state token`);
    }
    return gatherLoad(source, request);
  }

  return {
    preparePod: (pod, environment) => directPod(pod, environment, keys[0]),
    loadedProbe: {
      httpGet: { path: LOAD_PATH, port: RUNTIME_PORT },
      periodSeconds: 1,
      // A function that keeps the event loop busy must not lose its traffic at once.
      failureThreshold: 30,
    },
    check: async (fn) => checkConfig(fn),
    prepare,
    async specialize(request) {
      const call = (request.prepared as ExtendedLoad | undefined) ?? (await prepare(request));
      await sendLoad({ clock, keys }, request, call);
    },
  };
}

async function gatherLoad(
  source: DirectSpecializerOptions["source"],
  request: PrepareRequest,
): Promise<ExtendedLoad> {
  const { fn, environment, signal } = request;
  const { code, supplied } = await readSource(source, fn, signal);
  const { name, namespace, uid } = fn.metadata;
  const isShared = environment.spec.allowedFunctionsPerContainer === "infinite";
  const load = {
    filepath: `${SHARED_DIR}/${isShared ? uid : "deployarchive"}`,
    functionName: fn.spec.package?.functionName ?? "",
    FunctionMetadata: { name, namespace, uid },
  };
  const config = await gatherConfig(request, supplied);
  // The code is measured apart, because making JSON of it takes long.
  const codeBytes = Object.values(code).reduce((sum, text) => sum + text.length, 0);
  const rest = JSON.stringify({ load: { ...load, source: { url: "", sha256: "" } }, config });
  if (codeBytes + Buffer.byteLength(rest) <= MAX_LOAD_CALL_BYTES) {
    return { load: { ...load, source: code }, config };
  }
  const reason = `its code, variables and files are over ${MAX_LOAD_CALL_BYTES} bytes in base64; have source return { url, sha256 }`;
  const object = describeObject("Function", fn.metadata);
  throw new ExecutorError(reason, { code: "load_failed", phase: "load", object });
}
