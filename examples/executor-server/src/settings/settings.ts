import { statSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { quote } from "@fnexec/core/internal";
import { readAuthSettings } from "./auth-settings.js";
import type { Flags } from "./flags.js";
import * as formats from "./formats.js";
import type { ListenAddress } from "./formats.js";
import { readFetcherOptions, readPodOptions } from "./pod-settings.js";
import { readProvisioning } from "./provisioning-settings.js";
import { readTracingSettings } from "./tracing-settings.js";
import { noticesOfUnsupported } from "./unsupported.js";
import { UsageError } from "./usage-error.js";
import { Variables } from "./variables.js";

const { boolean, dnsLabel, durationMs, integer, listOf, positiveDurationMs, text } = formats;

const EXAMPLE_SPECS = fileURLToPath(new URL("../../specs", import.meta.url));
const LOOPBACK = "127.0.0.1";

const EXCLUSIVE: (keyof Flags)[][] = [
  ["specs", "kubeconfig", "in-cluster"],
  ["image", "kubeconfig", "in-cluster"],
  ["port", "executorPort"],
  ["name", "replace-fission"],
  ["namespaces", "all-namespaces"],
];

export type ClusterChoice =
  | { kind: "embedded"; specs: string; images: Record<string, string> }
  | { kind: "kubeconfig"; file: string; context: string | undefined }
  | { kind: "in-cluster" };

export type Settings = Awaited<ReturnType<typeof readSettings>>;

/**
 * Decides everything from the flags and from Fission's environment variables; a flag wins. Throws
 * a `UsageError`. `notices` are the warnings to log, such as for a setting that has no effect.
 */
export async function readSettings(flags: Flags, env: NodeJS.ProcessEnv) {
  for (const names of EXCLUSIVE) {
    const [first, second] = names.filter((name) => (flags[name] ?? false) !== false);
    if (second) throw new UsageError(`--${first} and --${second} cannot be used together`);
  }
  const variables = new Variables(env);
  const notices = noticesOfUnsupported(variables);
  const cluster = chooseCluster(flags);
  const embedded = cluster.kind === "embedded";
  const auth = readAuthSettings(variables, flags["replace-fission"] ?? false, notices);
  const isSecretUnset = !auth.authSecret && !variables.isBlank("FISSION_INTERNAL_AUTH_SECRET");
  if (isSecretUnset && !embedded && !flags.plan) {
    notices.push(
      "FISSION_INTERNAL_AUTH_SECRET is not set: whoever reaches this port can start functions",
    );
  }
  if (flags["scale-on-requests"] && flags["replace-fission"]) {
    notices.push(
      "--scale-on-requests cannot count the requests of Fission's router: " +
        "they take no function above its MinScale, or 1",
    );
  }
  return {
    cluster,
    apiRate: {
      qps: variables.read("KUBE_CLIENT_QPS", formats.decimal()) || undefined,
      burst: variables.read("KUBE_CLIENT_BURST", integer(0)) || undefined,
    },
    // As in Kubernetes' own clients, any value counts.
    http2: variables.read("DISABLE_HTTP2", text) === undefined,
    auth,
    serving: readServing(flags, variables, cluster),
    runtime: readRuntime(flags, variables, embedded, notices),
    pods: await readPodOptions(flags, variables),
    fetcher: readFetcherOptions(variables, auth.authSecret !== undefined),
    imageVolumes: variables.isOn("ENABLE_OCI_IMAGE_VOLUME"),
    createFetcherAccount: variables.read("SERVICEACCOUNT_CHECK_ENABLED", boolean),
    pools: readPools(flags, variables, notices),
    learnKeepAlive: flags["keep-alive"] === "learned",
    learnPoolSize: flags["pool-sizing"] === "learned",
    scaleOnRequests: flags["scale-on-requests"] ?? false,
    tracing: readTracingSettings(variables, notices),
    log: {
      level: flags["log-level"] ?? (variables.isOn("DEBUG_ENV") ? "debug" : "info"),
      format: flags["log-format"] ?? (embedded || flags.plan ? "text" : "json"),
    },
    notices,
  };
}

function chooseCluster({ kubeconfig, context, specs, ...flags }: Flags): ClusterChoice {
  if (kubeconfig) return { kind: "kubeconfig", file: kubeconfig, context };
  if (context) throw new UsageError("--context needs --kubeconfig");
  if (flags["in-cluster"]) return { kind: "in-cluster" };
  if (specs && !statSync(specs, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`--specs must be a folder, and ${specs} is not one`);
  }
  return { kind: "embedded", specs: specs ?? EXAMPLE_SPECS, images: flags.image ?? {} };
}

function readServing(flags: Flags, variables: Variables, { kind }: ClusterChoice) {
  const embedded = kind === "embedded";
  const host = flags.host ?? (kind === "in-cluster" ? undefined : LOOPBACK);
  const metrics =
    variables.read("METRICS_ADDR", formats.listenAddress) ??
    (embedded ? undefined : { host, port: 8080 });
  const statusPort = flags["status-port"];
  return {
    api: { host, port: flags.port ?? flags.executorPort ?? 8888 } satisfies ListenAddress,
    /** If this is unset, the API's port serves `/metrics`. */
    metrics: metrics && { host: metrics.host ?? host, port: metrics.port },
    status: statusPort === undefined ? undefined : { host: LOOPBACK, port: statusPort },
    invoke: flags.invoke ?? embedded,
    statusPage: flags["status-page"] ?? embedded,
    maxMetricFunctions: flags["max-metric-functions"],
    forRouters: {
      clusterDomain: variables.read("CLUSTER_DOMAIN", formats.domainName),
      maxPendingStarts:
        variables.read("EXECUTOR_MAX_PENDING_SPECIALIZATIONS_PER_FUNCTION", integer(0)) ||
        undefined,
    },
    drainTimeoutMs: variables.read("GRACEFUL_SHUTDOWN_TIMEOUT", durationMs) ?? 30_000,
  };
}

function readRuntime(flags: Flags, variables: Variables, embedded: boolean, notices: string[]) {
  const replaceFission = flags["replace-fission"] ?? false;
  const adopt = variables.read("ADOPT_EXISTING_RESOURCES", boolean) ?? true;
  if (replaceFission && !adopt) {
    notices.push(
      "ADOPT_EXISTING_RESOURCES=false has no effect: --replace-fission adopts what is running",
    );
  }
  const fromVariables = new Set([
    ...(variables.read("FISSION_DEFAULT_NAMESPACE", listOf(dnsLabel)) ?? []),
    ...(variables.read("FISSION_RESOURCE_NAMESPACES", listOf(dnsLabel)) ?? []),
  ]);
  const listed = flags.namespaces ?? (fromVariables.size > 0 ? [...fromVariables] : undefined);
  const tenancy = readTenancy(variables, notices);
  // Without tenants, a specs folder is served whole, whatever namespaces it names.
  const all = flags["all-namespaces"] ?? (embedded && !listed && tenancy === "static");
  const elect = variables.isOn("LEADER_ELECTION_ENABLED");
  const election = {
    namespace:
      flags["lease-namespace"] ??
      variables.read("POD_NAMESPACE", dnsLabel) ??
      listed?.[0] ??
      "default",
    identity: variables.read("POD_NAME", text),
  };
  return {
    name: flags.name,
    replaceFission,
    namespaces: all ? ("all" as const) : (listed ?? ["default"]),
    tenancy,
    functionNamespace: variables.read("FISSION_FUNCTION_NAMESPACE", dnsLabel),
    labelSelector: flags.selector,
    adopt: adopt || replaceFission,
    finalizer: variables.isOn("FINALIZER_ENABLED"),
    ownerReferences: !variables.isOn("DISABLE_OWNER_REFERENCES"),
    leaderElection: (flags["leader-election"] ?? elect) ? election : undefined,
    maxColdStarts: variables.read("EXECUTOR_SPECIALIZATION_CONCURRENCY", integer(0)) || undefined,
    provisioning: readProvisioning(variables, replaceFission, notices),
    connectTimeoutMs: flags["connect-timeout"],
    maxQueued: flags["max-queued"],
    sweep: { dryRun: flags["sweep-dry-run"] },
  };
}

/** Fission's other programs take an unknown mode as `static`, and the executor must agree with them. */
function readTenancy(variables: Variables, notices: string[]) {
  const written = variables.read("FISSION_TENANCY_MODE", text) ?? "static";
  const modes = formats.oneOf("static", "dynamic", "cluster");
  const mode = modes.parse(written.toLowerCase());
  if (mode) return mode;
  notices.push(`FISSION_TENANCY_MODE counts as static: ${quote(written)} is not ${modes.expected}`);
  return "static";
}

function readPools(flags: Flags, variables: Variables, notices: string[]) {
  const slices = variables.isOn("ENABLE_FUNCTION_SERVICES");
  const istio = variables.isOn("ENABLE_ISTIO");
  if (slices && istio) notices.push("ENABLE_FUNCTION_SERVICES has no effect with ENABLE_ISTIO");
  // Fission's chart renders "false" when its value `podReadyTimeout` is empty.
  const hasTimeout = variables.read("POD_READY_TIMEOUT", text) !== "false";
  // Inside a cluster, our own node is the best guess at the size of the others.
  const startsPerNode = flags["in-cluster"] ? 2 * Math.max(1, cpus().length) : undefined;
  return {
    endpointSlices: slices && !istio,
    servicePerPod: flags["service-per-pod"],
    startTimeoutMs: hasTimeout
      ? variables.read("POD_READY_TIMEOUT", positiveDurationMs)
      : undefined,
    imagePoolIdleMs: variables.read("OCI_POOL_IDLE_REAP_TIME", durationMs) || undefined,
    keepFailedPodsMs: flags["keep-failed-pods"],
    functionResources: flags["function-resources"],
    maxStartsPerNode: flags["max-starts-per-node"] ?? startsPerNode,
    maxPodsPerEnvironment: flags["max-pods-per-environment"],
  };
}
