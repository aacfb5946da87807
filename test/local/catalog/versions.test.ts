import { fissionNaming, kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { createCatalogWorld, deployed, named, POOLED } from "./world.ts";

const VERSION = fissionNaming.versionLabel;
const isOfVersions = ({ kind }) => kind === "FunctionVersion" || kind === "FunctionAlias";
const UNAVAILABLE = [
  ["missing", { when: isOfVersions, fail: "not_found" }],
  ["forbidden", { when: isOfVersions, fail: "forbidden" }],
];

/** `hello` at generation 2, with a version of each generation. */
async function twoVersions(options = {}, spec = POOLED) {
  const world = await createCatalogWorld();
  const fn = await world.createFunction(spec);
  await world.publish("hello-v1");
  await world.edit({ package: { functionName: "second" } });
  await world.publish("hello-v2");
  const cures = await world.boot({ replaceFission: true, ...options });
  const { uid } = fn.metadata;
  const fromRouter = (version, generation) => ({ ...named(`hello:${version}`), uid, generation });
  return Object.assign(world, { uid, cures, fromRouter });
}

describe("a FunctionVersion", () => {
  it.each([true, false])("runs its own generation (replaceFission: %s)", async (replaceFission) => {
    const world = await twoVersions({ replaceFission });
    expect(await world.generationOf(world.fromRouter("hello-v1", 1))).toBe(1);
    expect(await world.generationOf("hello")).toBe(2);
    expect(await world.call("hello:hello-v2")).not.toBe(await world.call("hello"));
    expect(world.warnings).toEqual([]);
  });

  it("gives its pod the labels that Fission's tools select by", async () => {
    const world = await twoVersions();
    expect(world.pod(await world.call("hello:hello-v1")).metadata.labels).toMatchObject({
      functionName: "hello",
      functionUid: world.uid,
      "fission.io/function-generation": "1",
      [VERSION]: "hello-v1",
    });
  });

  it("is read live while the cache lacks it, and so is an alias", async () => {
    const world = await twoVersions();
    world.lagWatches(1000, "FunctionVersion");
    world.lagWatches(1000, "FunctionAlias");
    await world.publish("hello-v3", { functionGeneration: 1 });
    expect(await world.generationOf(world.fromRouter("hello-v3", 1))).toBe(1);
    await world.alias("prod", { version: "hello-v1" });
    expect(await world.generationOf("hello:prod")).toBe(1);
  });

  it("is refused if it is missing, or not the one that the caller means", async () => {
    const world = await twoVersions();
    await world.alias("prod", { version: "hello-v1" });
    await world.publish("stale-v1", { functionUID: "an-earlier-hello" });
    await world.publish("other-v1", { functionName: "other" });
    for (const id of [
      world.fromRouter("hello-v9", 1),
      world.fromRouter("hello-v1", 2),
      world.fromRouter("hello-v2", 1),
      world.fromRouter("prod", 1),
      { ...world.fromRouter("hello-v1", 1), uid: "another" },
      "hello:stale-v1",
      "hello:other-v1",
      "hello:Not_A_Name",
    ]) {
      await expect(world.acquire(id)).rejects.toMatchObject({ code: "unknown_function" });
    }
    await expect(world.acquire(world.fromRouter("hello-v1", 2))).rejects.toThrow(
      "generation 1, not 2",
    );
    expect(world.loads).toEqual([]);
  });

  it("loses its objects when it is deleted, and the function keeps its own", async () => {
    const world = await twoVersions({}, deployed());
    await world.call("hello");
    const live = world.workloadsIn();
    await world.call("hello:hello-v1");
    expect(world.workloadsIn().length).toBeGreaterThan(live.length);
    await world.delete(kinds.FunctionVersion, "hello-v1");
    await world.clock.advance(120_000);
    expect(world.workloadsIn()).toEqual(live);
  });

  it("that was deleted while no executor ran has its pod swept", async () => {
    const world = await twoVersions();
    const [, kept] = [await world.call("hello:hello-v1"), await world.call("hello:hello-v2")];
    await world.clock.advance(5000);
    world.crash();
    await world.delete(kinds.FunctionVersion, "hello-v1");
    await world.boot({ replaceFission: true });
    await world.clock.advance(200_000);
    expect(world.claimedNames()).toEqual([kept]);
  });

  it("is served at once in a namespace that is added later", async () => {
    const world = await twoVersions({ namespaces: [] });
    await world.clock.runUntil(world.executor.addNamespace("default"));
    expect(await world.callsDuring(() => world.call("hello:hello-v1"), isOfVersions)).toEqual([]);
  });

  it.each([
    [1, 2],
    [2, 1],
  ])("of generation %i gives way to a namesake of generation %i", async (before, after) => {
    const world = await twoVersions();
    const name = `hello-v${before}`;
    await world.call(`hello:${name}`);
    world.lagWatches(5000, "FunctionVersion");
    await world.delete(kinds.FunctionVersion, name);
    await world.publish(name, { functionGeneration: after });
    expect(await world.generationOf(world.fromRouter(name, after))).toBe(after);
    await world.clock.advance(20_000);
    expect(await world.generationOf(`hello:${name}`)).toBe(after);
  });
});

describe("a FunctionAlias", () => {
  it("follows its spec, or else what Fission has resolved", async () => {
    const world = await twoVersions();
    await world.alias("prod", { packageDigest: "sha256:1" });
    await expect(world.acquire("hello:prod")).rejects.toMatchObject({ code: "unknown_function" });
    const status = { resolvedVersion: "hello-v1" };
    await world.kube.patch(
      kinds.FunctionAlias,
      named("prod"),
      { status },
      { subresource: "status" },
    );
    await world.clock.advance();
    expect(await world.generationOf("hello:prod")).toBe(1);
    await world.patch(kinds.FunctionAlias, "prod", { spec: { version: "hello-v2" } });
    expect(await world.generationOf("hello:prod")).toBe(2);
    await world.patch(kinds.FunctionAlias, "prod", {
      spec: { secondaryVersion: "hello-v1", weight: 0 },
    });
    expect(await world.generationOf("hello:prod")).toBe(1);
  });

  it("keeps the last pod of each version that it names, until it is deleted", async () => {
    const world = await twoVersions({}, { ...POOLED, idletimeout: 10 });
    await world.alias("prod", { version: "hello-v2" });
    const status = { resolvedVersion: "hello-v1" };
    await world.kube.patch(
      kinds.FunctionAlias,
      named("prod"),
      { status },
      { subresource: "status" },
    );
    const pods = [await world.call("hello:hello-v1"), await world.call("hello:hello-v2")];
    await world.clock.advance(120_000);
    expect(new Set(world.claimedNames())).toEqual(new Set(pods));
    await world.delete(kinds.FunctionAlias, "prod");
    await world.clock.advance(120_000);
    expect(world.claimed()).toEqual([]);
  });

  it("warms nothing: provisioned concurrency is the live function's alone", async () => {
    const world = await twoVersions({}, { ...POOLED, provisionedConcurrency: { target: 1 } });
    await world.alias("prod", { version: "hello-v1" });
    await world.clock.advance(30_000);
    expect(world.claimed().map(({ metadata }) => metadata.labels[VERSION])).toEqual([undefined]);
  });
});

describe.each(UNAVAILABLE)("where the two kinds are %s", (_, fault) => {
  it("the executor starts at once, says nothing and does not poll", async () => {
    const world = await twoVersions({ faults: [fault] });
    expect(world.startMs).toBe(0);
    expect(await world.generationOf("hello")).toBe(2);
    expect(await world.callsDuring(() => world.clock.advance(300_000), isOfVersions)).toEqual([]);
    expect(world.warnings).toEqual([]);
  });

  it("a version is refused, and is served once they arrive", async () => {
    const world = await twoVersions({ faults: [fault] });
    await world.alias("prod", { version: "hello-v1" });
    const code = fault.fail === "forbidden" ? "permission_denied" : "unknown_function";
    await expect(world.acquire("hello:hello-v1")).rejects.toMatchObject({ code });
    world.cures[0]();
    expect(await world.generationOf("hello:prod")).toBe(1);
    await world.patch(kinds.FunctionAlias, "prod", { spec: { version: "hello-v2" } });
    expect(await world.generationOf("hello:prod")).toBe(2);
  });
});

describe.each([
  ["pod", POOLED],
  ["Deployment", deployed("app:1", 1)],
])("a restart keeps a version's %s", (_, spec) => {
  it.each([
    ["present", []],
    ["slow", [{ when: isOfVersions, delayMs: 10_000 }]],
    ["forbidden", [{ when: isOfVersions, fail: "forbidden" }]],
    ["failing", [{ when: isOfVersions, fail: "server_error" }]],
    ["readable, but aliases are not", [{ kind: "FunctionAlias", fail: "forbidden" }]],
  ])("while versions are %s", async (_, faults) => {
    const world = await twoVersions({}, { ...spec, idletimeout: 10 });
    await world.alias("prod", { version: "hello-v1" });
    const pod = await world.call("hello:prod");
    await world.clock.advance(5000);
    const before = world.workloadsIn();
    world.crash();

    const cures = await world.boot({ replaceFission: true, faults });
    expect(world.startMs).toBeLessThanOrEqual(2000);
    await world.clock.advance(200_000);
    expect(world.workloadsIn()).toEqual(before);
    for (const cure of cures) cure();
    expect(await world.call(world.fromRouter("hello-v1", 1))).toBe(pod);
    expect(world.workloadsIn()).toEqual(before);
  });
});

it("takes Fission's Deployment of a version, which has no generation, for that version's", async () => {
  const world = await createCatalogWorld();
  const { uid } = (await world.createFunction(deployed("app:1", 1))).metadata;
  await world.publish("hello-v1");
  await world.alias("prod", { version: "hello-v1" });
  await world.edit({ podspec: deployed("app:2").podspec });
  const labels = {
    executorType: "container",
    functionName: "hello",
    functionNamespace: "default",
    functionUid: uid,
    [VERSION]: "hello-v1",
  };
  const name = `container-hello-default-${uid.slice(-17)}-v1`;
  const metadata = { ...named(name), labels, annotations: { executorInstanceId: "fission" } };
  const template = { metadata: { labels }, spec: deployed("app:1").podspec };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  await world.kube.create(kinds.Deployment, { metadata, spec });
  const ports = [{ port: 80, targetPort: 8888 }];
  await world.kube.create(kinds.Service, { metadata, spec: { selector: labels, ports } });
  await world.clock.advance(2000);
  const [pod] = world.claimedNames();

  await world.boot({ replaceFission: true });
  await world.clock.advance(200_000);
  expect(await world.call("hello:hello-v1")).toBe(pod);
  const { address } = await world.acquire("hello");
  expect(address).not.toContain(name);
  const images = world.claimed().map((it) => it.spec.containers[0].image);
  expect(images.sort()).toEqual(["app:1", "app:2"]);
});
