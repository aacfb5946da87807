import { abortable } from "@fnexec/core";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";
import { urlToHttpOptions } from "node:url";
import type { Incoming, Outgoing } from "./messages.js";

/** HTTP/1.1 on one agent's connections: each carries one request at a time. */
export class Http1Pool {
  readonly agent: http.Agent;
  readonly #options: https.AgentOptions;
  readonly #target: http.RequestOptions;
  /** A connection that was opened for HTTP/2, and that the agent uses in place of its next one. */
  #spare: TLSSocket | undefined;

  /** `options` are those that `agent` was made with. */
  constructor(server: URL, agent: http.Agent, options: https.AgentOptions) {
    const { protocol, hostname, port } = urlToHttpOptions(server);
    this.agent = agent;
    this.#options = options;
    this.#target = { protocol, hostname, port };
    const connect = agent.createConnection.bind(agent);
    agent.createConnection = (...args) => {
      const spare = this.#spare;
      this.#spare = undefined;
      return spare?.writable ? spare.ref() : connect(...args);
    };
  }

  send(request: Outgoing, signal: AbortSignal): Promise<Incoming> {
    signal.throwIfAborted();
    const { method, path, headers, body } = request;
    const options = { ...this.#target, method, path, headers, agent: this.agent };
    const protocol = this.#target.protocol === "https:" ? https : http;
    let outgoing: http.ClientRequest;
    const answered = new Promise<Incoming>((resolve, reject) => {
      outgoing = protocol.request(options, resolve).on("error", reject);
      outgoing.end(body);
    });
    return abortable(answered, signal).catch((error: NodeJS.ErrnoException) => {
      outgoing?.destroy();
      // The server closed an idle connection as we used it. With EPIPE, it never got the request.
      const safe = error?.code === "EPIPE" || (error?.code === "ECONNRESET" && request.idempotent);
      if (!safe || !outgoing.reusedSocket) throw error;
      this.closeIdle();
      return this.send(request, signal);
    });
  }

  /**
   * Connects as the agent does, but also offers HTTP/2. Resolves to the socket if the server takes
   * that offer. Otherwise the socket is kept for the next `send`.
   */
  async offerHttp2(signal: AbortSignal): Promise<TLSSocket | undefined> {
    const { hostname: host, port = 443 } = this.#target;
    const options = { ...this.#options, host, port, ALPNProtocols: ["h2", "http/1.1"] };
    const created = new Promise<Duplex>((resolve, reject) => {
      const done = (error: Error | null, made: Duplex) => (error ? reject(error) : resolve(made));
      const direct = this.agent.createConnection(options, done);
      if (direct) resolve(direct);
    }) as Promise<TLSSocket>;
    try {
      const socket = (await abortable(created, signal)).on("error", () => {});
      await once(socket, "secureConnect", { signal });
      if (socket.alpnProtocol === "h2") return socket.setTimeout(0);
      this.#spare = socket.unref();
      return undefined;
    } catch (error) {
      created.then((socket) => socket.destroy()).catch(() => {});
      throw error;
    }
  }

  closeIdle(): void {
    this.#spare?.destroy();
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  /** Lets what is in flight finish, and keeps no connection afterwards. */
  retire(): void {
    this.agent.keepSocketAlive = () => false;
    this.closeIdle();
  }
}
