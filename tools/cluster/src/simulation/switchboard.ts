import { once } from "node:events";
import { createServer } from "node:http";
import type { IncomingMessage, Server } from "node:http";
import { isIPv4 } from "node:net";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import type { Endpoint, PodNetwork } from "@fnexec/core";
import type { SimulatedPod } from "./simulated-pod.js";

/** `resolve` cannot wait for a port to open, so this many are kept open ahead of need. */
const SPARE_PORTS = 128;
/** A caller can know of a new Service before we do. On a node, its dial would wait for the route. */
const ROUTE_WAIT_MS = 2000;

interface Line {
  server: Server;
  /** A pod's IP or a Service's name, once the line is given to one. */
  host?: string;
}

/** Carries HTTP to simulated pods. A request for a host that has no pod is cut off. */
export class Switchboard implements PodNetwork {
  readonly #podAt: (host: string) => SimulatedPod | undefined;
  readonly #servers = new Set<Server>();
  readonly #lines = new Map<string, Line>();
  readonly #spares: Line[] = [];
  readonly #opening = new Set<Promise<void>>();
  #podsAreLocal = false;
  #stopped = false;

  constructor(podAt: (host: string) => SimulatedPod | undefined) {
    this.#podAt = podAt;
  }

  /** With `localPorts`, one server a port answers for all pods, by the address that was dialled. */
  async start(localPorts: readonly number[] | undefined): Promise<void> {
    this.#podsAreLocal = localPorts !== undefined;
    for (const port of localPorts ?? []) {
      await this.#listen(port, "0.0.0.0", (request) => request.socket.localAddress);
    }
    await Promise.all(Array.from({ length: SPARE_PORTS }, () => this.#openSpare()));
  }

  resolve(endpoint: Endpoint): Endpoint {
    if (this.#podsAreLocal && /^[\d.]+$/.test(endpoint.host)) return endpoint;
    const { port } = this.#lineOf(endpoint.host).server.address() as AddressInfo;
    return { host: "127.0.0.1", port };
  }

  /** Gives a host its port now, so that many lookups at once do not use up the spare ones. */
  async connect(host: string): Promise<void> {
    if (this.#lines.has(host) || (this.#podsAreLocal && /^[\d.]+$/.test(host))) return;
    while (this.#spares.length === 0) await Promise.race(this.#opening);
    this.#lineOf(host);
  }

  /** Later dials are refused. Running requests end first. */
  hangUp(host: string): void {
    this.#lines.get(host)?.server.close();
    this.#lines.delete(host);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#opening);
    for (const server of this.#servers) server.close().closeAllConnections();
  }

  #lineOf(host: string): Line {
    if (this.#stopped) throw new Error("The simulated pods have been stopped");
    const known = this.#lines.get(host);
    if (known) return known;
    const line = this.#spares.pop();
    if (!line) throw new Error(`Over ${SPARE_PORTS} unknown hosts were looked up at once`);
    this.#lines.set(host, Object.assign(line, { host }));
    const opening = this.#openSpare().finally(() => this.#opening.delete(opening));
    this.#opening.add(opening);
    return line;
  }

  async #openSpare(): Promise<void> {
    const line: Line = { server: await this.#listen(0, "127.0.0.1", () => line.host) };
    this.#spares.push(line);
  }

  async #route(host: string): Promise<SimulatedPod> {
    const giveUpAt = performance.now() + (isIPv4(host) ? 0 : ROUTE_WAIT_MS);
    for (;;) {
      const pod = this.#podAt(host);
      if (pod) return pod;
      if (this.#stopped || performance.now() >= giveUpAt) throw new Error(`No pod is at ${host}`);
      await delay(1);
    }
  }

  async #listen(
    port: number,
    address: string,
    hostOf: (request: IncomingMessage) => string | undefined,
  ): Promise<Server> {
    const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
      this.#route(hostOf(request) ?? "")
        .then((pod) => pod.answer(request, response))
        .catch(() => response.destroy());
    });
    await once(server.listen({ port, host: address, backlog: 4096 }), "listening");
    this.#servers.add(server.on("close", () => this.#servers.delete(server)));
    return server;
  }
}
