import type { Clock } from "@fnexec/core";
import type { Agent } from "node:http";
import type { Credentials } from "../auth/credentials.js";
import type { ClusterEntry } from "../config/cluster-access.js";
import { agentOptions, createAgent } from "./agent.js";
import { Http1Pool } from "./http1-pool.js";
import { Http2Connection } from "./http2-connection.js";
import { Http2Pool } from "./http2-pool.js";
import type { Incoming, Outgoing } from "./messages.js";
import { Turns } from "./turns.js";

/**
 * Each lane has its own connections, so that no request waits behind another lane's. Only `calls` is
 * limited, in number and in rate: a leader whose Lease call waits stops leading. `pods` carries logs
 * and commands.
 */
export type LaneName = "calls" | "leases" | "watches" | "pods";

export type Lanes = Record<LaneName, Lane>;

export interface LaneOptions {
  clock: Clock;
  /** The most calls at once. */
  maxConnections: number;
  http2: boolean;
}

/** The connections for one kind of request. */
export class Lane {
  readonly #http1: Http1Pool;
  readonly #http2: Http2Pool | undefined;
  readonly #turns: Turns;

  constructor(http1: Http1Pool, http2: Http2Pool | undefined, maxRequests: number) {
    this.#http1 = http1;
    this.#http2 = http2;
    this.#turns = new Turns(maxRequests);
  }

  /** For another client that has to reach the server as this one does. */
  get agent(): Agent {
    return this.#http1.agent;
  }

  /** Repeats the request only where that is safe. The caller must read or destroy the response. */
  async send(request: Outgoing, signal: AbortSignal): Promise<Incoming> {
    await this.#turns.begin(signal);
    try {
      const response =
        (await this.#http2?.send(request, signal)) ?? (await this.#http1.send(request, signal));
      if (response.closed) this.#turns.end();
      else response.once("close", () => this.#turns.end());
      return response;
    } catch (error) {
      this.#turns.end();
      throw error;
    }
  }

  closeIdle(): void {
    this.#http1.closeIdle();
    this.#http2?.closeIdle();
  }

  /** Lets what is in flight finish, and then closes its connections. */
  retire(): void {
    this.#http1.retire();
    this.#http2?.retire();
  }
}

/** The lanes for one set of certificates. Nothing connects until the first request. */
export async function createLanes(
  cluster: ClusterEntry,
  tls: Credentials["tls"],
  { clock, maxConnections, http2 }: LaneOptions,
): Promise<Lanes> {
  const server = new URL(cluster.server);
  const common = agentOptions(cluster, tls);

  async function createLane(isShared: boolean, maxRequests = Infinity): Promise<Lane> {
    const options = { ...common, maxSockets: maxRequests };
    const http1 = new Http1Pool(server, await createAgent(cluster, options), options);
    const open = async (signal: AbortSignal) => {
      const socket = await http1.offerHttp2(signal);
      return socket && Http2Connection.open(server, socket, clock, signal);
    };
    return new Lane(http1, isShared ? new Http2Pool(open) : undefined, maxRequests);
  }

  const mayShare = http2 && server.protocol === "https:";
  return {
    calls: await createLane(mayShare, maxConnections),
    watches: await createLane(mayShare),
    // A renewal that hangs must not share its connection, and so its fate, with the next one.
    leases: await createLane(false),
    // Commands need websockets, and a busy log would crowd out whatever shared its connection.
    pods: await createLane(false),
  };
}
