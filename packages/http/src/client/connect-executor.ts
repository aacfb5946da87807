import http from "node:http";
import {
  abortable,
  checkOptionTypes,
  deriveSigningKey,
  describeObject,
  ExecutorError,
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
  PodClient,
} from "@fnexec/core";
import { numberFrom, quote, required } from "@fnexec/core/internal";
import type { OptionRule } from "@fnexec/core/internal";
import { ConnectionPool, fetchFunction } from "@fnexec/core/internal/proxy";
import type { ProxyTarget } from "@fnexec/core/internal/proxy";
import { context, propagation } from "@opentelemetry/api";
import type { LeaseGrant } from "../lease-messages.js";
import { ACQUIRE_PATH, CONDITIONAL_ACQUIRE_PATH, SIGNING_SERVICE } from "../wire-names.js";
import { LeaderFinder } from "./leader-finder.js";
import { LeasePool } from "./lease-pool.js";
import { metadataOf } from "./metadata-of.js";
import { RemotePods } from "./remote-pods.js";
import { remoteServices } from "./remote-services.js";
import type { RemoteServices } from "./remote-services.js";
import { Replica } from "./replica.js";

/** Outlasts the second or so that a new Service takes to route. */
const DIAL_FOR_MS = 5000;

const httpUrls: OptionRule = (value) => {
  if (!Array.isArray(value) || value.length === 0) return "must be a list of at least one URL";
  const texts = value.map(String);
  const other = texts.find((text) => !URL.canParse(text) || new URL(text).protocol !== "http:");
  return other === undefined ? undefined : `${quote(other)} is not an http: URL`;
};

export interface ConnectExecutorOptions {
  /** The `http:` URL of each replica's handler, with its prefix; or one that leads to the leader. */
  urls: readonly string[];
  /** The handler's `authSecret`. */
  authSecret?: string;
  /** How long a call waits for some replica to lead. Default: 20 s, which outlasts a crash. */
  failoverTimeoutMs?: number;
  clock?: Clock;
  logger?: Logger;
  /**
   * Lets steady calls of a function reuse a lease, so that they need not ask the leader. Their
   * `leaseEnded` events then come up to a second late, and a crash loses those. Default: true.
   */
  reuseLeases?: boolean;
}

export interface RemoteExecutor extends FunctionClient, PodClient {
  readonly services: RemoteServices;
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
    urls: required(httpUrls),
    authSecret: secretOption,
    failoverTimeoutMs: numberFrom(0),
    clock: "object",
    logger: ["object", "function"],
    reuseLeases: "boolean",
  });
  const { authSecret, failoverTimeoutMs = 20_000, reuseLeases = true } = options;
  const { clock = systemClock, logger = silentLogger } = options;
  // Node's servers close an idle connection after 5 s. Closing it sooner keeps requests from racing that.
  const agent = new http.Agent({ keepAlive: true, timeout: 4000 });
  const pods = new ConnectionPool(clock);
  const signingKey = authSecret ? deriveSigningKey(authSecret, SIGNING_SERVICE) : undefined;
  const replicas = options.urls.map(
    (url) => new Replica(new URL(url), { agent, signingKey, clock }),
  );
  const leader = new LeaderFinder(replicas, clock, failoverTimeoutMs);
  const closed = new AbortController();
  const leases = new LeasePool({ replicas, reuseLeases, clock, logger, closed: closed.signal });

  async function acquire(fn: FunctionId, call: AcquireOptions = {}): Promise<Lease> {
    const { affinityKey, requestId, create, wait } = call;
    const body = { metadata: metadataOf(fn), affinityKey, create, wait };
    const isConditional = create === false || wait === false;
    const path = isConditional ? CONDITIONAL_ACQUIRE_PATH : ACQUIRE_PATH;
    call.signal?.throwIfAborted();
    closed.signal.throwIfAborted();
    return leases.acquire(JSON.stringify(body), (holder) =>
      withSignals([call.signal, closed.signal], (signal) =>
        leader.call(async (grantor) => {
          const askedAt = clock.now();
          const grant = await grantor.post(path, { ...body, holder }, { signal, requestId });
          return { grant: grant as LeaseGrant, grantor, askedAt };
        }, signal),
      ),
    );
  }

  const addHeaders = (headers: object) => propagation.inject(context.active(), headers);
  const remotePods = new RemotePods(leader, closed.signal);
  return {
    acquire,
    services: remoteServices(leader, closed.signal, () => leases.recall()),
    logs: (fn, call) => remotePods.logs(fn, call),
    exec: (fn, call) => remotePods.exec(fn, call),
    fetch(fn, path = "/", call = {}) {
      const object = describeObject("Function", metadataOf(fn));
      let lease: Lease | undefined;
      const nextTarget = async (): Promise<ProxyTarget> => {
        // The executor must hear that a pod failed before it is asked for another.
        if (lease) await abortable(leases.held.whenReleased(lease.address), call.signal);
        lease = await acquire(fn, call);
        return { lease, object, dialForMs: DIAL_FOR_MS };
      };
      return fetchFunction({ lease: nextTarget, clock, open: pods.open, addHeaders }, path, call);
    },
    async close() {
      const details = { code: "not_running", phase: "lookup" } as const;
      closed.abort(new ExecutorError("the client is closed", details));
      await leases.held.whenAllSent();
      agent.destroy();
      pods.close();
    },
  };
}
