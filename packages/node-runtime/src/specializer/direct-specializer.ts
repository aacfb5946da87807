import {
  checkOptionTypes,
  describeObject,
  ExecutorError,
  invalidOption,
  messageOf,
  sleep,
  systemClock,
} from "@fnexec/core";
import type {
  Clock,
  FunctionResource,
  PodSpec,
  SpecializeRequest,
  Specializer,
} from "@fnexec/core";
import { isDialRefused, post } from "../post.js";
import { ACCEPT_CODE_VARIABLE, RUNTIME_PORT, SHARED_DIR } from "../protocol.js";
import type { LoadRequest } from "../protocol.js";

const DIAL_ATTEMPTS = 20;
const REDIAL_MS = 100;

/** A module's text or bytes, a zip file's bytes, or where the pod can download either. */
export type FunctionSource = { code: string | Uint8Array } | { url: string; sha256: string };

export interface DirectSpecializerOptions {
  /** Called at each load. A failure is retried, unless it is an `ExecutorError` that says not to. */
  source(
    this: void,
    fn: FunctionResource,
    signal: AbortSignal,
  ): FunctionSource | Promise<FunctionSource>;
  clock?: Clock;
}

/**
 * Hands code straight to this package's runtime, so pods need no fetcher, Package or token. The
 * entry point is `spec.package.functionName`. Secrets and ConfigMaps are the fetcher's work, so a
 * function that lists some is refused.
 */
export function directSpecializer(options: DirectSpecializerOptions): Specializer {
  if (typeof options?.source !== "function") {
    throw invalidOption("directSpecializer", "source", "must be a function");
  }
  checkOptionTypes("directSpecializer", options, { source: "function", clock: "object" });
  return {
    preparePod,
    async check({ metadata, spec }) {
      const field = (["secrets", "configmaps"] as const).find((it) => spec[it]?.length);
      if (!field) return;
      throw new ExecutorError("needs a fetcher, and this pool has none", {
        code: "invalid_spec",
        phase: "validate",
        object: describeObject("Function", metadata),
        field: `spec.${field}`,
      });
    },
    async specialize(request) {
      const source = await options.source(request.fn, request.signal);
      await send(loadRequestOf(request, source), request, options.clock ?? systemClock);
    },
  };
}

function preparePod(pod: PodSpec): PodSpec {
  const [runtime, ...others] = pod.containers;
  if (!runtime) return pod;
  const mounts = runtime.volumeMounts ?? [];
  const mounted = mounts.some((it) => it.mountPath === SHARED_DIR);
  const prepared = {
    // Not HTTP: once a function is loaded, every path is its own.
    readinessProbe: { tcpSocket: { port: RUNTIME_PORT }, periodSeconds: 1, failureThreshold: 30 },
    ...runtime,
    env: [...(runtime.env ?? []), { name: ACCEPT_CODE_VARIABLE, value: "true" }],
    volumeMounts: mounted ? mounts : [...mounts, { name: "userfunc", mountPath: SHARED_DIR }],
  };
  return {
    automountServiceAccountToken: false,
    ...pod,
    containers: [prepared, ...others],
    volumes: mounted ? pod.volumes : [...(pod.volumes ?? []), { name: "userfunc", emptyDir: {} }],
  };
}

function loadRequestOf(
  { fn, environment }: SpecializeRequest,
  source: FunctionSource,
): LoadRequest {
  const { name, namespace, uid } = fn.metadata;
  const shared = environment.spec.allowedFunctionsPerContainer === "infinite";
  return {
    filepath: `${SHARED_DIR}/${shared ? uid : "deployarchive"}`,
    functionName: fn.spec.package?.functionName ?? "",
    FunctionMetadata: { name, namespace, uid },
    source: sourceOf(fn, source),
  };
}

/** The error never shows the value, which is likely to be the function's code. */
function sourceOf(fn: FunctionResource, source: unknown): LoadRequest["source"] {
  const { code, url, sha256 } = (source ?? {}) as Record<string, unknown>;
  if (typeof code === "string" || code instanceof Uint8Array) {
    return { base64: Buffer.from(code).toString("base64") };
  }
  if (typeof url === "string" && typeof sha256 === "string") return { url, sha256 };
  throw new ExecutorError(
    "directSpecializer's source must return { code } with a string or bytes, or { url, sha256 }",
    {
      code: "load_failed",
      phase: "load",
      object: describeObject("Function", fn.metadata),
      retryable: false,
    },
  );
}

async function send(load: LoadRequest, request: SpecializeRequest, clock: Clock): Promise<void> {
  const { fn, signal } = request;
  const url = `http://${request.addressOf(RUNTIME_PORT)}/v2/specialize`;
  const headers = { "content-type": "application/json" };
  const details = { phase: "load", object: describeObject("Function", fn.metadata) } as const;

  for (let attempt = 1; ; attempt++) {
    const answer = await post(url, JSON.stringify(load), headers, signal).catch(
      (cause: unknown) => {
        signal.throwIfAborted();
        if (isDialRefused(cause) && attempt < DIAL_ATTEMPTS) return undefined;
        const reason = `the runtime did not answer: ${messageOf(cause)}`;
        throw new ExecutorError(reason, {
          ...details,
          code: "unreachable",
          retryable: true,
          cause,
        });
      },
    );
    if (answer && answer.status < 300) return;
    if (answer) {
      // Another pod may do better after a used pod or a failed download, never after bad code.
      const retryable = /^(Not a generic|failed to download)/.test(answer.text);
      const reason = answer.text || `the runtime answered ${answer.status}`;
      throw new ExecutorError(reason, { ...details, code: "load_failed", retryable });
    }
    await sleep(clock, REDIAL_MS, signal);
  }
}
