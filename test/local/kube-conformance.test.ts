import { startLocalCluster } from "@fnexec/local";
import { injectFaults, kubeClientConformance } from "@fnexec/testing";
import { afterAll, describe, test } from "vitest";

const cluster = await startLocalCluster({ pods: {} });
afterAll(() => cluster.stop());

describe.concurrent.each([
  ["the embedded cluster", cluster.kube],
  [
    "a fault injector that only adds latency",
    injectFaults(cluster.kube, { decide: () => ({ delayMs: 1, lagMs: 1 }) }),
  ],
])("%s", (_, kube) => {
  for (const { name, run } of kubeClientConformance({ kube: () => kube, timeoutMs: 10_000 })) {
    test(name, run);
  }
});
