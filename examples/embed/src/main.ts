import "reflect-metadata";
import { parseArgs } from "node:util";
import { tokens } from "@fnexec/core";
import { startLocalCluster } from "@fnexec/local";
import { container } from "tsyringe";
import { createControlPlane } from "./control-plane.js";
import { FunctionStore } from "./function-store.js";

const { values } = parseArgs({
  options: {
    port: { type: "string", default: "3000" },
    store: { type: "string", default: "functions.json" },
  },
});

const cluster = await startLocalCluster();
const services = container
  .createChildContainer()
  .registerInstance(FunctionStore, new FunctionStore(values.store))
  .registerInstance(tokens.KubeClient, cluster.kube)
  .registerInstance(tokens.PodNetwork, cluster.network);

const app = createControlPlane(services);
const url = await app.listen({ host: "127.0.0.1", port: Number(values.port) });
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => void app.close().then(() => cluster.stop()));
}

console.log(`Serving at ${url}. Try:
curl -X PUT ${url}/functions/hello -H 'content-type: text/plain' \\
  -d 'export default async () => ({ status: 200, body: "Hello!" })'
curl ${url}/executor/fission-function/hello
curl ${url}/cold-starts`);
