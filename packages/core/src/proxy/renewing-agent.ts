import type { Agent, ClientRequestArgs } from "node:http";

/** How long connections to a Service take new requests. */
const ROUND_MS = 1000;

/**
 * A connection to a Service stays with the pod that it first reached, also once that pod is
 * terminating or others have joined it. So such connections are reused only within one round.
 */
export function roundAt(now: number): number {
  return Math.floor(now / ROUND_MS);
}

/** Has a keep-alive agent share connections only among requests of one `round`. Returns it. */
export function renewingAgent<A extends Agent>(agent: A): A {
  const nameOf = agent.getName.bind(agent);
  agent.getName = (options?: ClientRequestArgs & { round?: number }) =>
    `${nameOf(options)}:${options?.round ?? ""}`;
  return agent;
}
