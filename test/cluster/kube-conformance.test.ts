import { currentCluster, simulatePods } from "@fnexec/test-cluster";
import { kubeClientConformance } from "@fnexec/testing";
import { afterAll, describe, test } from "vitest";

const cluster = await currentCluster();
const pods = await simulatePods(cluster);
afterAll(() => pods.stop());

describe.concurrent("real Kubernetes", () => {
  for (const { name, run } of kubeClientConformance({ kube: () => cluster.kube })) test(name, run);
});
