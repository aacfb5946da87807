import { container } from "@fnexec/container";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";

async function main(): Promise<void> {
  const cluster = await startLocalCluster({ specs: "./specs" });
  const executor = createExecutor({
    kube: cluster.kube,
    network: cluster.network,
    types: [poolmgr(), newdeploy(), container()],
  });
  await executor.start();

  const response = await executor.fetch("default/hello", "/?name=Mars");
  console.log(await response.text());

  const lease = await executor.acquire("default/hello", { signal: AbortSignal.timeout(60_000) });
  try {
    console.log(await (await fetch(`http://${lease.address}/?name=Venus`)).text());
  } finally {
    lease.release();
  }

  await executor.stop();
  await cluster.stop();
}

void main();
