import { ExecutorError, describeObject, keyOf } from "@fnexec/core";
import type { Executor, ExecutorState } from "@fnexec/core";
import { quote } from "@fnexec/core/internal";
import {
  invalidRequest,
  parseCapacityRequest,
  parseFunction,
  parseJson,
  parseList,
  parseTap,
} from "./envelopes.js";
import type { FunctionIdentity } from "./envelopes.js";
import type { Exchange } from "./exchange.js";
import { reportRejection } from "./metrics/rejections.js";
import type { HandlerRoute, HandlerRoutes } from "./route.js";
import { toAbsoluteAddress } from "./service-addresses.js";
import { snapshotJson } from "./snapshot-json.js";

/** All that Fission's CRD lets a Function name. Other strategies are chosen by annotation. */
const FISSION_TYPES = ["poolmgr", "newdeploy", "container"];

/** The routes that Fission's router calls, and the probes. */
export function executorApi(
  executor: Executor,
  options: { clusterDomain?: string; maxPendingStarts?: number } = {},
): HandlerRoutes {
  const { addresses } = executor;
  const { clusterDomain, maxPendingStarts = Infinity } = options;
  /** How many calls of `ensureCapacity` are waiting, by function or version. */
  const pendingStarts = new Map<string, number>();

  async function checkOut(exchange: Exchange, fn: FunctionIdentity): Promise<void> {
    try {
      const { address, leased, function: found } = await addresses.checkOut(fn, exchange);
      if (!exchange.clientLeft) {
        exchange.reply(200, clusterDomain ? toAbsoluteAddress(address, clusterDomain) : address);
      } else if (leased) addresses.checkIn(address, found.uid);
    } catch (error) {
      const isAtLimit = error instanceof ExecutorError && error.code === "capacity_exceeded";
      if (isAtLimit) reportRejection(executor, fn);
      throw error;
    }
  }

  async function ensureCapacity(exchange: Exchange, body: Buffer): Promise<void> {
    const fn = parseCapacityRequest(parseJson(body));
    const key = keyOf(fn);
    const pending = pendingStarts.get(key) ?? 0;
    if (pending >= maxPendingStarts) {
      reportRejection(executor, fn);
      throw new ExecutorError(`${pending} requests for a new pod are waiting, which is the limit`, {
        code: "capacity_exceeded",
        phase: "queue",
        object: describeObject("Function", fn),
        retryable: true,
      });
    }
    pendingStarts.set(key, pending + 1);
    exchange.fresh = true;
    await checkOut(exchange, fn).finally(() => {
      const left = pendingStarts.get(key)! - 1;
      if (left > 0) pendingStarts.set(key, left);
      else pendingStarts.delete(key);
    });
  }

  async function debugInfo(exchange: Exchange): Promise<void> {
    const chunks = await snapshotJson(executor);
    // prettier-ignore
    exchange.writeHead(200, [
      "Content-Type", "application/json",
      "Content-Length", String(chunks.reduce((sum, chunk) => sum + chunk.length, 0)),
      "X-Content-Type-Options", "nosniff",
      "Vary", "Origin",
      "X-Fission-Request-ID", exchange.requestId,
    ]);
    for (const chunk of chunks) exchange.response.write(chunk);
    exchange.response.end();
  }

  function tapServices(exchange: Exchange, body: Buffer): void {
    const taps = parseList(parseJson(body), parseTap);
    const missed = taps.filter((tap) => !addresses.tap(tap.address, tap.functionUid));
    // The taps still count while the executor drains, but the router must take them to the leader.
    if (executor.state !== "ready") throw notServing(executor.state);
    const foreign = taps.find((tap) => !FISSION_TYPES.includes(tap.executorType));
    if (foreign) {
      throw new ExecutorError(`there is no executor type ${quote(foreign.executorType)}`, {
        code: "unknown_type",
        phase: "validate",
        field: "FnExecutorType",
      });
    }
    if (missed.length === 0) exchange.reply(200);
    else exchange.reply(404, `${missed.length} of ${taps.length} addresses are not in service\n`);
  }

  function unTapService(exchange: Exchange, body: Buffer): void {
    const { address, functionUid, executorType } = parseTap(parseJson(body));
    if (executorType !== "poolmgr") throw invalidRequest("must be poolmgr", "FnExecutorType");
    // An executor that is stopping still holds its slots, and waits for them to come back.
    if (executor.state !== "ready" && executor.state !== "stopping") {
      throw notServing(executor.state);
    }
    addresses.checkIn(address, functionUid);
    exchange.reply(200);
  }

  function readiness(exchange: Exchange): void {
    if (executor.state === "ready") exchange.reply(200, "ready\n");
    else exchange.reply(503, `${executor.state}\n`, ["Retry-After", "1"]);
  }

  return {
    "/v2/getServiceForFunction": forRouter((exchange, body) =>
      checkOut(exchange, parseFunction(parseJson(body))),
    ),
    "/v2/ensureCapacity": forRouter(ensureCapacity),
    "/v2/tapServices": forRouter(tapServices),
    "/v2/unTapService": forRouter(unTapService),
    // Old routers still call this. Fission's executor ignores it too.
    "/v2/tapService": forRouter((exchange) => exchange.reply(200)),
    "/v2/debugInfo": { method: "GET", answer: debugInfo },
    "/healthz": { method: "GET", probe: true, answer: (exchange) => exchange.reply(200, "ok\n") },
    "/readyz": { method: "GET", probe: true, answer: readiness },
  };
}

function forRouter(answer: HandlerRoute["answer"]): HandlerRoute {
  return { method: "POST", omitRetryAfter: true, answer };
}

function notServing(state: ExecutorState): ExecutorError {
  const code = state === "standby" ? "not_leader" : "not_running";
  const details = { code, phase: "lookup", retryable: true } as const;
  return new ExecutorError(`this replica does not serve: its state is ${state}`, details);
}
