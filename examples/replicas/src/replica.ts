import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Executor } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import type { ExecutorOptions } from "@fnexec/executor";
import { createHandler } from "@fnexec/http";

export interface Replica {
  executor: Executor;
  url: string;
  stop(): Promise<void>;
}

/** One replica of the control plane: an executor that stands for election, and its HTTP API. */
export async function startReplica(options: ExecutorOptions, authSecret: string): Promise<Replica> {
  const executor = createExecutor(options);
  await executor.start();
  const server = createServer(createHandler({ executor, authSecret }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    executor,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop() {
      // The executor goes first: it waits for leases, which come back through the server.
      await executor.stop();
      server.close().closeAllConnections();
    },
  };
}
