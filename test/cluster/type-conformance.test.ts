import { currentCluster, simulatePods } from "@fnexec/test-cluster";
import { executorTypeConformance } from "@fnexec/testing";
import { afterAll, describe, test } from "vitest";
import { builtInStrategies } from "../built-in-strategies.ts";
import { createExecutorAccount } from "./shipped-role.ts";

const testCluster = await currentCluster();
const pods = await simulatePods(testCluster);
afterAll(() => pods.stop());
const { grant } = await createExecutorAccount(testCluster);
const cluster = () => ({ kube: testCluster.kube, executorKube: grant, network: pods.network });

describe.concurrent.each(builtInStrategies)("%s", (_, options) => {
  for (const { name, run } of executorTypeConformance({ ...options, cluster })) test(name, run);
});
