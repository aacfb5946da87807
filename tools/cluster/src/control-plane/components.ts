import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import type { Commands } from "../commands.js";
import type { Daemons } from "../daemons.js";
import { kubectlFor } from "../test-cluster.js";
import type { ClusterFacts } from "../test-cluster.js";
import { installCrds } from "./crds.js";
import { writeCredentials } from "./credentials.js";
import { featureGatesOf } from "./options.js";
import type { ClusterOptions } from "./options.js";

export interface Placement {
  stateDir: string;
  binDir: string;
  /** Where the API server listens. */
  host: string;
  /** Whether a real kubelet will join. */
  hasNode: boolean;
}

/** Starts etcd, the API server, the controller manager and the scheduler, and installs the CRDs. */
export async function startComponents(
  daemons: Daemons,
  { stateDir, binDir, host, hasNode }: Placement,
  options: ClusterOptions,
): Promise<Commands> {
  const [port = 0, etcdPort, peerPort] = await freePorts(3);
  const facts: ClusterFacts = { binDir, server: `https://${host}:${port}`, hasNode };
  const start = (name: string, settings: Record<string, string | number | boolean>) =>
    daemons.start(
      name,
      join(binDir, name),
      Object.entries(settings).map(([flag, value]) => `--${flag}=${value}`),
    );

  const [etcd, peer] = [`http://127.0.0.1:${etcdPort}`, `http://127.0.0.1:${peerPort}`];
  await start("etcd", {
    "data-dir": "etcd",
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
    logger: "zap",
    "heartbeat-interval": 20,
    "election-timeout": 200,
    "unsafe-no-fsync": !options.fsync,
  });
  await writeCredentials(stateDir, host, port);
  await writeFile(join(stateDir, "cluster.json"), JSON.stringify(facts));
  await daemons.waitUntil("etcd is healthy", async () => (await fetch(`${etcd}/health`)).ok);

  const answers = await adminProbe(stateDir, facts.server);
  async function startApiServer(): Promise<void> {
    await start("kube-apiserver", {
      "etcd-servers": etcd,
      "bind-address": host,
      "advertise-address": host,
      "secure-port": port,
      // Endpoints may not hold a loopback address.
      "endpoint-reconciler-type": hasNode ? "lease" : "none",
      "cert-dir": "pki",
      "tls-cert-file": "pki/server.crt",
      "tls-private-key-file": "pki/server.key",
      "client-ca-file": "pki/ca.crt",
      "token-auth-file": "pki/tokens.csv",
      "authorization-mode": "Node,RBAC",
      ...(options.checkOwnerReferences && {
        "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
      }),
      "service-cluster-ip-range": "10.96.0.0/16",
      "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
      "service-account-key-file": "pki/accounts.key",
      "service-account-signing-key-file": "pki/accounts.key",
      "kubelet-client-certificate": "pki/kubelet-client.crt",
      "kubelet-client-key": "pki/kubelet-client.key",
      "kubelet-preferred-address-types": "InternalIP",
      // With this etcd, a watch without a resourceVersion fails otherwise.
      "feature-gates": `WatchList=false,${featureGatesOf(options)}`,
    });
    await daemons.waitUntil("the API server is ready", () => answers("/readyz"));
  }
  await startApiServer();

  // The CRDs come first, because the garbage collector looks for new kinds only every 30 s.
  await installCrds(kubectlFor(stateDir, binDir), options);

  const shared = {
    "secure-port": 0,
    "leader-elect": false,
    "feature-gates": featureGatesOf(options),
    ...(options.defaultRateLimits ? {} : { "kube-api-qps": 500, "kube-api-burst": 1000 }),
  };
  await start("kube-scheduler", { ...shared, kubeconfig: "scheduler.kubeconfig" });
  await start("kube-controller-manager", {
    ...shared,
    kubeconfig: "controller-manager.kubeconfig",
    // A simulated node sends no heartbeats.
    controllers: hasNode ? "*" : "*,-node-lifecycle-controller",
    // After an outage of the API its own watches can take a minute to return. With the default of
    // 50 s it would take the node for lost meanwhile, and mark every pod unready.
    "node-monitor-grace-period": "5m",
    "use-service-account-credentials": true,
    "service-account-private-key-file": "pki/accounts.key",
    "root-ca-file": "pki/ca.crt",
    "flex-volume-plugin-dir": join(stateDir, "flex"),
  });
  await daemons.waitUntil("the default ServiceAccount exists", () =>
    answers("/api/v1/namespaces/default/serviceaccounts/default"),
  );
  return { startApiServer, stopApiServer: () => daemons.kill("kube-apiserver") };
}

/** Picks ports below the ephemeral range, so that no client takes one while a server restarts. */
async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) {
    const port = randomInt(15_000, 30_000);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      ports.add(port);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
  return [...ports];
}

/** Gives a function that says whether a GET of the API server succeeds. */
export async function adminProbe(
  stateDir: string,
  server: string,
): Promise<(path: string) => Promise<boolean>> {
  const ca = await readFile(join(stateDir, "pki/ca.crt"));
  const [token] = (await readFile(join(stateDir, "pki/tokens.csv"), "utf8")).split(",");
  const headers = { authorization: `Bearer ${token}` };
  return async (path) => {
    const signal = AbortSignal.timeout(3000);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get(server + path, { ca, headers, signal, agent: false }, resolve).on("error", reject);
    });
    return response.resume().statusCode === 200;
  };
}
