import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import type { ClusterEntry } from "./cluster-access.js";
import type { Credentials } from "./credential-files.js";

/** We close an idle connection before others do: load balancers often at 60 s, the server at 90. */
const IDLE_SOCKET_MS = 50_000;
const TCP_KEEP_ALIVE_MS = 15_000;

/** Watches have connections of their own, so that calls never queue behind them. */
export interface Agents {
  calls: http.Agent;
  watches: http.Agent;
}

/** Keep-alive agents for one set of certificates. Their idle sockets hold no process open. */
export async function createAgents(
  cluster: ClusterEntry,
  tls: Credentials["tls"],
  maxConnections: number,
): Promise<Agents> {
  const { hostname } = urlToHttpOptions(new URL(cluster.server));
  const name = cluster["tls-server-name"] || hostname!;
  const options: https.AgentOptions = {
    keepAlive: true,
    keepAliveMsecs: TCP_KEEP_ALIVE_MS,
    timeout: IDLE_SOCKET_MS,
    // Given as text, the certificates would be parsed per connection and joined into a key per call.
    secureContext: createSecureContext(tls),
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    servername: isIP(name) ? "" : name,
    // Through a SOCKS tunnel to an IP address, Node would look for the name "localhost".
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
  return {
    calls: await createAgent(cluster, { ...options, maxSockets: maxConnections }),
    watches: await createAgent(cluster, options),
  };
}

async function createAgent(
  cluster: ClusterEntry,
  options: https.AgentOptions,
): Promise<http.Agent> {
  const secure = new URL(cluster.server).protocol === "https:";
  const proxy = cluster["proxy-url"];
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  if (proxy.startsWith("socks")) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // As with kubectl, the proxy resolves the server's name. A timeout here would cut quiet watches.
    const url = proxy.replace(/^socks5:/, "socks5h:");
    return new SocksProxyAgent(url, { ...options, timeout: undefined });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy });
}

export function closeIdleSockets(agent: http.Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

/** Lets what is in flight finish, and keeps no connection afterwards. */
export function retireAgents({ calls, watches }: Agents): void {
  for (const agent of [calls, watches]) {
    agent.keepSocketAlive = () => false;
    closeIdleSockets(agent);
  }
}
