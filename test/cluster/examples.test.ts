import { currentCluster, simulatePods } from "@fnexec/test-cluster";
import { executorTypeConformance } from "@fnexec/testing";
import { afterAll, describe, it, onTestFinished } from "vitest";
import { sandboxes } from "../../examples/sandboxes/src/sandboxes.ts";
import { testExamples } from "../example-scenarios.ts";
import { createExecutorAccount } from "./shipped-role.ts";

const cluster = await currentCluster();
const pods = await simulatePods(cluster);
afterAll(() => pods.stop());
const { grant } = await createExecutorAccount(cluster);
const ports = { kube: cluster.kube, executorKube: grant, network: pods.network };

testExamples(
  async () => {
    const namespace = await cluster.createNamespace("example");
    onTestFinished(() => cluster.deleteNamespace(namespace));
    return { kube: await grant(namespace), admin: cluster.kube, network: pods.network, namespace };
  },
  { runsCode: false },
);

describe.concurrent("sandboxes conform", () => {
  const options = { type: sandboxes(), affinityKey: "workspace", cluster: () => ports };
  for (const { name, run } of executorTypeConformance(options)) it(name, run);
});
