import { kinds, ownNaming, sleep } from "@fnexec/core";
import { demandSizing } from "@fnexec/poolmgr";
import { describe, expect, it } from "vitest";
import { createWorld, named, startWorld, times } from "./world.ts";

describe("a cold start", () => {
  it("waits for no API call while a pod is reserved", async () => {
    const world = await startWorld();
    world.loadMs = 200;
    world.api.inject({ delayMs: 100 });
    const asked = world.ask();
    await world.clock.advance(200);
    expect(asked.value).toBeDefined();
    expect(world.executor.snapshot().coldStarts).toMatchObject([
      { durationMs: 200, phasesMs: { load: 200 } },
    ]);
  });

  it("starts a pod on demand in a pool of size 0", async () => {
    const world = await startWorld({ environment: { poolsize: 0 } });
    await world.call();
    await world.clock.advance(5000);
    expect(world.createdPods).toHaveLength(1);
  });

  it("brackets the address of an IPv6 pod", async () => {
    const world = await startWorld({ cluster: { pods: { ipv6: true } } });
    expect((await world.acquire()).address).toMatch(/^\[[\da-f:]+\]:8888$/);
  });

  it("with Istio loads the claimed pod alone through its Service, and reuses it", async () => {
    const world = await startWorld({
      strategy: { istio: true },
      environment: { allowAccessToExternalNetwork: true },
    });
    const leases = [await world.acquire(), await world.acquire()];
    for (const { address } of leases) {
      expect(world.cluster.pods.behind(address.replace(":8888", ""))).toHaveLength(1);
    }
    expect(world.loads.map(({ reached }) => reached)).toEqual(world.loads.map(({ pod }) => pod));
    expect(world.claimed()[0].metadata.annotations["sidecar.istio.io/inject"]).toBe("false");
    for (const lease of leases) lease.release();
    await world.call();
    expect(world.loads).toHaveLength(2);
    await world.clock.advance(11_000);
    expect(world.store.list(kinds.Service)).toEqual([]);
  });

  it.each([
    ["single", "running"],
    ["single", "down"],
    ["infinite", "running"],
    ["infinite", "down"],
  ])(
    "replaces a %s pod whose own Service is deleted while the executor is %s",
    async (allowedFunctionsPerContainer, state) => {
      const strategy = { servicePerPod: true };
      const world = await startWorld({ strategy, environment: { allowedFunctionsPerContainer } });
      const pod = await world.call();
      await world.clock.advance(100);
      if (state === "down") await world.stop();
      await world.delete(kinds.Service, world.store.list(kinds.Service)[0].metadata.name);
      if (state === "down") await world.start({ strategy });
      expect(await world.call()).not.toBe(pod);
    },
  );
});

describe("a pod that will not come", () => {
  it.each([
    ["failImage", /ErrImagePull|ImagePullBackOff/],
    ["crashLoop", /CrashLoopBackOff/],
  ])("is reported promptly after %s, and no more are made", async (mishap, reason) => {
    const world = await createWorld();
    world.cluster.pods[mishap]("node-env");
    await world.start();
    await world.deploy();
    const asked = times(30, () => world.ask());
    await world.clock.advance(5000);
    for (const { error } of asked) {
      expect(error).toMatchObject({ code: "pod_failed", message: expect.stringMatching(reason) });
    }
    await world.clock.advance(60_000);
    expect(world.pods()).toHaveLength(3);
  });

  it.each([0, 3])("is reported promptly when a quota refuses a pool of %i", async (poolsize) => {
    const world = await startWorld({ environment: { poolsize }, cluster: { podQuota: 0 } });
    const asked = world.ask();
    await world.clock.advance(2000);
    expect(asked.error).toMatchObject({
      code: "cluster_refused",
      message: expect.stringContaining("exceeded quota"),
    });
  });

  it("fails no caller of a burst for whom other pods are loading, when a quota refuses it", async () => {
    const world = await startWorld({ cluster: { podQuota: 3 } });
    world.loadMs = 1000;
    const pods = await world.clock.runUntil(Promise.all(times(10, () => world.request(100))));
    expect(new Set(pods).size).toBe(3);
  });

  it("fails every caller of a burst promptly when a quota refuses them all", async () => {
    const world = await startWorld({ cluster: { podQuota: 0 } });
    const asked = times(10, () => world.ask());
    await world.clock.advance(2000);
    expect(asked.map(({ error }) => error?.code)).toEqual(times(10, () => "cluster_refused"));
  });

  it("gets the whole deadline while its image is being pulled", async () => {
    const world = await startWorld({ cluster: { pods: { startMs: 500_000 } } });
    const asked = world.ask();
    await world.clock.advance(119_000);
    expect(asked.error).toBeUndefined();
    await world.clock.advance(1100);
    expect(asked.error).toMatchObject({
      code: "timeout",
      phase: "provision",
      message: expect.stringContaining("ContainerCreating"),
    });
  });
});

