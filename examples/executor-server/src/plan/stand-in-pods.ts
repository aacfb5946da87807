import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { PodNetwork } from "@fnexec/core";

/**
 * A network on which every pod is one local server that answers 200. A plan uses it so that it
 * loads no code into a real pod, as it otherwise would for a function that is to be kept warm.
 */
export async function standInPods(): Promise<PodNetwork & { close(): void }> {
  const server = createServer((request, response) =>
    request.resume().on("end", () => response.end()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = { host: "127.0.0.1", port: (server.address() as AddressInfo).port };
  return { resolve: () => endpoint, close: () => server.close().closeAllConnections() };
}
