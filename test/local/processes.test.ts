import { kinds } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { expect, it, onTestFinished } from "vitest";

const named = (name) => ({ namespace: "default", name });
const answering = (text) =>
  `module.exports = async () => ({ status: 200, body: "${text} " + process.pid });`;

/** The real executor, fetcher and runtime, with pods that are processes. */
async function start(environment = {}) {
  const cluster = await startLocalCluster();
  const { kube, network } = cluster;
  const executor = createExecutor({ kube, network, types: [poolmgr(), newdeploy()] });
  onTestFinished(() => executor.stop().then(() => cluster.stop()));
  await kube.create(kinds.Environment, {
    metadata: named("node"),
    spec: { version: 3, runtime: { image: "node-env" }, ...environment },
  });
  await executor.start();

  async function pack(name, source) {
    await kube.create(kinds.Package, {
      metadata: named(name),
      spec: { deployment: { literal: Buffer.from(source).toString("base64") } },
    });
    await kube.patch(
      kinds.Package,
      named(name),
      { status: { buildstatus: "none" } },
      { subresource: "status" },
    );
    return { packageref: { name } };
  }
  return {
    cluster,
    pods: () =>
      cluster.store.list(kinds.Pod).filter((it) => it.metadata.labels["fnexec/function-uid"]),
    call: async (fn) => (await (await executor.fetch(fn)).text()).split(" "),
    deploy: async (name, source, ExecutorType = "poolmgr") => {
      const InvokeStrategy = { ExecutionStrategy: { ExecutorType, MaxScale: 1 } };
      await kube.create(kinds.Function, {
        metadata: named(name),
        spec: { environment: { name: "node" }, package: await pack(name, source), InvokeStrategy },
      });
    },
    edit: async (name, source) =>
      (
        await kube.patch(kinds.Function, named(name), {
          spec: { package: await pack(`${name}-2`, source) },
        })
      ).metadata,
  };
}

it.each(["poolmgr", "newdeploy"])("tells a caller of a syntax error, on %s", async (type) => {
  const { deploy, call } = await start();
  await deploy("broken", "module.exports = (", type);
  await expect(call("broken")).rejects.toThrow("SyntaxError");
});

it("keeps the newdeploy pod whose load has a syntax error", async () => {
  const { deploy, call, pods } = await start();
  await deploy("broken", "module.exports = (", "newdeploy");
  await expect(call("broken")).rejects.toThrow("SyntaxError");
  expect(pods().map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined]);
});

it("replaces a newdeploy pod whose runtime refuses its restarted fetcher", async () => {
  const { deploy, call, cluster, pods } = await start({ terminationGracePeriod: 0 });
  await deploy("hello", answering("hello"), "newdeploy");
  const [, pid] = await call("hello");
  const [{ metadata }] = pods();
  cluster.pods.restartContainer(metadata, "fetcher");
  await expect.poll(() => pods().some((it) => it.metadata.uid !== metadata.uid)).toBe(true);
  const [text, newPid] = await call("hello");
  expect([text, newPid === pid]).toEqual(["hello", false]);
});

it("runs an infinite Environment's functions in one process, and an edit in another", async () => {
  const { deploy, edit, call } = await start({ allowedFunctionsPerContainer: "infinite" });
  await deploy("a", answering("a"));
  await deploy("b", answering("b"));
  const [, pid] = await call("a");
  expect([await call("b"), await call("a")]).toEqual([
    ["b", pid],
    ["a", pid],
  ]);
  const [text, newPid] = await call(await edit("a", answering("edited")));
  expect([text, newPid === pid, await call("b")]).toEqual(["edited", false, ["b", newPid]]);
});
