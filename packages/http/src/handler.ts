import type { IncomingMessage, RequestListener, Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { finished } from "node:stream/promises";
import { silentLogger, systemClock } from "@fnexec/core";
import { declineUpgrade } from "./declined-upgrade.js";
import { Dispatcher } from "./dispatcher.js";
import type { MountedRoute } from "./dispatcher.js";
import { executorApi } from "./executor-api.js";
import { checkHandlerOptions } from "./handler-options.js";
import type { HandlerOptions } from "./handler-options.js";
import { invokeRoute } from "./invoke-route.js";
import { leaseApi } from "./lease-api.js";
import { RequestMetrics } from "./metrics/request-metrics.js";
import { NO_BODY } from "./request-body.js";
import type { Route } from "./route.js";
import { SignatureCheck } from "./signature-check.js";
import { refuse, tunnel } from "./websocket-tunnel.js";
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
   * other upgrade is left to the server's other listeners, or without any served as a plain request.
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
  const secrets = [options.authSecret ?? "", options.oldAuthSecret ?? ""].filter(Boolean);
  const signatures = secrets.length > 0 ? new SignatureCheck(secrets, clock) : undefined;
  const metrics = options.registry && RequestMetrics.in(options.registry);
  const dispatcher = new Dispatcher({ signatures, metrics, logger, tracing: !!options.tracing });

  const { maxBodyBytes = 4 * MIB, maxSignedInvokeBytes = 32 * MIB } = options;
  const routes = new Map<string, MountedRoute>();
  for (const [path, route] of [
    ...Object.entries(options.pages ?? {}).map(([at, page]) => [at, pageRoute(page)] as const),
    ...Object.entries({ ...executorApi(executor), ...leaseApi(executor, clock) }),
  ]) {
    routes.set(prefix + path, { ...route, label: prefix + path, maxBodyBytes });
  }
  const invokeBase = prefix + INVOKE_PATH;
  const invoke: MountedRoute = {
    ...invokeRoute(executor, invokeBase),
    label: `${invokeBase}*`,
    maxBodyBytes: maxSignedInvokeBytes,
  };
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
    if (route !== invoke || !isWebsocket) {
      const { server } = socket as Duplex & { server: Server };
      const isWantedElsewhere = !route && server.listenerCount("upgrade") > 1;
      if (!isWantedElsewhere) declineUpgrade(server, { request, socket, head });
      return;
    }
    const tally = metrics?.tallyOf(invoke.label, "GET");
    const startedAt = tally?.begin() ?? 0;
    if (signatures && !signatures.holds(request, NO_BODY)) {
      refuse(socket, 401);
      tally?.end(401, startedAt);
      return;
    }
    const rest = request.url!.slice(invokeBase.length);
    void tunnel(executor, rest, { request, socket, head }, clock).then((status) =>
      tally?.end(status, startedAt),
    );
  }

  return Object.assign(handle, { upgrade });
}

function pageRoute(page: RequestListener): Route {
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
