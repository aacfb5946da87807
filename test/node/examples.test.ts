import { currentNode } from "@fnexec/test-cluster";
import { onTestFinished } from "vitest";
import { createExecutorAccount } from "../cluster/shipped-role.ts";
import { testExamples } from "../example-scenarios.ts";

const node = await currentNode();
const { grant } = await createExecutorAccount(node);

testExamples(
  async () => {
    const namespace = await node.createNamespace("example");
    onTestFinished(() => node.deleteNamespace(namespace));
    return { kube: await grant(namespace), admin: node.kube, namespace, images: node.images };
  },
  { runsCode: true },
);
