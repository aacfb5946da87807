import { join } from "node:path";
import { kinds, silentLogger } from "@fnexec/core";
import { startLocalCluster } from "@fnexec/local";
import { expect, it, onTestFinished } from "vitest";
import { assembleExecutor } from "../src/assemble.js";
import { readSettings } from "../src/settings/settings.js";
import { APP } from "./server-process.js";

it.each([
  [{}, ["Environment", "Function"]],
  [{ DISABLE_OWNER_REFERENCES: "false" }, ["Environment", "Function"]],
  [{ DISABLE_OWNER_REFERENCES: "true" }, []],
])("with %j, what it creates is owned by %j", async (variables, owners) => {
  const cluster = await startLocalCluster({ specs: join(APP, "specs"), pods: {} });
  const executor = assembleExecutor(await readSettings({}, variables), cluster, silentLogger);
  onTestFinished(() => executor.stop().then(() => cluster.stop()));
  await executor.start();
  await executor.settled();

  const found = [kinds.Deployment, kinds.Service, kinds.HorizontalPodAutoscaler].flatMap((kind) => {
    const objects = cluster.store.list(kind);
    expect(objects).not.toEqual([]);
    return objects.flatMap(({ metadata }) => metadata.ownerReferences ?? []);
  });
  expect(new Set(found.map(({ kind }) => kind))).toEqual(new Set(owners));
});
