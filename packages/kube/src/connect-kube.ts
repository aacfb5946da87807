import { checkOptionTypes, invalidOption, messageOf, systemClock } from "@fnexec/core";
import type { Clock, KubeClient } from "@fnexec/core";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { ClusterAccess } from "./cluster-access.js";
import { HttpKubeClient } from "./http-kube-client.js";
import { inClusterAccess } from "./in-cluster.js";
import { kubeconfigAccess } from "./kubeconfig.js";
import { Login } from "./login.js";
import { RateLimit } from "./rate-limit.js";
import { Transport } from "./transport.js";

export interface ConnectKubeOptions {
  /** The path of a kubeconfig file. */
  kubeconfig?: string;
  /** Which of its contexts to use. Default: its `current-context`. */
  context?: string;
  /** `true` uses the pod's ServiceAccount and no kubeconfig; `false` never uses it. */
  inCluster?: boolean;
  /** Where that account's `token`, `ca.crt` and `namespace` are, if not in the usual place. */
  serviceAccountDir?: string;
  /** The deadline of a call, of a page of a list, and for a watch to open. Default: 30,000. */
  timeoutMs?: number;
  /** Calls a second, watches aside. Default: no limit, as the server has its own. */
  qps?: number;
  /** How many calls may go at once under `qps`. Default: twice `qps`. */
  burst?: number;
  /** Further calls wait for a free connection. Watches do not count. Default: 64. */
  maxConnections?: number;
  /** Also names the field manager of what is written. Default: `fnexec`. */
  userAgent?: string;
  clock?: Clock;
}

export interface KubeConnection extends KubeClient {
  /** The API server's URL. */
  readonly server: string;
  /** The context's namespace, or the pod's. */
  readonly namespace: string;
  /** Closes every connection. Calls and watches, pending or later, fail with `unreachable`. */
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
  const { clock = systemClock, timeoutMs = 30_000, userAgent = "fnexec" } = options;
  const { qps = Infinity, burst = Math.ceil(qps * 2), maxConnections = 64 } = options;
  const access = await findAccess(options);
  const login = new Login(access, clock, maxConnections);
  await login.open().catch((cause: unknown) => {
    throw invalidOption("connectKube", access.source, messageOf(cause)).with({ cause });
  });
  const rateLimit = Number.isFinite(qps) ? new RateLimit(qps, burst) : undefined;
  const server = new URL(access.cluster.server);
  const transport = new Transport({ server, login, clock, timeoutMs, userAgent, rateLimit });
  return Object.assign(new HttpKubeClient(transport), {
    server: access.cluster.server,
    namespace: access.namespace,
    close: () => transport.close(),
  });
}

function findAccess(options: ConnectKubeOptions): Promise<ClusterAccess> {
  const { kubeconfig, context, inCluster, serviceAccountDir } = options;
  if (inCluster) {
    if (kubeconfig === undefined && context === undefined) {
      return inClusterAccess(serviceAccountDir);
    }
    throw invalidOption("connectKube", "inCluster", "excludes kubeconfig and context");
  }
  if (kubeconfig !== undefined) return kubeconfigAccess([kubeconfig], context);
  const files = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  if (files.length > 0) return kubeconfigAccess(files, context);
  if (inCluster === undefined && context === undefined && process.env.KUBERNETES_SERVICE_HOST) {
    return inClusterAccess(serviceAccountDir);
  }
  return kubeconfigAccess([join(homedir(), ".kube", "config")], context);
}

/** A misspelt `kubeconfig` must not fall back to whichever cluster the user's own names. */
function checkOptions(options: ConnectKubeOptions): void {
  checkOptionTypes("connectKube", options, {
    kubeconfig: "string",
    context: "string",
    inCluster: "boolean",
    serviceAccountDir: "string",
    timeoutMs: "number",
    qps: "number",
    burst: "number",
    maxConnections: "number",
    userAgent: "string",
    clock: "object",
  });
  const { timeoutMs, qps, burst, maxConnections } = options;
  for (const [field, value = 1] of Object.entries({ timeoutMs, qps })) {
    if (!(value > 0)) throw invalidOption("connectKube", field, "must be above 0");
  }
  for (const [field, value = 1] of Object.entries({ burst, maxConnections })) {
    if (!(value >= 1)) throw invalidOption("connectKube", field, "must be at least 1");
  }
}
