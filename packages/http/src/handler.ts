import type { IncomingMessage, RequestListener, Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { finished } from "node:stream/promises";
import { silentLogger, systemClock } from "@fnexec/core";
import { ConnectionPool } from "@fnexec/core/internal/proxy";
import { controlApi } from "./control/control-api.js";
import { Dispatcher } from "./dispatcher.js";
import type { MountedRoute } from "./dispatcher.js";
import { executorApi } from "./executor-api.js";
import { checkHandlerOptions } from "./handler-options.js";
import type { HandlerOptions } from "./handler-options.js";
import { invokeRoute, websocketRoute } from "./invoke-route.js";
import { leaseApi } from "./lease-api.js";
import { RequestMetrics } from "./metrics/request-metrics.js";
import { BodyReader } from "./request-body.js";
import type { HandlerRoute } from "./route.js";
import { SignatureCheck } from "./signature-check.js";
import { declineUpgrade, responseToUpgrade } from "./upgrades.js";
import { INVOKE_PATH } from "./wire-names.js";

const MIB = 1024 * 1024;

export interface ExecutorHandler {
  /**
   * A `node:http` request listener, and a middleware: a path that it does not serve goes to `next`,
   * or without that gets 404. It reads the body itself, so it must come before any body parser.
   */
  (request: IncomingMessage, response: ServerResponse, next?: () => void): void;
  /**
   * For the server's `upgrade` event: joins websockets on the invoke route to their function. Any
   * other upgrade is left to the server's other listeners. If it has none, it is a plain request.
   */
  readonly upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) => void;
}

/**
 * Serves an executor over HTTP: Fission's executor API, the probes, the routes behind
 * `connectExecutor`, and if asked the invoke route. Throws `invalid_options`.
 */
export function createHandler(options: HandlerOptions): ExecutorHandler {
  checkHandlerOptions(options);
  const { executor, prefix = "", clock = systemClock, logger = silentLogger } = options;
  const { maxBodyBytes = 4 * MIB, maxSignedInvokeBytes = 32 * MIB } = options;
  const { maxBufferedBytes = 2 * Math.max(32 * MIB, maxBodyBytes, maxSignedInvokeBytes) } = options;
  const secrets = [options.authSecret ?? "", options.oldAuthSecret ?? ""].filter(Boolean);
  const dispatcher = new Dispatcher({
    isServing: () => executor.state === "ready",
    bodies: new BodyReader(maxBufferedBytes),
    signatures: secrets.length > 0 ? new SignatureCheck(secrets, clock) : undefined,
    metrics: options.registry && RequestMetrics.in(options.registry),
    tracing: options.tracing ?? false,
    logger,
  });

  const routes = new Map<string, MountedRoute>();
  for (const [path, route] of [
    ...Object.entries(options.pages ?? {}).map(([at, page]) => [at, pageRoute(page)] as const),
    ...Object.entries({
      ...executorApi(executor, options),
      ...leaseApi(executor, clock),
      ...controlApi(executor),
    }),
  ]) {
    routes.set(prefix + path, { ...route, label: prefix + path, maxBodyBytes });
  }
  const invokeBase = prefix + INVOKE_PATH;
  const connections = new ConnectionPool(clock);
  executor.on("state", ({ state }) => state === "stopped" && connections.close());
  const invoking = { functions: executor, base: invokeBase, connections, clock };
  const mounting = { label: `${invokeBase}*`, maxBodyBytes: maxSignedInvokeBytes };
  const invoke: MountedRoute = { ...invokeRoute(invoking), ...mounting };
  const websocket: MountedRoute = { ...websocketRoute(invoking), ...mounting };
  const unknown: MountedRoute = {
    label: "unmatched",
    maxBodyBytes,
    answer: (exchange) => exchange.reply(404, "there is no such route\n"),
  };

  function routeOf(url = ""): MountedRoute | undefined {
    if (options.invoke && url.startsWith(invokeBase)) return invoke;
    const query = url.indexOf("?");
    return routes.get(query < 0 ? url : url.slice(0, query));
  }

  function handle(request: IncomingMessage, response: ServerResponse, next?: () => void): void {
    const route = routeOf(request.url);
    if (!route && next) next();
    else dispatcher.dispatch(route ?? unknown, request, response);
  }

  function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const route = routeOf(request.url);
    const isWebsocket = request.method === "GET" && /^websocket$/i.test(request.headers.upgrade!);
    if (route === invoke && isWebsocket) {
      const response = responseToUpgrade(request, head);
      if (response) dispatcher.dispatch(websocket, request, response);
      return;
    }
    const { server } = socket as Duplex & { server: Server };
    const isWantedElsewhere = !route && server.listenerCount("upgrade") > 1;
    if (!isWantedElsewhere) declineUpgrade(server, request, head);
  }

  return Object.assign(handle, { upgrade });
}

function pageRoute(page: RequestListener): HandlerRoute {
  return {
    method: "GET",
    async answer({ request, response, requestId }) {
      response.setHeader("X-Content-Type-Options", "nosniff");
      response.setHeader("X-Fission-Request-ID", requestId);
      page(request, response);
      await finished(response);
    },
  };
}
