import type { ClientRequest, RequestOptions } from "node:http";
import type { FetchOptions } from "../contracts/executor.js";
import type { Clock } from "../ports/clock.js";
import { parseAddress } from "../ports/pod-network.js";
import type { ProxyTarget } from "./call-types.js";
import type { OpenRequest } from "./dial.js";
import { fetchFunction } from "./fetch-function.js";
import { pairsOf } from "./headers.js";
import { roundFor } from "./renewing-agent.js";
import { MAX_RESPONSE_HEADER_BYTES } from "./request-head.js";

export interface ProxyPorts {
  lease: () => Promise<ProxyTarget>;
  /** `http.request`, with a `renewingAgent`. */
  open: (options: RequestOptions) => ClientRequest;
  clock: Clock;
  /** Adds to the request's headers, such as the trace context. */
  addHeaders?: (headers: Record<string, string>) => void;
}

/** `FunctionClient.fetch`, for anything that grants leases and opens its own connections. */
export function proxyFetch(
  ports: ProxyPorts,
  path: string,
  options: FetchOptions,
): Promise<Response> {
  const { clock, addHeaders } = ports;
  const open: OpenRequest = (address, head, reuse) => {
    // The caller's agent decides whether its connections are kept alive.
    const headers = pairsOf(head.headers)
      .map(([name, value]) => [name.toLowerCase(), value] as const)
      .filter(([name]) => name !== "connection");
    const round = roundFor(reuse, clock.now());
    const target = {
      ...parseAddress(address),
      ...head,
      headers: Object.fromEntries(headers),
      maxHeaderSize: MAX_RESPONSE_HEADER_BYTES,
      round,
    };
    return ports.open(target);
  };
  return fetchFunction(
    { lease: async () => ports.lease(), open, clock, addHeaders },
    path,
    options,
  );
}
