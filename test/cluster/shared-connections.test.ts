import { kinds } from "@fnexec/core";
import { connectKube } from "@fnexec/kube";
import { currentCluster } from "@fnexec/test-cluster";
import { expect, onTestFinished, test } from "vitest";

const socketsInUse = () =>
  process.getActiveResourcesInfo().filter((it) => it.startsWith("TCP")).length;

test("400 watches take a few connections, and each hears of a change", async () => {
  const cluster = await currentCluster();
  const namespace = await cluster.createNamespace("watches");
  onTestFinished(() => cluster.deleteNamespace(namespace));
  const kube = await connectKube({ kubeconfig: cluster.kubeconfig });
  onTestFinished(() => kube.close());
  const scope = { namespace, labelSelector: "watched" };
  const { resourceVersion } = await kube.list(kinds.ConfigMap, scope);
  const metadata = { namespace, name: "a", labels: { watched: "yes" } };
  await kube.create(kinds.ConfigMap, { metadata });

  const before = socketsInUse();
  const watches = Array.from({ length: 400 }, () =>
    kube.watch(kinds.ConfigMap, { ...scope, resourceVersion })[Symbol.asyncIterator](),
  );
  const nextTypes = async () =>
    new Set(await Promise.all(watches.map(async (it) => (await it.next()).value.type)));
  expect(await nextTypes()).toEqual(new Set(["ADDED"]));
  const used = socketsInUse() - before;
  expect(used).toBeGreaterThan(0);
  expect(used).toBeLessThanOrEqual(4);
  await kube.patch(kinds.ConfigMap, metadata, { data: { key: "value" } });
  expect(await nextTypes()).toEqual(new Set(["MODIFIED"]));
});
