import type { IncomingMessage } from "node:http";
import type { Clock, FunctionClient } from "@fnexec/core";
import { acquireTarget } from "@fnexec/core/internal/proxy";
import type { ConnectionPool, StreamedBody } from "@fnexec/core/internal/proxy";
import type { CallPorts, OutgoingRequest } from "@fnexec/core/internal/proxy";
import type { Exchange } from "./exchange.js";
import { chunkedFraming, headersForFunction, trailersForFunction } from "./forwarded-headers.js";
import { parseInvokeTarget } from "./invoke-target.js";
import { ResponseRelay } from "./response-relay.js";
import type { HandlerRoute } from "./route.js";
import { WebsocketTunnel } from "./websocket-tunnel.js";
import { AFFINITY_HEADER } from "./wire-names.js";

export interface InvokeOptions {
  functions: Pick<FunctionClient, "acquire">;
  /** What precedes the function's name in a request's path. */
  base: string;
  connections: ConnectionPool;
  clock: Clock;
}

/** Calls the function that the path names, streaming both ways. */
export function invokeRoute(options: InvokeOptions): HandlerRoute {
  return {
    streams: true,
    answer(exchange, verifiedBody) {
      const { ports, outgoing } = planCall(exchange, options);
      const { request, response, connection } = exchange;
      outgoing.body = verifiedBody.length > 0 ? verifiedBody : streamedBodyOf(request);
      if (outgoing.body && outgoing.body.length === undefined) {
        outgoing.headers.push(...chunkedFraming(request.rawHeaders));
      }
      connection.keepOpenFor(response);
      return new ResponseRelay(exchange).run(ports, outgoing);
    },
  };
}

/** Joins a websocket to the function that the path names. */
export function websocketRoute(options: InvokeOptions): HandlerRoute {
  return {
    streams: true,
    answer(exchange) {
      const { ports, outgoing } = planCall(exchange, options);
      outgoing.headers.push("Upgrade", "websocket");
      return new WebsocketTunnel(exchange, options.clock).run(ports, outgoing);
    },
  };
}

function planCall(
  { request, requestId, signal }: Exchange,
  { functions, base, connections, clock }: InvokeOptions,
): { ports: CallPorts; outgoing: OutgoingRequest } {
  const { fn, path } = parseInvokeTarget(request.url!.slice(base.length));
  const affinityKey = request.headers[AFFINITY_HEADER]?.toString();
  const lease = () => acquireTarget(functions, fn, { signal, requestId, affinityKey });
  const headers = headersForFunction(request, requestId);
  return {
    ports: { lease, open: connections.open, clock },
    outgoing: { method: request.method!, path, headers, body: undefined },
  };
}

function streamedBodyOf(request: IncomingMessage): StreamedBody | undefined {
  const { "content-length": declared, "transfer-encoding": encoding } = request.headers;
  if (request.readableEnded || (!encoding && !Number(declared))) return undefined;
  const length = encoding ? undefined : Number(declared);
  return {
    length,
    takeWhole() {
      // In flowing mode, `read` would give only the first chunk.
      if (request.readableLength !== length || request.readableFlowing) return undefined;
      const whole = request.read() as Buffer;
      // A request emits `end` only if it is read on.
      request.resume();
      return whole;
    },
    open: () => request,
    // Destroying the request would close the socket that the answer needs.
    discard: () => request.resume(),
    trailers: () => trailersForFunction(request),
  };
}
