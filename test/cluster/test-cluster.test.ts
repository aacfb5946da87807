import { existsSync } from "node:fs";
import { formatAddress, isPodReady, kinds } from "@fnexec/core";
import { connectKube } from "@fnexec/kube";
import {
  currentCluster,
  inPrivateNetwork,
  simulatePods,
  startControlPlane,
} from "@fnexec/test-cluster";
import { describe, expect, it, onTestFinished, vi } from "vitest";

const cluster = await currentCluster();
const { kube } = cluster;
const patiently = { timeout: 60_000 };

async function simulatedDeployment(options = {}) {
  const namespace = await cluster.createNamespace();
  const pods = await simulatePods(cluster, { namespaces: [namespace], ...options });
  onTestFinished(async () => {
    await pods.stop();
    await cluster.deleteNamespace(namespace);
  });
  await cluster.apply(
    `
apiVersion: apps/v1
kind: Deployment
metadata: { name: pool }
spec:
  selector: { matchLabels: { app: pool } }
  template:
    metadata: { labels: { app: pool } }
    spec: { containers: [{ name: runtime, image: node-env }, { name: fetcher, image: fetcher }] }
---
apiVersion: v1
kind: Service
metadata: { name: pool }
spec: { selector: { app: pool }, ports: [{ port: 80, targetPort: 8888 }] }`,
    namespace,
  );
  const pod = await vi.waitUntil(
    async () => (await kube.list(kinds.Pod, { namespace })).items.find(isPodReady),
    patiently,
  );
  const call = (host, port, path, body?) =>
    fetch(
      `http://${formatAddress(pods.network.resolve({ host, port }))}${path}`,
      body && { method: "POST", body: JSON.stringify(body) },
    );
  return { namespace, pods, pod, ip: pod.status.podIP, call };
}

const load = (name) => ({
  LoadReq: { filepath: "/userfunc/deployarchive", FunctionMetadata: { name, uid: `${name}-uid` } },
});

describe("simulated pods", () => {
  it("take one load, and then answer as that function by IP and by Service", async () => {
    const { namespace, pods, pod, ip, call } = await simulatedDeployment();
    expect((await call(ip, 8888, "/")).status).toBe(500);
    expect((await call(ip, 8000, "/specialize", load("hello"))).status).toBe(200);
    expect((await call(ip, 8000, "/specialize", load("other"))).status).toBe(400);

    const identity = { pod: pod.metadata.name, function: "hello", functionUid: "hello-uid" };
    expect(await (await call(ip, 8888, "/")).json()).toEqual(identity);
    await expect
      .poll(async () => (await call(`pool.${namespace}`, 80, "/")).json(), patiently)
      .toEqual(identity);
    expect(pods.loads).toMatchObject([identity]);
    expect(pods.refusedLoads).toMatchObject([{ function: "other" }]);
  });

  it("go when deleted, and are replaced", async () => {
    const { namespace, pods, pod, ip, call } = await simulatedDeployment();
    await kube.delete(kinds.Pod, pod.metadata);
    await vi.waitFor(async () => {
      const { items } = await kube.list(kinds.Pod, { namespace });
      expect(items.map(isPodReady)).toEqual([true]);
      expect(pods.history.map((it) => it.deletedAt !== undefined)).toEqual([true, false]);
      await expect(call(ip, 8888, "/")).rejects.toThrow("fetch failed");
    }, patiently);
  });

  it.runIf(inPrivateNetwork())("answer at their own addresses in a private network", async () => {
    const { pods, ip } = await simulatedDeployment({ addresses: "local" });
    await fetch(`http://${ip}:8000/specialize`, {
      method: "POST",
      body: JSON.stringify(load("a")),
    });
    expect(await (await fetch(`http://${ip}:8888/`)).json()).toMatchObject({ function: "a" });
    expect(pods.history[0].calls).toBe(1);
  });
});

it("gives a ServiceAccount's kubeconfig only that account's rights", async () => {
  const namespace = await cluster.createNamespace();
  const kubeconfig = await cluster.kubeconfigFor({ namespace, name: "default" });
  const account = await connectKube({ kubeconfig });
  onTestFinished(() => account.close());
  await expect(account.list(kinds.Pod, { namespace })).rejects.toMatchObject({
    code: "forbidden",
    message: expect.stringContaining(`system:serviceaccount:${namespace}:default`),
  });
});

it("runs a second cluster, whose objects keep unknown fields across an API server restart", async () => {
  const second = await startControlPlane({ crds: "examples/executor-server/deploy/crds.yaml" });
  onTestFinished(() => second.stop());
  const metadata = { namespace: "default", name: "hello" };
  const spec = { deployment: { literal: "aGk=" }, newerThanUs: { kept: true } };
  await second.kube.create(kinds.Package, { metadata, spec });

  await second.stopApiServer();
  await expect(second.kube.get(kinds.Package, metadata)).rejects.toMatchObject({
    code: "unreachable",
  });
  await second.startApiServer();
  expect(await second.kube.get(kinds.Package, metadata)).toMatchObject({
    spec,
    status: { buildstatus: "none" },
  });

  await second.stop();
  expect(existsSync(second.stateDir)).toBe(false);
});
