import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { connectExecutor } from "@fnexec/http";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { startReplica } from "./replica.js";

const specs = fileURLToPath(new URL("../specs", import.meta.url));
const cluster = await startLocalCluster({ specs });
const { kube, network } = cluster;
const authSecret = randomUUID();
const replicas = await Promise.all(
  ["a", "b", "c"].map((identity) => {
    const leaderElection = { namespace: "default", identity };
    return startReplica({ kube, network, types: [poolmgr()], leaderElection }, authSecret);
  }),
);

// Every replica would hold such a client, and need not know whether it leads.
const functions = connectExecutor({ urls: replicas.map(({ url }) => url), authSecret });

for (let round = 1; round <= 2; round++) {
  const answer = await (await functions.fetch("whoami")).text();
  const leader = replicas.find(({ executor }) => executor.state === "ready");
  console.log(`${leader?.executor.snapshot().leader} leads: ${answer}`);
  await leader?.stop();
}

await functions.close();
await Promise.all(replicas.map((replica) => replica.stop()));
await cluster.stop();
