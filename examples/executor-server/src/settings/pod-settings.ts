import { existsSync, readFileSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf, parseQuantity } from "@fnexec/core";
import type { EnvVar, PodSpec, ResourceRequirements } from "@fnexec/core";
import type { FetcherOptions, PodOptions } from "@fnexec/workloads";
import type { Flags } from "./flags.js";
import { httpUrl, objectName, oneOf, quantity, text } from "./formats.js";
import { UsageError } from "./usage-error.js";
import type { Variables } from "./variables.js";

/** Where Fission's chart mounts its `runtimePodSpec`. */
const CHART_POD_PATCH = "/etc/fission/runtime-podspec-patch.yaml";
const pullPolicy = oneOf("Always", "IfNotPresent", "Never");

/** What goes into the pods of every strategy. */
export async function readPodOptions(flags: Flags, variables: Variables): Promise<PodOptions> {
  const file = flags["pod-patch"] ?? (existsSync(CHART_POD_PATCH) ? CHART_POD_PATCH : undefined);
  return {
    imagePullPolicy: variables.read("RUNTIME_IMAGE_PULL_POLICY", pullPolicy),
    istio: variables.isOn("ENABLE_ISTIO"),
    podLabels: flags["pod-label"],
    podAnnotations: flags["pod-annotation"],
    drainSeconds: flags["pod-drain"],
    podPatch: file ? await readPodPatch(file) : undefined,
  };
}

export function readFetcherOptions(variables: Variables, isSigned: boolean): FetcherOptions {
  return {
    image: variables.read("FETCHER_IMAGE", text),
    imagePullPolicy: variables.read("FETCHER_IMAGE_PULL_POLICY", pullPolicy),
    resources: readFetcherResources(variables),
    env: [
      ...variables.matching(/^(OTEL_.*|FETCHER_ALLOW_INSECURE_REGISTRIES)$/),
      ...renamedSecret(variables.read("FISSION_INTERNAL_AUTH_SECRET_NAME", objectName)),
    ],
    requireTenantKey: isSigned,
    stateUrl: variables.read("STATESVC_URL", httpUrl),
  };
}

function readFetcherResources(variables: Variables): ResourceRequirements | undefined {
  const requests: Record<string, string> = {};
  const limits: Record<string, string> = {};
  for (const [resource, suffix] of Object.entries({ cpu: "CPU", memory: "MEM" })) {
    const min = variables.read(`FETCHER_MIN${suffix}`, quantity);
    const max = variables.read(`FETCHER_MAX${suffix}`, quantity);
    if (min) requests[resource] = min;
    if (!max || parseQuantity(max) === 0) continue;
    if (min && parseQuantity(min) > parseQuantity(max)) {
      throw new UsageError(`FETCHER_MIN${suffix} (${min}) is above FETCHER_MAX${suffix} (${max})`);
    }
    limits[resource] = max;
  }
  const given = Object.entries({ requests, limits }).filter(([, it]) => Object.keys(it).length > 0);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

function renamedSecret(secret: string | undefined): EnvVar[] {
  if (!secret) return [];
  const keys = {
    FISSION_INTERNAL_AUTH_SECRET: "secret",
    FISSION_INTERNAL_AUTH_SECRET_OLD: "oldSecret",
  };
  return Object.entries(keys).map(([name, key]) => ({
    name,
    valueFrom: { secretKeyRef: { name: secret, key, optional: true } },
  }));
}

async function readPodPatch(file: string): Promise<Partial<PodSpec> | undefined> {
  const { parse } = await import("yaml");
  try {
    const patch: unknown = parse(legacyHookDecode(readFileSync(file)));
    if (typeof patch !== "object" || Array.isArray(patch)) throw new Error("it is not a mapping");
    if (patch && "spec" in patch) throw new Error("it must hold the fields of `spec` themselves");
    return patch ?? undefined;
  } catch (error) {
    throw new UsageError(`the pod patch ${file} cannot be used: ${messageOf(error)}`);
  }
}
