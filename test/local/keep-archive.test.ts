import { kinds } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { named } from "./base-world.ts";
import { startWorld } from "./deployments/world.js";

it("sends keeparchive to a pool's fetcher, and recycles loaded pods when it changes", async () => {
  const sent = [];
  const fetcher = createServer((request, response) => {
    void json(request).then(({ FetchReq }) => (sent.push(FetchReq.keeparchive), response.end()));
  });
  await once(fetcher.listen(0, "127.0.0.1"), "listening");
  const network = { resolve: () => ({ host: "127.0.0.1", port: fetcher.address().port }) };
  const cluster = await startLocalCluster({ pods: {} });
  const { kube, store } = cluster;
  const executor = createExecutor({ kube, network, types: [poolmgr()] });
  onTestFinished(async () => {
    await executor.stop();
    await cluster.stop();
    fetcher.close().closeAllConnections();
  });
  await kube.create(kinds.Environment, {
    metadata: named("node"),
    spec: { version: 3, terminationGracePeriod: 0, runtime: { image: "node-env" } },
  });
  await kube.create(kinds.Package, { metadata: named("code"), spec: {} });
  const built = { status: { buildstatus: "succeeded" } };
  await kube.patch(kinds.Package, named("code"), built, { subresource: "status" });
  await kube.create(kinds.Function, {
    metadata: named("hello"),
    spec: { environment: named("node"), package: { packageref: named("code") } },
  });
  await executor.start();

  for (const keeparchive of [true, false]) {
    (await executor.acquire("hello")).release();
    const pod = named(executor.snapshot().functions[0].services[0].name);
    expect(store.get(kinds.Pod, pod)).toBeDefined();
    await kube.patch(kinds.Environment, named("node"), { spec: { keeparchive } });
    await expect.poll(() => store.get(kinds.Pod, pod)).toBeUndefined();
  }
  (await executor.acquire("hello")).release();
  expect(sent).toEqual([false, true, false]);
});

it("gives keeparchive to newdeploy's fetcher, and rolls the pods when it changes", async () => {
  const world = await startWorld();
  await world.deploy("newdeploy", { scales: { MinScale: 1 } });
  const sent = () =>
    world.readyPods().map(({ spec }) => {
      const { command } = spec.containers.find(({ name }) => name === "fetcher");
      return JSON.parse(command[command.indexOf("-specialize-request") + 1]).FetchReq.keeparchive;
    });
  await world.clock.advance(5000);
  expect(sent()).toEqual([false]);
  await world.patch(kinds.Environment, "node", { spec: { keeparchive: true } });
  await world.clock.advance(5000);
  expect(sent()).toEqual([true]);
});
