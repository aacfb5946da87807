import {
  checkOptionTypes,
  invalidOption,
  messageOf,
  silentLogger,
  systemClock,
} from "@fnexec/core";
import type { Clock, KubeClient, Logger, PodAccess } from "@fnexec/core";
import { TokenBucket, numberFrom, positiveNumber, withMethods } from "@fnexec/core/internal";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { Login } from "./auth/login.js";
import { clientNodeAccess } from "./config/client-node-config.js";
import type { ClientNodeKubeConfig } from "./config/client-node-config.js";
import type { ClusterAccess } from "./config/cluster-access.js";
import { inClusterAccess } from "./config/in-cluster.js";
import { kubeconfigAccess } from "./config/kubeconfig.js";
import { HttpKubeClient } from "./http-kube-client.js";
import { KubePodAccess } from "./pod-access/kube-pod-access.js";
import { ServerWarnings } from "./server-warnings.js";
import { Transport } from "./transport.js";

export interface ConnectKubeOptions {
  /** The path of a kubeconfig file, or a loaded `KubeConfig` of `@kubernetes/client-node`. */
  kubeconfig?: string | ClientNodeKubeConfig;
  /** Which of its contexts to use. Default: its `current-context`. */
  context?: string;
  /** `true` uses the pod's ServiceAccount and no kubeconfig; `false` never uses it. */
  inCluster?: boolean;
  /** Where that account's `token`, `ca.crt` and `namespace` are, if not in the usual place. */
  serviceAccountDir?: string;
  /** The deadline of a call, of a page of a list, and for a watch to open. Default: 30,000. */
  timeoutMs?: number;
  /** Calls a second. Watches and Leases do not count. Default: no limit, as the server has its own. */
  qps?: number;
  /** How many calls may go at once under `qps`. Default: twice `qps`. */
  burst?: number;
  /**
   * The most calls at once. Over HTTP/1.1 each takes a connection. Further calls wait. Watches and
   * Leases do not count. Default: 64.
   */
  maxConnections?: number;
  /** Lets watches and calls share connections, if the server offers HTTP/2. Default: true. */
  http2?: boolean;
  /** Also names the field manager of what is written. Default: `fnexec`. */
  userAgent?: string;
  clock?: Clock;
  /** Gets the API server's warnings, and trouble with credentials. Default: none. */
  logger?: Logger;
}

export interface KubeConnection extends KubeClient {
  /** The API server's URL. */
  readonly server: string;
  /** The context's namespace, or the pod's. */
  readonly namespace: string;
  /** Logs and commands, for the executor's option of this name. They need a Role of their own. */
  readonly podAccess: PodAccess;
  /** Closes every connection. Calls and streams, pending or later, fail with `unreachable`. */
  close(): void;
}

/**
 * A client for a real cluster. Unless told which, it uses the files in `KUBECONFIG`, else the pod's
 * ServiceAccount when in a pod, else `~/.kube/config`.
 *
 * Rejects with `invalid_options` when that configuration is missing or broken. It sends nothing, so
 * a server that is down shows at the first call, as a `KubeError` with the code `unreachable`.
 */
export async function connectKube(options: ConnectKubeOptions = {}): Promise<KubeConnection> {
  checkOptions(options);
  const {
    clock = systemClock,
    timeoutMs = 30_000,
    userAgent = "fnexec",
    logger = silentLogger,
  } = options;
  const { qps = Infinity, burst = Math.ceil(qps * 2), maxConnections = 64, http2 = true } = options;
  const access = await findAccess(options);
  const login = new Login({ access, clock, logger, maxConnections, http2 });
  await login.open().catch((cause: unknown) => {
    throw invalidOption("connectKube", access.source, messageOf(cause)).with({ cause });
  });
  const rateLimit = Number.isFinite(qps) ? new TokenBucket(qps, burst) : undefined;
  const server = new URL(access.cluster.server);
  const warnings = new ServerWarnings(logger);
  const transport = new Transport({
    server,
    login,
    clock,
    timeoutMs,
    userAgent,
    rateLimit,
    warnings,
  });
  const client = new HttpKubeClient(transport);
  return Object.assign(client, {
    podAccess: new KubePodAccess(client, transport),
    server: access.cluster.server,
    namespace: access.namespace,
    close: () => transport.close(),
  });
}

async function findAccess(options: ConnectKubeOptions): Promise<ClusterAccess> {
  const { kubeconfig, context, inCluster, serviceAccountDir } = options;
  if (inCluster) {
    if (kubeconfig === undefined && context === undefined) {
      return inClusterAccess(serviceAccountDir);
    }
    throw invalidOption("connectKube", "inCluster", "excludes kubeconfig and context");
  }
  if (typeof kubeconfig === "string") return kubeconfigAccess([kubeconfig], context);
  if (kubeconfig) return clientNodeAccess(kubeconfig, context);
  const files = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  if (files.length > 0) return kubeconfigAccess(files, context);
  if (inCluster === undefined && context === undefined && process.env.KUBERNETES_SERVICE_HOST) {
    return inClusterAccess(serviceAccountDir);
  }
  return kubeconfigAccess([join(homedir(), ".kube", "config")], context);
}

/** A misspelt `kubeconfig` must not silently select the user's default cluster. */
function checkOptions(options: ConnectKubeOptions): void {
  const isKubeConfig = withMethods("getCurrentContext", "getContexts", "getClusters", "getUsers");
  checkOptionTypes("connectKube", options, {
    kubeconfig: (value) =>
      typeof value !== "string" && isKubeConfig(value)
        ? "must be a path, or a KubeConfig of @kubernetes/client-node"
        : undefined,
    context: "string",
    inCluster: "boolean",
    serviceAccountDir: "string",
    timeoutMs: positiveNumber,
    qps: positiveNumber,
    burst: numberFrom(1),
    maxConnections: numberFrom(1),
    http2: "boolean",
    userAgent: "string",
    clock: "object",
    logger: ["object", "function"],
  });
}
