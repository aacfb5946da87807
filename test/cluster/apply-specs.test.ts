import { fileURLToPath } from "node:url";
import { kinds } from "@fnexec/core";
import { applySpecs, loadSpecs } from "@fnexec/local";
import { currentCluster } from "@fnexec/test-cluster";
import { expect, it, onTestFinished } from "vitest";

const EXAMPLE_SPECS = fileURLToPath(
  new URL("../../examples/executor-server/specs", import.meta.url),
);

it("applies a spec folder to a real cluster, and changes nothing the second time", async () => {
  const cluster = await currentCluster();
  const namespace = await cluster.createNamespace("specs");
  onTestFinished(() => cluster.deleteNamespace(namespace));
  const specs = await loadSpecs(EXAMPLE_SPECS, { namespace });
  const read = () =>
    Promise.all(specs.objects.map((it) => cluster.kube.get(it.kind, it.object.metadata)));

  await applySpecs(cluster.kube, specs);
  const first = await read();
  await applySpecs(cluster.kube, specs);

  expect(await read()).toEqual(first);
  const hello = await cluster.kube.get(kinds.Package, { namespace, name: "hello" });
  expect(hello.status?.buildstatus).toBe("none");
});
