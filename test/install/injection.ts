import "reflect-metadata";
import { tokens } from "@fnexec/core";
import type { ExecutorType, StrategyHost } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { container, inject, injectable } from "tsyringe";

/** With a second copy of tsyringe, the executor could neither find the client nor construct this. */
@injectable()
class Injected implements ExecutorType {
  constructor(@inject(tokens.StrategyHost) host: StrategyHost) {
    console.log(`constructed ${host.strategy}`);
  }
  limits = () => ({ maxServices: 1, requestsPerService: 1, idleMs: 0, startTimeoutMs: 1 });
  getFuncSvc = () => Promise.reject(new Error("never asked"));
  isValid = () => false;
  retire = async () => {};
}

async function main(): Promise<void> {
  const cluster = await startLocalCluster({ pods: {} });
  container.registerInstance(tokens.KubeClient, cluster.kube);
  const executor = createExecutor({ types: [{ name: "injected", useClass: Injected }] });
  await executor.start();
  await executor.stop();
  await cluster.stop();
}

// @ts-expect-error: this compiles only while the packages' types are really there.
export const misuse = () => createExecutor({ namespaces: 1 });

void main();
