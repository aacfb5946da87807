import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { callbackify } from "node:util";
import type { Credentials } from "../auth/credentials.js";
import type { ClusterEntry } from "../config/cluster-access.js";

/** We close an idle connection before a load balancer (often 60 s) or the server (90 s) does. */
export const IDLE_CONNECTION_MS = 50_000;
export const TCP_KEEP_ALIVE_MS = 15_000;

const SOCKS_PORT = 1080;

/** How to connect with one set of certificates, and for how long to keep a connection. */
export function agentOptions(cluster: ClusterEntry, tls: Credentials["tls"]): https.AgentOptions {
  const { hostname } = urlToHttpOptions(new URL(cluster.server));
  const name = cluster["tls-server-name"] || hostname!;
  return {
    keepAlive: true,
    keepAliveMsecs: TCP_KEEP_ALIVE_MS,
    timeout: IDLE_CONNECTION_MS,
    // Without a ready context, Node would parse the certificates again for each connection.
    // The cluster's authority is trusted even if it is an intermediate, whose root we do not have.
    secureContext: createSecureContext({ ...tls, allowPartialTrustChain: tls.ca !== undefined }),
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    servername: isIP(name) ? "" : name,
    // Through a SOCKS tunnel to an IP address, Node would look for the name "localhost".
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
}

/**
 * A keep-alive agent whose `createConnection` reaches the server, through the cluster's proxy if it
 * has one. Its idle sockets hold no process open.
 */
export async function createAgent(
  cluster: ClusterEntry,
  options: https.AgentOptions,
): Promise<http.Agent> {
  const secure = new URL(cluster.server).protocol === "https:";
  const proxy = cluster["proxy-url"] ? new URL(cluster["proxy-url"]) : undefined;
  if (proxy?.protocol.startsWith("http")) {
    const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
    return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy });
  }
  const agent = secure ? new https.Agent(options) : new http.Agent(options);
  if (proxy) await tunnelThroughSocks(agent, proxy);
  return agent;
}

/** As with kubectl, the proxy resolves the server's name. */
async function tunnelThroughSocks(agent: http.Agent, url: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  const proxy = {
    type: 5 as const,
    host: urlToHttpOptions(url).hostname!,
    port: Number(url.port) || SOCKS_PORT,
    userId: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
  };
  const startTls = agent instanceof https.Agent ? agent.createConnection.bind(agent) : undefined;
  const connect = callbackify(async (options: https.RequestOptions) => {
    const destination = { host: options.host!, port: Number(options.port) };
    const { socket } = await SocksClient.createConnection({
      proxy,
      destination,
      command: "connect",
    });
    return startTls?.({ ...options, socket } as https.RequestOptions) ?? socket;
  });
  agent.createConnection = (options, done) => {
    connect(options, done!);
    return undefined;
  };
}
