import { createHash } from "node:crypto";
import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { startFissionWorld, VERSION } from "./fission-world.ts";

/** `hello-v1` has generation 1. `hello-v2` and the live function have generation 2. */
async function withTwoVersions() {
  const world = await startFissionWorld();
  for (const generation of [1, 2]) {
    await world.putHello(generation);
    await world.publish(`hello-v${generation}`);
  }
  world.catalog.putAlias({ function: "hello", name: "prod", version: "hello-v1" });
  world.callAll = async () => ({
    "hello-v1": [await world.call("hello:hello-v1")],
    "hello-v2": [await world.call("hello:hello-v2")],
    live: [await world.call("hello")],
  });
  return world;
}

/** Collects whatever a Service selects at any moment from now on. */
function watchPublished(world) {
  const seen = [];
  world.store.onWrite(() => seen.push(world.published()));
  return seen;
}

describe("a version under Fission's naming", () => {
  it("has Fission's labels on its pod, and a Service with Fission's name and selector", async () => {
    const world = await withTwoVersions();
    const pod = await world.podFor("hello:hello-v1");
    const selector = {
      functionUid: world.uid,
      "fission.io/function-generation": "1",
      "fission.io/served": "true",
      [VERSION]: "hello-v1",
    };
    const hash = createHash("sha256").update(world.uid).digest("hex").slice(0, 8);
    const owner = { functionName: "hello", functionNamespace: "default", functionUid: world.uid };
    expect(pod.metadata.labels).toMatchObject({ ...owner, ...selector, managed: "false" });
    expect(world.services()).toMatchObject([
      {
        metadata: {
          name: `fn-hello-${hash}-v1`,
          labels: { ...owner, [VERSION]: "hello-v1", "fission.io/managed-by": "fission" },
        },
        spec: { clusterIP: "None" },
      },
    ]);
    expect(world.services()[0].spec.selector).toEqual(selector);
  });

  it("is never selected by the live Service, even while that cannot be written", async () => {
    const world = await startFissionWorld();
    await world.putHello(1);
    const live = await world.call();
    expect(Object.keys(world.services()[0].spec.selector)).not.toContain("fnexec/live");
    const seen = watchPublished(world);
    const mend = world.api.inject({ verb: "update", kind: "Service", fail: "server_error" });
    await world.publish("hello-v1");
    const version = await world.call("hello:hello-v1");
    await world.clock.advance(2000);
    mend();
    await world.clock.advance(60_000);
    expect(world.published()).toEqual({ live: [live], "hello-v1": [version] });
    expect(new Set(seen.map((it) => it.live.join()))).toEqual(new Set([live]));
  });

  it("keeps its pod and its Service through an edit of the function", async () => {
    const world = await withTwoVersions();
    const pods = await world.callAll();
    await world.putHello(3);
    expect(world.published()).toEqual({ ...pods, live: [] });
  });

  it.each(["while an executor runs", "while none does"])(
    "loses its Service and its pod when it is deleted %s",
    async (when) => {
      const world = await withTwoVersions();
      const { "hello-v2": gone, ...others } = await world.callAll();
      const seen = watchPublished(world);
      if (when === "while none does") await world.stop();
      world.catalog.deleteVersion({ function: "hello", name: "hello-v2" });
      if (when === "while none does") await world.startAgain();
      await world.clock.advance(70_000);
      expect([world.published(), world.isAlive(gone[0])]).toEqual([others, false]);
      expect(seen.filter(({ live }) => live.includes(gone[0]))).toEqual([]);
    },
  );

  it("does not serve from the pod of an earlier version that had its name", async () => {
    const world = await withTwoVersions();
    const earlier = await world.call("hello:hello-v2");
    await world.stop();
    world.catalog.deleteVersion({ function: "hello", name: "hello-v2" });
    await world.putHello(3);
    await world.publish("hello-v2");
    await world.startAgain();
    const pod = await world.call("hello:hello-v2");
    expect([pod === earlier, world.published()]).toEqual([false, { "hello-v2": [pod] }]);
  });

  it("goes with its function", async () => {
    const world = await withTwoVersions();
    await world.callAll();
    world.catalog.deleteFunction("hello");
    await world.clock.advance(70_000);
    expect([world.services(), world.claimed()]).toEqual([[], []]);
  });
});

