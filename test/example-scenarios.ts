import "reflect-metadata";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { kinds, ownNaming, tokens } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { connectExecutor } from "@fnexec/http";
import { applySpecs, loadSpecs } from "@fnexec/local";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { injectFaults } from "@fnexec/testing";
import { warmstart } from "@fnexec/warmstart";
import { container } from "tsyringe";
import { expect, it, onTestFinished } from "vitest";
import { createControlPlane } from "../examples/embed/src/control-plane.ts";
import { FunctionStore } from "../examples/embed/src/function-store.ts";
import { startReplica } from "../examples/replicas/src/replica.ts";
import { notesCatalog } from "../examples/sandboxes/src/catalog.ts";
import { sandboxes } from "../examples/sandboxes/src/sandboxes.ts";
import { timeFirstRequests } from "../examples/warmstart/src/first-requests.ts";

const patiently = { timeout: 60_000, interval: 100 };

/**
 * The examples on any cluster. `enter` gives each test `{ kube, network, namespace, images }`,
 * and `admin` if `kube` may not apply specs. Simulated pods run no code, and say only which pod answered.
 */
export function testExamples(enter, { runsCode }) {
  it("embed serves, edits and deletes its own functions, and adopts their pods after a restart", async () => {
    const { kube, network, namespace, images } = await enter();
    const folder = mkdtempSync(join(tmpdir(), "fnexec-embed-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const api = injectFaults(kube);
    async function start() {
      const services = container
        .createChildContainer()
        .registerInstance(FunctionStore, new FunctionStore(join(folder, "functions.json")))
        .registerInstance(tokens.KubeClient, api);
      if (network) services.registerInstance(tokens.PodNetwork, network);
      const app = createControlPlane(services, { namespace, image: images?.nodeEnv });
      onTestFinished(() => app.close());
      const url = await app.listen({ host: "127.0.0.1", port: 0 });
      return { app, send: (path, init) => fetch(url + path, init) };
    }
    let { app, send } = await start();
    const json = async (path, init) => (await send(path, init)).json();
    const invoke = `/executor/fission-function/${namespace}/hello`;
    const deploy = (word) => {
      const body = `export default async () => ({ status: 200, body: { word: "${word}", pod: process.env.HOSTNAME } })`;
      return json("/functions/hello", { method: "PUT", body });
    };

    expect((await send("/functions/Not_A_Name", { method: "PUT", body: "x" })).status).toBe(400);
    expect(await deploy("one")).toEqual({ version: 1 });
    const first = await json(invoke);
    expect(await deploy("two")).toEqual({ version: 2 });
    const second = await json(invoke);
    expect(second.pod).not.toBe(first.pod);
    if (runsCode) expect([first.word, second.word]).toEqual(["one", "two"]);
    expect(await json("/cold-starts")).toMatchObject([{ name: "hello" }, { name: "hello" }]);

    await recorded(kube, namespace, second.pod);
    await app.close();
    ({ app, send } = await start());
    expect(await json(invoke)).toEqual(second);
    expect(await json("/cold-starts")).toEqual([]);

    expect(await json("/functions/hello", { method: "DELETE" })).toEqual({ deleted: true });
    await expect.poll(async () => (await send(invoke)).status).toBe(404);
    await expect.poll(() => livePods(kube, namespace), patiently).not.toContain(second.pod);
    const used = new Set(api.calls.map(({ kind }) => kind));
    expect(used).toContain("Pod");
    expect(["Function", "Environment", "Package"].filter((kind) => used.has(kind))).toEqual([]);
  });

  it("sandboxes keep each workspace on a pod of its own, also after a restart", async () => {
    const { kube, network, namespace, images } = await enter();
    const start = () => {
      const catalog = notesCatalog({ namespace, image: images?.node });
      return run({ kube, network, catalog, namespaces: [namespace], types: [sandboxes()] });
    };
    let executor = await start();
    const note = async (affinityKey, body) => {
      const request = { affinityKey, method: "POST", body };
      return (await executor.fetch(`${namespace}/notes`, "/", request)).json();
    };

    const [red, blue, redAgain] = await Promise.all([
      note("red", "a"),
      note("blue", "b"),
      note("red", "a"),
    ]);
    expect(redAgain.pod).toBe(red.pod);
    expect(blue.pod).not.toBe(red.pod);
    await expect(note(undefined, "c")).rejects.toMatchObject({ code: "invalid_request" });
    expect(executor.snapshot().functions[0].failure).toBeUndefined();

    await recorded(kube, namespace, red.pod);
    await executor.stop();
    executor = await start();
    const later = await note("red", "d");
    expect(later.pod).toBe(red.pod);
    if (runsCode) expect(later).toMatchObject({ workspace: "red", notes: ["a", "a", "d"] });
  });

  it("replicas reach the leader, and the same pod through the next one", async () => {
    const { kube, network, namespace, fetcher } = await withSpecs("replicas");
    const options = { kube, network, namespaces: [namespace], types: [poolmgr({ fetcher })] };
    const replicas = await Promise.all(
      ["a", "b", "c"].map((identity) =>
        startReplica({ ...options, leaderElection: { namespace, identity } }, "secret"),
      ),
    );
    const functions = connectExecutor({
      urls: replicas.map(({ url }) => url),
      authSecret: "secret",
    });
    onTestFinished(async () => {
      await functions.close();
      await Promise.all(replicas.map((replica) => replica.stop()));
    });
    const call = async () => (await functions.fetch(`${namespace}/whoami`)).json();
    const leaders = () => replicas.filter(({ executor }) => executor.state === "ready");

    const { pod } = await call();
    expect(leaders()).toHaveLength(1);
    await recorded(kube, namespace, pod);
    await leaders()[0].stop();
    expect(await call()).toMatchObject({ pod });
    expect(leaders()).toHaveLength(1);
  });

  it("warmstart answers from the pool, then from the Deployment, and drains the pool's pod", async () => {
    const { kube, network, namespace, fetcher } = await withSpecs("warmstart");
    const second = newdeploy({ fetcher });
    const types = [second, warmstart({ first: poolmgr({ fetcher }), second })];
    const executor = await run({ kube, network, namespaces: [namespace], types });

    const times = await timeFirstRequests(executor, namespace);
    console.table(times);
    expect(times.newdeploy.pod).toContain("newdeploy");
    expect(times.warmstart.pod).toContain("poolmgr");

    const failures = [];
    const answeringPod = () =>
      executor.fetch(`${namespace}/eager`).then(
        async (response) =>
          response.ok ? (await response.json()).pod : failures.push(await response.text()),
        (error) => failures.push(error),
      );
    await expect.poll(answeringPod, patiently).toContain("newdeploy");
    await expect
      .poll(() => livePods(kube, namespace), patiently)
      .not.toContain(times.warmstart.pod);
    expect(failures).toEqual([]);
  });

  async function withSpecs(example) {
    const world = await enter();
    const { admin: kube = world.kube, namespace, images } = world;
    const folder = fileURLToPath(new URL(`../examples/${example}/specs`, import.meta.url));
    await applySpecs(kube, await loadSpecs(folder, { namespace }));
    if (!images) return world;
    const spec = { runtime: { image: images.nodeEnv } };
    await kube.patch(kinds.Environment, { namespace, name: "node" }, { spec });
    return { ...world, fetcher: { image: images.fetcher } };
  }
}

async function run(options) {
  const executor = createExecutor(options);
  onTestFinished(() => executor.stop());
  await executor.start();
  return executor;
}

async function livePods(kube, namespace) {
  const { items } = await kube.list(kinds.Pod, { namespace });
  return items.filter((it) => !it.metadata.deletionTimestamp).map((it) => it.metadata.name);
}

/** A load is written to the pod after the reply, and only a pod that shows it is adopted. */
function recorded(kube, namespace, name) {
  const annotations = async () =>
    (await kube.get(kinds.Pod, { namespace, name })).metadata.annotations;
  return expect.poll(annotations, patiently).toHaveProperty([ownNaming("").keys.address]);
}
