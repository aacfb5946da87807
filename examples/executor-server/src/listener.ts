import { once } from "node:events";
import { createServer } from "node:http";
import type { RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { formatAddress, messageOf } from "@fnexec/core";
import type { ExecutorHandler } from "@fnexec/http";
import type { ListenAddress } from "./settings/formats.js";

/** Longer than Go's clients keep an idle connection, so that they close it and never race with us. */
const IDLE_CONNECTION_MS = 120_000;

export interface Listener {
  url: string;
  /** Stops accepting, gives responses on their way `graceMs` to arrive, and cuts the rest. */
  close(graceMs: number): Promise<void>;
}

/** `setting` is the flag or variable that chose the address, for the error if it cannot be had. */
export async function listen(
  handler: RequestListener & Partial<Pick<ExecutorHandler, "upgrade">>,
  { host, port }: ListenAddress,
  setting: string,
): Promise<Listener> {
  const server = createServer({ keepAliveTimeout: IDLE_CONNECTION_MS }, handler);
  if (handler.upgrade) server.on("upgrade", handler.upgrade);
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
  } catch (cause) {
    const inUse = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
    const reason = inUse ? `it is in use; choose another with ${setting}` : messageOf(cause);
    throw new Error(`cannot listen on ${host ?? ""}:${port}: ${reason}`, { cause });
  }
  const bound = server.address() as AddressInfo;
  const isEverywhere = ["::", "0.0.0.0"].includes(bound.address);
  return {
    url: `http://${formatAddress({ host: isEverywhere ? "127.0.0.1" : bound.address, port: bound.port })}`,
    async close(graceMs) {
      // Node closes only the connections that are idle now, not those that fall idle later.
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      const signal = AbortSignal.timeout(graceMs);
      await once(server.close(), "close", { signal }).catch(() => server.closeAllConnections());
      clearInterval(sweep);
    },
  };
}