describe("a take-over from Fission with versions serving", () => {
  it("keeps every pod and Service, one pod unready, and never unpublishes a pod", async () => {
    const world = await withTwoVersions();
    const pods = await world.callAll();
    await world.leaveAsFissionWould();
    const uids = () => world.services().map(({ metadata }) => metadata.uid);
    const services = uids();
    expect(world.published().live).toHaveLength(2);
    const unready = world.pod(pods["hello-v1"][0]).metadata;
    world.cluster.pods.setReady(unready, false);
    const seen = watchPublished(world);
    await world.startAgain();
    world.cluster.pods.setReady(unready, true);
    await world.clock.advance(130_000);

    expect([await world.callAll(), world.published(), uids()]).toEqual([pods, pods, services]);
    expect([world.loads.length, world.messages()]).toEqual([3, []]);
    for (const [name, [pod]] of Object.entries(pods)) {
      expect(seen.filter((published) => !published[name].includes(pod))).toEqual([]);
    }
  });

  it("gives an older generation's pod without a version label to that generation's version", async () => {
    const world = await withTwoVersions();
    const pod = await world.call("hello:hello-v1");
    await world.leaveAsFissionWould();
    await world.relabel(pod, { [VERSION]: null });
    await world.startAgain();
    expect(world.published()).toEqual({ "hello-v1": [pod] });
    world.crash();
    await world.startAgain();
    expect([await world.call("hello:prod"), world.loads.length]).toEqual([pod, 1]);
  });

  it.each([
    ["no version has its generation", { "fission.io/function-generation": "0" }],
    ["it names no generation", { "fission.io/function-generation": null }],
  ])("drains a pod without a version label if %s", async (_, labels) => {
    const world = await withTwoVersions();
    const pod = await world.call("hello:hello-v1");
    await world.leaveAsFissionWould();
    await world.relabel(pod, { [VERSION]: null, ...labels });
    await world.startAgain();
    await world.clock.advance(70_000);
    expect(world.isAlive(pod)).toBe(false);
  });

  it("leaves on each pod all that Fission's executor needs to adopt it again", async () => {
    const world = await withTwoVersions();
    const pods = await world.callAll();
    await world.stop();
    for (const [name, [pod]] of Object.entries(pods)) {
      const { labels, annotations } = world.pod(pod).metadata;
      expect(labels[VERSION] ?? "live").toBe(name);
      expect(labels).toMatchObject({
        executorType: "poolmgr",
        functionName: "hello",
        functionNamespace: "default",
        functionUid: world.uid,
        environmentName: "node",
        environmentNamespace: "default",
        "fission.io/function-generation": name === "hello-v1" ? "1" : "2",
      });
      expect(annotations.svcHost).toBe(`${world.pod(pod).status.podIP}:8888`);
      expect(annotations).toHaveProperty("functionResourceVersion");
    }
  });
});

describe("a pod that Fission loaded", () => {
  const HASH = "fission.io/env-runtime-hash";

  it.each([
    ["stays if its runtime hash is its pool's", "new", true],
    ["stays if it has no runtime hash", null, true],
    ["is replaced if its runtime hash is not its pool's", "old", false],
  ])("%s", async (_, hash, stays) => {
    const world = await startFissionWorld();
    await world.putHello(1);
    const pod = await world.call();
    await world.leaveAsFissionWould();
    await world.relabel(pod, { [HASH]: hash });
    const template = { metadata: { labels: { [HASH]: "new" } } };
    await world.patch(kinds.Deployment, world.pools()[0].metadata.name, { spec: { template } });
    await world.clock.advance(5000);
    await world.startAgain();
    await world.clock.advance(70_000);
    expect(world.isAlive(pod)).toBe(stays);
  });

  it("stays if it came from this executor's template and has a Secret, after going back and forth", async () => {
    const world = await startFissionWorld();
    const secret = { metadata: { namespace: "default", name: "login" }, data: { a: "MQ==" } };
    await world.kube.create(kinds.Secret, secret);
    await world.putHello(1, { secrets: [{ name: "login" }] });
    const pod = await world.call();
    await world.stop();
    await world.patch(kinds.Pod, pod, { metadata: { annotations: { "fnexec/config": null } } });
    await world.startAgain();
    expect(await world.call()).toBe(pod);
    await world.patch(kinds.Secret, "login", { data: { a: "Mg==" } });
    expect(await world.call()).not.toBe(pod);
  });
});

it.each([
  ["spec.state", { state: {} }],
  ["spec.secrets[0].mountPath", { secrets: [{ name: "login", mountPath: "db" }] }],
  ["spec.configmaps[0].mountPath", { configmaps: [{ name: "login", mountPath: "db" }] }],
])("an infinite Environment refuses %s by name", async (field, spec) => {
  const environment = { allowedFunctionsPerContainer: "infinite" };
  const world = await startFissionWorld({ environment });
  for (const kind of [kinds.Secret, kinds.ConfigMap]) {
    await world.kube.create(kind, { metadata: { namespace: "default", name: "login" } });
  }
  await world.putHello(1, spec);
  await expect(world.acquire()).rejects.toMatchObject({ code: "invalid_spec", field });
  expect(world.loads).toEqual([]);
});