describe("a pool", () => {
  async function deployMany(world, count) {
    for (const index of times(count, String)) {
      await world.deploy({ name: `fn-${index}`, idletimeout: 600 });
    }
    return times(count, (index) => world.ask(`fn-${index}`));
  }

  it("starts the pods for 100 cold functions at once, and no more than it needs", async () => {
    const world = await startWorld();
    const asked = await deployMany(world, 100);
    await world.clock.advance(1200);
    expect(asked.filter(({ value }) => value)).toHaveLength(100);
    await world.clock.advance(10_000);
    expect([world.createdPods.length, world.unclaimed().length]).toEqual([103, 3]);
  });

  it("starts a burst's pods in waves with maxStartsPerNode, and no more than it needs", async () => {
    const world = await startWorld({ strategy: { maxStartsPerNode: 4 } });
    const asked = await deployMany(world, 12);
    await world.clock.advance(500);
    expect(world.unclaimed()).toHaveLength(4);
    await world.clock.advance(2000);
    expect(asked.filter(({ value }) => value)).toHaveLength(12);
    await world.clock.advance(10_000);
    expect([world.createdPods.length, world.unclaimed().length]).toEqual([15, 3]);
  });

  it("claims no pod until the specializer can load into it", async () => {
    const world = await startWorld();
    let open;
    world.specializer.untilLoadable = () => new Promise((resolve) => (open = resolve));
    const asked = world.ask();
    await world.clock.advance(2000);
    expect([world.claimedNames(), world.loads]).toEqual([[], []]);
    open();
    await world.clock.advance(1000);
    expect(world.claimedNames()).toEqual([asked.value.pod.name]);
  });

  it("leaves a pod that another executor claims while the specializer waits for it", async () => {
    const world = await startWorld();
    const { keys } = ownNaming("another");
    const waitedFor = [];
    world.specializer.untilLoadable = async (pod) => {
      if (waitedFor.push(pod.metadata.name) > 1) return;
      const metadata = {
        labels: { [keys.pooled]: "false" },
        annotations: { [keys.instance]: "another", "fnexec/reserved-by": null },
      };
      await world.kube.patch(kinds.Pod, pod.metadata, { metadata });
      await sleep(world.clock, 100);
    };
    const asked = world.ask();
    await world.clock.advance(2000);
    expect(waitedFor).toEqual([expect.any(String), asked.value.pod.name]);
    expect(world.loads).toHaveLength(1);
  });

  it("keeps to maxExtraPods", async () => {
    const world = await startWorld({ strategy: { maxExtraPods: 5 } });
    const asked = await deployMany(world, 30);
    await world.clock.advance(500);
    expect(world.unclaimed()).toHaveLength(3 + 5);
    await world.clock.advance(5000);
    expect(asked.filter(({ value }) => value)).toHaveLength(30);
  });

  it.each([0, -1, NaN])("refuses demandSizing over a window of %d ms", (windowMs) => {
    expect(() => demandSizing({ windowMs })).toThrow("windowMs");
  });

  it("with demandSizing grows ahead of steady claims, and shrinks by unclaimed pods alone", async () => {
    const world = await startWorld({
      strategy: { sizing: demandSizing({ windowMs: 10_000 }) },
      fn: { idletimeout: 600 },
    });
    const waits = [];
    world.executor.on("waited", ({ waitedMs }) => waits.push(waitedMs));
    for (let claim = 0; claim < 150; claim++) {
      world.ask();
      await world.clock.advance(100);
    }
    expect(Math.max(...waits.slice(0, 20))).toBeGreaterThan(world.loadMs);
    expect(Math.max(...waits.slice(-20))).toBeLessThanOrEqual(world.loadMs + 100);
    await world.clock.advance(30_000);
    expect([world.claimed().length, world.unclaimed().length]).toEqual([150, 3]);
  });

  it("shares its budget fairly, without cutting a request short", async () => {
    const world = await startWorld({ strategy: { maxPodsPerEnvironment: 6 } });
    await world.deploy({ name: "other" });
    const requests = times(100, () => world.request(1000));
    await world.clock.advance(3000);
    expect(world.claimed()).toHaveLength(6);
    requests.push(...times(50, () => world.request(1000, "other")));
    await world.clock.advance(8000);
    expect([world.claimed().length, world.claimed("other").length]).toEqual([3, 3]);
    await world.clock.runUntil(Promise.all(requests));
  });
});

describe("a spec", () => {
  it.each([
    [{ concurrency: -1 }, "invalid_spec", "spec.concurrency"],
    [{ environment: {} }, "invalid_spec", "spec.environment.name"],
    [
      { environment: { name: "node", namespace: "elsewhere" } },
      "invalid_spec",
      "spec.environment.namespace",
    ],
    [{ environment: { name: "privileged" } }, "invalid_spec", "spec.runtime.podspec.hostNetwork"],
    [{ metadata: { annotations: { "fnexec/executor-type": "nope" } } }, "unknown_type", undefined],
  ])(
    "with %j is refused by field, in the error and the status, and others carry on",
    async (spec, code, field) => {
      const world = await startWorld();
      await world.addEnvironment("privileged", {
        runtime: { image: "node-env", podspec: { hostNetwork: true } },
      });
      await world.deploy({ name: "bad", ...spec });
      const error = await world.acquire("bad").catch((reason) => reason);
      expect(error).toMatchObject({ code, field, retryable: false });
      await world.call();
      expect(world.condition("bad")).toMatchObject({ status: "False", message: error.message });
      expect(world.loads).toHaveLength(1);
    },
  );

  it("with a name of 253 characters is served, adopted and cleaned up", async () => {
    const name = `1.${"long.".repeat(50)}x`;
    const world = await startWorld({ fn: { name } });
    const pod = await world.call(name);
    await world.stop();
    await world.start();
    expect(await world.call(name)).toBe(pod);
    await world.delete(kinds.Function, name);
    expect(world.pod(pod)).toBeUndefined();
  });

  it("keeps the conditions that others have set", async () => {
    const world = await startWorld();
    const theirs = { type: "PackageReady", status: "True" };
    world.lagWatches(5000, "Function");
    await world.kube.patch(
      kinds.Function,
      named("hello"),
      { status: { conditions: [theirs] } },
      { subresource: "status" },
    );
    await world.call();
    await world.clock.advance(15_000);
    expect(world.store.get(kinds.Function, named("hello")).status.conditions).toMatchObject([
      theirs,
      { type: "Ready" },
    ]);
  });
});
