import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { IMAGE, TYPES, named, podspec, startWorld } from "./world.js";

const EXECUTION = "spec.InvokeStrategy.ExecutionStrategy";

describe("a spec that cannot work", () => {
  it.each([
    ["container", `${EXECUTION}.MaxScale`, { scales: { MinScale: 3, MaxScale: 2 } }],
    ["container", `${EXECUTION}.MinScale`, { scales: { MinScale: -1 } }],
    ["container", "spec.podspec", { podspec: undefined }],
    ["container", "spec.podspec.containers[0].ports", { podspec: podspec({ ports: [] }) }],
    ["container", "spec.podspec.hostNetwork", { podspec: { ...podspec(), hostNetwork: true } }],
    ["newdeploy", "spec.secrets[0].namespace", { secrets: [{ namespace: "other", name: "s" }] }],
    ["newdeploy", "spec.environment.name", { environment: {} }],
    ["newdeploy", "spec.resources.limits.cpu", { resources: { limits: { cpu: "lots" } } }],
    [
      "newdeploy",
      'metadata.annotations["fnexec/scaling"]',
      { metadata: { annotations: { "fnexec/scaling": "yes" } } },
    ],
  ])(
    "is refused in the error and the status, and others carry on: %s %s",
    async (type, field, spec) => {
      const world = await startWorld();
      await world.deploy(type, spec);
      await world.deploy(type, { name: "other" });
      expect(world.condition()).toMatchObject({
        status: "False",
        message: expect.stringContaining(field),
      });
      await expect(world.acquire()).rejects.toMatchObject({ code: "invalid_spec", field });
      expect(world.objects()).toEqual([]);
      expect(await world.call("other")).toContain("other");
    },
  );

  it("in the Environment leaves running pods serving, and clears when it is mended", async () => {
    const world = await startWorld();
    await world.deploy("newdeploy");
    await world.acquire();
    const edit = (hostPID) =>
      world.patch(kinds.Environment, "node", { spec: { runtime: { podspec: { hostPID } } } });
    await edit(true);
    expect(world.condition().message).toContain("spec.runtime.podspec.hostPID");
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
    await edit(false);
    await world.clock.advance(1000);
    expect(world.condition().status).toBe("True");
  });
});

it("serves a name of 253 characters with dots and a leading digit", async () => {
  const world = await startWorld();
  const name = `1.${"a.".repeat(125)}b`;
  await world.deploy("newdeploy", { name });
  expect(world.cluster.pods.behind(await world.call(name))).toHaveLength(1);
});

it("lets our labels win over the user's, and keeps the user's out of selectors", async () => {
  const world = await startWorld();
  const labels = { team: "a", "fnexec/function-uid": "mine" };
  const { metadata } = await world.deploy("container", { metadata: { labels } });
  expect(world.deployment().spec.template.metadata.labels).toMatchObject({
    team: "a",
    "fnexec/function-uid": metadata.uid,
  });
  expect(world.deployment().spec.selector.matchLabels).not.toHaveProperty("team");
  expect(world.service().spec.selector).not.toHaveProperty("team");
});

describe.each(TYPES)("a %s function that cannot start", (type) => {
  it.each([
    [/ErrImagePull|ImagePullBackOff/, "pod_failed", (cluster) => cluster.pods.failImage(IMAGE)],
    [/CrashLoopBackOff/, "pod_failed", (cluster) => cluster.pods.crashLoop(IMAGE)],
    [/exceeded quota/, "cluster_refused", (cluster) => cluster.setPodQuota(0)],
  ])("fails promptly with %s, and keeps its workload", async (reason, code, sabotage) => {
    const world = await startWorld({}, { pods: { readyMs: 100 } });
    sabotage(world.cluster);
    await world.deploy(type);
    const startedAt = world.clock.now();
    const message = expect.stringMatching(reason);
    await expect(world.acquire()).rejects.toMatchObject({ code, message });
    expect(world.clock.now() - startedAt).toBeLessThan(15_000);
    await world.clock.advance(60_000);
    expect(world.condition()).toMatchObject({ status: "False", message });
    expect([world.objects().length, world.replicas()]).toEqual([3, 0]);
  });

  it("names a missing Secret before it costs a pod, and starts once there is one", async () => {
    const world = await startWorld();
    await world.deploy(type, { secrets: [named("late")] });
    await expect(world.acquire()).rejects.toMatchObject({ code: "missing_dependency" });
    expect(world.objects()).toEqual([]);
    await world.kube.create(kinds.Secret, { metadata: named("late") });
    await world.clock.advance(30_000);
    expect(await world.call()).toContain("hello");
  });
});

