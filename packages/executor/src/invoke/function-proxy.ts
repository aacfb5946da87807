import { Agent, request } from "node:http";
import type { Clock, FetchOptions, FunctionId } from "@fnexec/core";
import { proxyFetch, renewingAgent } from "@fnexec/core/proxy";
import type { ProxyPorts, ProxyTarget } from "@fnexec/core/proxy";
import { context, propagation } from "@opentelemetry/api";
import type { FrontDesk } from "./front-desk.js";

/** Below the 5 s after which Node's servers close an idle connection. */
const IDLE_SOCKET_MS = 4000;

/** `executor.fetch`, and the connections that it keeps. */
export class FunctionProxy {
  readonly #agent = renewingAgent(new Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS }));
  readonly #desk: FrontDesk;
  readonly #ports: Omit<ProxyPorts, "lease">;

  constructor(desk: FrontDesk, clock: Clock) {
    this.#desk = desk;
    this.#ports = {
      clock,
      open: (target) => request({ ...target, agent: this.#agent }),
      addHeaders: (headers) => propagation.inject(context.active(), headers),
    };
  }

  fetch(id: FunctionId, path: string, options: FetchOptions): Promise<Response> {
    const lease = async (): Promise<ProxyTarget> => {
      const admission = await this.#desk.admit(id, options);
      return {
        lease: admission,
        object: admission.binding.description,
        dialForMs: admission.timeoutMs,
      };
    };
    return proxyFetch({ ...this.#ports, lease }, path, options);
  }

  /** Ends every connection, also those of running requests. */
  close(): void {
    this.#agent.destroy();
  }
}
