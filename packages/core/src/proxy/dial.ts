// How everything that talks to a pod connects to it: calls, websockets and loads.
import type { ClientRequest } from "node:http";
import type { Clock } from "../ports/clock.js";
import type { RawHeaders } from "./headers.js";

/**
 * Which connections a request may use: any idle one (`always`), one that was opened a moment ago
 * (`briefly`), or a new one (`never`).
 */
export type Reuse = "always" | "briefly" | "never";

/**
 * A connection to a Service stays with the pod that it first reached, also once that pod is
 * terminating or others have joined it. So it takes new requests for this long only.
 */
export const BRIEF_REUSE_MS = 1000;

/** A request's line and all of its headers, as the pod will get them. */
export interface RequestHead {
  method: string;
  path: string;
  headers: RawHeaders;
}

/** Calls `http.request` for an address, on a connection that `reuse` allows. */
export type OpenRequest = (address: string, head: RequestHead, reuse: Reuse) => ClientRequest;

/**
 * Calls `send` once the request has a connection, and fails the request if that takes longer than
 * `timeoutMs`. A caller that writes nothing before `send` knows that an earlier failure sent
 * nothing, so the request is safe to repeat.
 */
export function whenConnected(
  request: ClientRequest,
  clock: Clock,
  timeoutMs: number,
  send: () => void,
): void {
  request.on("socket", (socket) => {
    if (!socket.connecting) return send();
    const giveUp = (): void => void request.destroy(new Error(`no answer within ${timeoutMs} ms`));
    const timer = clock.setTimer(giveUp, timeoutMs);
    request.once("close", () => timer.cancel());
    socket.once("connect", () => {
      timer.cancel();
      send();
    });
  });
}
