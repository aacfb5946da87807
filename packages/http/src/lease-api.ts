import { randomUUID } from "node:crypto";
import type { Clock, Executor } from "@fnexec/core";
import { parseJson, parseLeaseReference, parseLeaseRequest, parseList } from "./envelopes.js";
import type { Exchange } from "./exchange.js";
import { GrantedLeases } from "./granted-leases.js";
import {
  WATCH_MS,
  WATCH_PATH,
  parseHolder,
  parseLeaseReport,
  parseWatchRequest,
} from "./lease-messages.js";
import type { LeaseGrant } from "./lease-messages.js";
import type { HandlerRoutes } from "./route.js";
import { ACQUIRE_PATH, CONDITIONAL_ACQUIRE_PATH, RELEASE_PATH, RENEW_PATH } from "./wire-names.js";

/**
 * The routes behind `connectExecutor`. Unlike Fission's taps, these leases have ids: a release may
 * repeat safely, and a Deployment is kept from scaling down for as long as a request runs.
 */
export function leaseApi(executor: Executor, clock: Clock): HandlerRoutes {
  const granted = new GrantedLeases(clock);

  async function acquire(exchange: Exchange, body: Buffer): Promise<void> {
    const json = parseJson(body);
    const { fn, ...options } = parseLeaseRequest(json);
    const holder = parseHolder(json);
    const { signal, requestId } = exchange;
    const id = randomUUID();
    let isRecalled = false;
    const onRecall = (): void => {
      isRecalled = true;
      granted.recall(id);
    };
    const reuse = holder !== undefined && { onRecall };
    const lease = await executor.acquire(fn, { ...options, ...reuse, signal, requestId });
    if (exchange.clientLeft) return lease.fail("abandoned");
    const isReusable = lease.recordCall !== undefined && !isRecalled;
    granted.add(id, lease, isReusable ? holder : undefined);
    const { address, kind, headers, timeoutMs, maxDurationMs, pod, version } = lease;
    const grant: LeaseGrant = {
      id,
      address,
      kind,
      headers,
      timeoutMs,
      maxDurationMs,
      pod,
      version,
    };
    exchange.replyJson(isReusable ? { ...grant, isReusable } : grant);
  }

  function renew(exchange: Exchange, body: Buffer): void {
    for (const { id, address } of parseList(parseJson(body), parseLeaseReference)) {
      // An earlier leader granted this lease. A tap keeps its pod from being retired as idle.
      if (!granted.renew(id)) executor.addresses.tap(address);
    }
    exchange.reply(200);
  }

  async function watch(exchange: Exchange, body: Buffer): Promise<void> {
    const { holder, leases } = parseWatchRequest(parseJson(body));
    for (const { id, calls } of leases) granted.renew(id, calls);
    const ids = leases.map(({ id }) => id);
    exchange.replyJson(await granted.watch(holder, ids, WATCH_MS));
  }

  function release(exchange: Exchange, body: Buffer): void {
    const { id, fault, calls } = parseLeaseReport(parseJson(body));
    granted.end(id, fault, calls);
    exchange.reply(200);
  }

  executor.on("state", ({ state }) => state === "stopped" && granted.abandonAll());

  return {
    [ACQUIRE_PATH]: { method: "POST", answer: acquire },
    [CONDITIONAL_ACQUIRE_PATH]: { method: "POST", answer: acquire },
    [RENEW_PATH]: { method: "POST", answer: renew },
    [WATCH_PATH]: { method: "POST", answer: watch },
    [RELEASE_PATH]: { method: "POST", answer: release },
  };
}
