import http from "node:http";
import {
  abortable,
  checkOptionTypes,
  deriveSigningKey,
  describeObject,
  ExecutorError,
  invalidOption,
  parseKey,
  secretOption,
  silentLogger,
  systemClock,
  withSignals,
} from "@fnexec/core";
import type {
  AcquireOptions,
  Clock,
  FunctionClient,
  FunctionId,
  Lease,
  Logger,
} from "@fnexec/core";
import { proxyFetch, renewingAgent } from "@fnexec/core/proxy";
import type { ProxyTarget } from "@fnexec/core/proxy";
import { context, propagation } from "@opentelemetry/api";
import { DIAL_FOR_MS } from "../patient-dial.js";
import { ACQUIRE_PATH, SIGNING_SERVICE } from "../wire-names.js";
import type { GrantedLease } from "../wire-names.js";
import { HeldLeases } from "./held-leases.js";
import { LeaderFinder } from "./leader-finder.js";
import { Replica } from "./replica.js";

export interface ConnectExecutorOptions {
  /** The `http:` URL of each replica's handler, with its prefix; or one that leads to the leader. */
  urls: readonly string[];
  /** The handler's `authSecret`. */
  authSecret?: string;
  /** How long a call waits for some replica to lead. Default: 20 s, which outlasts a crash. */
  failoverTimeoutMs?: number;
  clock?: Clock;
  logger?: Logger;
}

export interface RemoteExecutor extends FunctionClient {
  /** Fails pending and later calls with `not_running`, releases all leases and closes its sockets. */
  close(): Promise<void>;
}

/**
 * A client for an executor in another process. It finds the replica that leads and follows a
 * hand-over, and its errors are that executor's own. A lease is renewed for as long as it is held,
 * and comes back 30 s after this process dies. Pods are dialled directly, so they must be reachable
 * from here. Sends nothing until it is used. Throws `invalid_options`.
 */
export function connectExecutor(options: ConnectExecutorOptions): RemoteExecutor {
  checkOptionTypes("connectExecutor", options, {
    urls: "list",
    authSecret: secretOption,
    failoverTimeoutMs: "number",
    clock: "object",
    logger: ["object", "function"],
  });
  const { authSecret, failoverTimeoutMs = 20_000 } = options;
  const { clock = systemClock, logger = silentLogger } = options;
  if (!(failoverTimeoutMs >= 0)) {
    throw invalidOption("connectExecutor", "failoverTimeoutMs", "must be 0 or more");
  }
  // Under Node's own 5 s, so that an idle connection is closed here and never under a request.
  const agent = renewingAgent(new http.Agent({ keepAlive: true, timeout: 4000 }));
  const signingKey = authSecret ? deriveSigningKey(authSecret, SIGNING_SERVICE) : undefined;
  const replicas = parseUrls(options.urls).map(
    (url) => new Replica(url, { agent, signingKey, clock }),
  );
  const leader = new LeaderFinder(replicas, clock, failoverTimeoutMs);
  const leases = new HeldLeases(replicas, clock, logger);
  const closed = new AbortController();

  function acquire(fn: FunctionId, call: AcquireOptions = {}): Promise<Lease> {
    const { affinityKey, requestId } = call;
    const body = { metadata: typeof fn === "string" ? parseKey(fn) : fn, affinityKey };
    return withSignals([call.signal, closed.signal], (signal) =>
      leader.call(async (replica) => {
        const granted = await replica.post(ACQUIRE_PATH, body, { signal, requestId });
        return leases.add(granted as GrantedLease, replica);
      }, signal),
    );
  }

  const open = (target: http.RequestOptions) => http.request({ ...target, agent });
  const addHeaders = (headers: object) => propagation.inject(context.active(), headers);
  return {
    acquire,
    fetch(fn, path = "/", call = {}) {
      const object = describeObject("Function", typeof fn === "string" ? parseKey(fn) : fn);
      let lease: Lease | undefined;
      const nextTarget = async (): Promise<ProxyTarget> => {
        // Or the executor might hand the pod that has just failed out again.
        if (lease) await abortable(leases.whenReleased(lease), call.signal);
        lease = await acquire(fn, call);
        return { lease, object, dialForMs: DIAL_FOR_MS };
      };
      return proxyFetch({ lease: nextTarget, clock, open, addHeaders }, path, call);
    },
    async close() {
      const details = { code: "not_running", phase: "lookup" } as const;
      closed.abort(new ExecutorError("the client is closed", details));
      await leases.releaseAll();
      agent.destroy();
    },
  };
}

function parseUrls(urls: readonly string[]): URL[] {
  if (!Array.isArray(urls) || urls.length === 0) {
    throw invalidOption("connectExecutor", "urls", "must list at least one URL");
  }
  return urls.map((text: string) => {
    if (URL.canParse(text) && new URL(text).protocol === "http:") return new URL(text);
    throw invalidOption("connectExecutor", "urls", `"${text}" is not an http: URL`);
  });
}
