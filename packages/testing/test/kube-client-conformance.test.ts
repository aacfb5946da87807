import type { KubeClient } from "@fnexec/core";
import { startLocalCluster } from "@fnexec/local";
import { expect, onTestFinished, test } from "vitest";
import { injectFaults, kubeClientConformance } from "../src/index.js";

test.each<[string, string, (kube: KubeClient) => Partial<KubeClient>]>([
  [
    "drops a patch's precondition",
    "exactly one wins",
    (kube) => ({
      patch: (kind, name, { metadata }) =>
        kube.patch(kind, name, { metadata: { labels: (metadata as { labels: object }).labels } }),
    }),
  ],
  [
    "drops a deletion's UID",
    "leaves a namesake alone",
    (kube) => ({ delete: (kind, name) => kube.delete(kind, name) }),
  ],
  [
    "ignores selectors",
    "every operator",
    (kube) => ({ list: (kind, options) => kube.list(kind, { namespace: options?.namespace }) }),
  ],
  [
    "ignores subresources",
    "its subresource alone",
    (kube) => ({ patch: (kind, name, patch) => kube.patch(kind, name, patch) }),
  ],
])("a client that %s fails the suite", async (_, caseName, flaw) => {
  const cluster = await startLocalCluster({ pods: {} });
  onTestFinished(() => cluster.stop());
  const kube = Object.assign(injectFaults(cluster.kube), flaw(cluster.kube));
  const found = kubeClientConformance({ kube: () => kube }).find(({ name }) =>
    name.includes(caseName),
  );
  await expect(found?.run()).rejects.toMatchObject({ name: "AssertionError" });
});
