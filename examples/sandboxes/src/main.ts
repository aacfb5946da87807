import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { notesCatalog } from "./catalog.js";
import { sandboxes } from "./sandboxes.js";

const cluster = await startLocalCluster();
const { kube, network } = cluster;
const executor = createExecutor({ kube, network, catalog: notesCatalog(), types: [sandboxes()] });
await executor.start();

for (const [affinityKey, body] of [
  ["red", "first"],
  ["blue", "second"],
  ["red", "third"],
]) {
  const response = await executor.fetch("notes", "/", { affinityKey, method: "POST", body });
  console.log(await response.text());
}

await executor.stop();
await cluster.stop();
