import { generateKeyPairSync } from "node:crypto";
import { readFile } from "node:fs/promises";
import { kinds } from "@fnexec/core";
import { MemoryCatalog, createExecutor } from "@fnexec/executor";
import { directSpecializer } from "@fnexec/node-runtime/specializer";
import { poolmgr } from "@fnexec/poolmgr";
import type { TestNode } from "@fnexec/test-cluster";
import { until } from "../../../tools/bench/src/rig/until.ts";
import type { Sample } from "../../../tools/bench/src/row.ts";
import { sourceFile } from "../fission/functions.ts";
import { FUNCTION_NAMESPACE as namespace } from "../fission/manifests.ts";
import { timeColdStarts } from "./rows.ts";
import { POOL_SIZE } from "./stage.ts";
import type { Stage } from "./stage.ts";
import { timeAnswer } from "./timed-calls.ts";

/**
 * The cold start of the same function, with its Secret, in an app: this process calls
 * `executor.fetch`, and signed loads go straight to this project's runtime.
 */
export async function coldStartInApp(node: TestNode, stage: Stage, calls: number): Promise<Sample> {
  const catalog = new MemoryCatalog();
  const runtime = { image: node.images.nodeEnv };
  const pool = { version: 3, runtime, poolsize: POOL_SIZE, terminationGracePeriod: 1 };
  catalog.putEnvironment({ namespace, name: "node", spec: pool });
  const names = Array.from({ length: calls }, (_, index) => `app-${index}`);
  const spec = { environment: { name: "node" }, secrets: [{ name: "password" }] };
  for (const name of names) catalog.putFunction({ namespace, name, spec });

  const code = await readFile(sourceFile("handler.cjs"), "utf8");
  const { privateKey: signingKey } = generateKeyPairSync("ed25519");
  const types = [
    poolmgr({ specializer: directSpecializer({ signingKey, source: () => ({ code }) }) }),
  ];
  const executor = createExecutor({ kube: node.kube, catalog, namespaces: [namespace], types });
  try {
    await executor.start();
    return await timeColdStarts(stage, names, (name) =>
      timeAnswer(() => executor.fetch({ namespace, name }, "/?workMs=0")),
    );
  } finally {
    await executor.stop();
    for (const { plural } of [kinds.Deployment, kinds.Pod]) {
      await node.kubectl(["delete", plural, "-l", "fnexec/executor", "-n", namespace]);
    }
    await until("the app's pods are gone", () => stage.pods.present.length === 0);
  }
}
