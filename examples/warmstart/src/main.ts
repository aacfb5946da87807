import { fileURLToPath } from "node:url";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { warmstart } from "@fnexec/warmstart";
import { timeFirstRequests } from "./first-requests.js";

const specs = fileURLToPath(new URL("../specs", import.meta.url));
const cluster = await startLocalCluster({ specs });
const executor = createExecutor({
  kube: cluster.kube,
  network: cluster.network,
  types: [newdeploy(), warmstart({ first: poolmgr(), second: newdeploy() })],
});
await executor.start();

console.table(await timeFirstRequests(executor));

await executor.stop();
await cluster.stop();