describe("a slow or failing pod", () => {
  it("gets the whole deadline, which then says what it was waiting for", async () => {
    const world = await startWorld({}, { pods: { readyMs: 500_000 } });
    await world.deploy("container");
    const startedAt = world.clock.now();
    await expect(world.acquire()).rejects.toMatchObject({
      code: "timeout",
      message: expect.stringContaining("running, but not ready"),
    });
    expect(world.clock.now() - startedAt).toBeGreaterThanOrEqual(120_000);
  });

  it("of a rollout is reported while the old pod serves on", async () => {
    const world = await startWorld();
    world.cluster.pods.failImage("typo");
    await world.deploy("container", { scales: { MinScale: 1 } });
    await world.call();
    await world.edit({ podspec: podspec({ image: "typo" }) });
    await world.clock.advance(5000);
    expect(world.condition()).toMatchObject({
      status: "False",
      message: expect.stringMatching(/ImagePull/),
    });
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
  });

  it("of the version before does not fail the wake of the mended one", async () => {
    const world = await startWorld();
    world.cluster.pods.failImage("typo");
    await world.deploy("container", { podspec: podspec({ image: "typo" }) });
    await expect(world.acquire()).rejects.toMatchObject({ code: "pod_failed" });
    await world.edit({ podspec: podspec() });
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
    await world.clock.advance(1000);
    expect(world.condition().status).toBe("True");
  });
});

describe("a creation that the API refuses for good", () => {
  it.each(["Deployment", "HorizontalPodAutoscaler"])(
    "of the %s takes back what the attempt made",
    async (kind) => {
      const world = await startWorld();
      const lift = world.api.inject({ verb: "create", kind, fail: "invalid" });
      const writes = await world.writesDuring(() => world.deploy("container"));
      expect(writes.filter((it) => it === "create Service")).toHaveLength(1);
      expect(world.objects()).toEqual([]);
      await expect(world.acquire()).rejects.toMatchObject({ code: "cluster_refused" });
      lift();
      await world.clock.advance(60_000);
      expect(world.objects()).toHaveLength(3);
    },
  );

  it("deletes nothing of a live workload, which can still be woken", async () => {
    const world = await startWorld();
    await world.deploy("container");
    world.api.inject({ verb: "create", kind: "HorizontalPodAutoscaler", fail: "invalid" });
    await world.delete(kinds.HorizontalPodAutoscaler, world.hpa().metadata.name);
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
  });
});

describe("a newdeploy function's Package", () => {
  it.each([
    ["is not built", (world) => world.setBuildStatus("pending")],
    ["does not exist", (world) => world.delete(kinds.Package, "code")],
  ])("that %s is refused before it costs a pod", async (reason, spoil) => {
    const world = await startWorld();
    await spoil(world);
    await world.deploy("newdeploy");
    await expect(world.acquire()).rejects.toMatchObject({
      code: "missing_dependency",
      message: expect.stringContaining(reason),
    });
    expect(world.replicas()).toBe(0);
  });

  it("is served once it is built, and costs a wake no read", async () => {
    const world = await startWorld();
    await world.setBuildStatus("running");
    await world.deploy("newdeploy");
    await expect(world.acquire()).rejects.toMatchObject({ code: "missing_dependency" });
    await world.setBuildStatus("succeeded");
    await world.clock.advance(2000);
    expect(await world.callsDuring(() => world.call())).not.toContain("get Package");
    expect(world.readyPods()).toHaveLength(1);
  });
});

it("renews the Ready condition after an edit only once a script's next edit is past", async () => {
  const world = await startWorld();
  await world.deploy("newdeploy", { scales: { MinScale: 1 } });
  await world.clock.advance(20_000);
  await world.edit({ package: { packageref: { resourceversion: "2" } } });
  await world.clock.advance(9900);
  expect(world.condition()).toMatchObject({ status: "True", observedGeneration: 1 });
  await world.clock.advance(10_000);
  expect(world.condition()).toMatchObject({ status: "True", observedGeneration: 2 });
});
