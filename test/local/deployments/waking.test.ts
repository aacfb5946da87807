import { container } from "@fnexec/container";
import { kinds } from "@fnexec/core";
import { newdeploy } from "@fnexec/newdeploy";
import { describe, expect, it } from "vitest";
import { TYPES, startWorld } from "./world.js";

describe.each(TYPES)("a %s function", (type) => {
  it("gets a Service, then a Deployment at zero, then an HPA with a minimum of 1", async () => {
    const world = await startWorld({
      types: [newdeploy({ createFetcherAccount: false }), container()],
    });
    const writes = await world.writesDuring(() => world.deploy(type));
    expect(writes.filter((it) => it.startsWith("create"))).toEqual([
      "create Service",
      "create Deployment",
      "create HorizontalPodAutoscaler",
    ]);
    expect(world.replicas()).toBe(0);
    const { name } = world.deployment().spec.template.spec.containers[0];
    expect(world.hpa().spec).toMatchObject({
      minReplicas: 1,
      maxReplicas: 5,
      metrics: [{ containerResource: { name: "cpu", container: name } }],
    });
  });

  it("wakes for 300 callers with one call to the API, and answers when the pod is ready", async () => {
    const world = await startWorld();
    await world.deploy(type);
    const startedAt = world.clock.now();
    let leases;
    const calls = await world.callsDuring(async () => {
      const callers = Array.from({ length: 300 }, () => world.executor.acquire("hello"));
      leases = await world.clock.runUntil(Promise.all(callers));
    });
    expect(calls).toEqual(["update Deployment"]);
    expect(world.clock.now() - startedAt).toBe(1000);
    expect(world.cluster.pods.behind(leases[299].address)).toHaveLength(1);
  });

  it("stays up until its idle timeout after the release of a long request", async () => {
    const world = await startWorld();
    await world.deploy(type);
    const lease = await world.acquire();
    await world.clock.advance(20_000);
    lease.release();
    await world.clock.advance(9999);
    expect(world.replicas()).toBe(1);
    await world.clock.advance(1000);
    expect(world.replicas()).toBe(0);
    expect(await world.callsDuring(() => world.clock.advance(3_600_000))).toEqual([]);
  });
});

describe("waking and reaping", () => {
  it("does not wait for the Deployment's status", async () => {
    const world = await startWorld();
    await world.deploy("container");
    world.lagWatches(5000, "Deployment");
    const startedAt = world.clock.now();
    await world.call();
    expect(world.clock.now() - startedAt).toBe(1000);
  });

  it("keeps the same pod under one tap a second", async () => {
    const world = await startWorld();
    await world.deploy("container");
    const { address } = await world.clock.runUntil(world.executor.addresses.checkOut("hello"));
    const pods = world.podUids();
    for (let second = 0; second < 100; second++) {
      world.executor.addresses.tap(address);
      await world.clock.advance(1000);
    }
    expect(world.podUids()).toEqual(pods);
  });

  it.each([10, 0])(
    "leaves up a wake that takes longer than an idle timeout of %i s",
    async (idletimeout) => {
      const world = await startWorld({}, { pods: { startMs: 30_000 } });
      await world.deploy("container", { idletimeout });
      expect(await world.writesDuring(() => world.acquire())).toEqual(["update Deployment"]);
      expect(world.readyPods()).toHaveLength(1);
    },
  );

  it("reaps a function whose only caller left during the wake", async () => {
    const world = await startWorld();
    await world.deploy("container");
    const caller = new AbortController();
    const left = world.executor.acquire("hello", { signal: caller.signal }).catch(() => "left");
    await world.clock.advance(500);
    caller.abort();
    expect(await left).toBe("left");
    await world.clock.advance(12_000);
    expect(world.replicas()).toBe(0);
  });

  it("leaves a count that the HPA chose alone, until the function is idle", async () => {
    const world = await startWorld();
    await world.deploy("container", { scales: { MinScale: 1 } });
    const lease = await world.acquire();
    await world.scale(4);
    await world.clock.advance(60_000);
    expect(world.replicas()).toBe(4);
    lease.release();
    await world.clock.advance(11_000);
    expect(world.replicas()).toBe(1);
    expect(await world.callsDuring(() => world.call())).toEqual([]);
  });

  it("does not lower a count that a lagging cache has yet to show", async () => {
    const world = await startWorld();
    await world.deploy("container");
    world.lagWatches(2000);
    await world.scale(3);
    await world.acquire();
    expect(world.replicas()).toBe(3);
  });

  it("does not hand out what it has just scaled to zero, though the cache lags", async () => {
    const world = await startWorld();
    await world.deploy("container");
    await world.call();
    world.lagWatches(5000);
    await world.clock.advance(10_500);
    expect(world.replicas()).toBe(0);
    await world.acquire();
    expect(world.readyPods()).toHaveLength(1);
  });

  it("serves from a pod that outlived a scale-down which was undone at once", async () => {
    const world = await startWorld();
    await world.deploy("container");
    await world.call();
    const pods = world.podUids();
    let waking;
    const patch = world.kube.patch.bind(world.kube);
    // The controller sees neither write before the second has landed: to it, nothing has changed.
    world.kube.patch = async (kind, name, body, options) => {
      if (body.spec?.replicas !== 0) return patch(kind, name, body, options);
      waking = world.executor.acquire("hello");
      const stored = await patch(kind, name, {
        spec: { minReadySeconds: 0, progressDeadlineSeconds: 601 },
      });
      return { ...stored, spec: { ...stored.spec, replicas: 0 } };
    };
    await world.clock.advance(10_500);
    await world.clock.runUntil(waking, 1000);
    expect(world.podUids()).toEqual(pods);
  });

  it.each([{ fail: "conflict" }, { fail: "timeout" }, { loseReply: true }])(
    "retries a wake after %o, and deletes nothing",
    async (fault) => {
      const world = await startWorld();
      await world.deploy("container");
      world.api.inject({ verb: "update", kind: "Deployment", times: 1, ...fault });
      const writes = await world.writesDuring(() => world.acquire());
      expect(new Set(writes)).toEqual(new Set(["update Deployment"]));
      expect(world.readyPods()).toHaveLength(1);
    },
  );

  it("serves a function that the API server's absence kept from being scaled down", async () => {
    const world = await startWorld();
    await world.deploy("container");
    const address = await world.call();
    world.api.outage();
    await world.clock.advance(30_000);
    expect(await world.call()).toBe(address);
  });

  it("backs off from a scale-down that is refused, even with an idle timeout of 0", async () => {
    const world = await startWorld();
    await world.deploy("container", { idletimeout: 0 });
    const lease = await world.acquire();
    const lift = world.api.inject({ verb: "patch", kind: "Deployment", fail: "server_error" });
    lease.release();
    expect((await world.writesDuring(() => world.clock.advance(10_000))).length).toBeLessThan(20);
    lift();
    await world.clock.advance(30_000);
    expect(world.replicas()).toBe(0);
  });

  it("serves and reaps a function that its catalog's cache has yet to show", async () => {
    const world = await startWorld();
    world.lagWatches(60_000, "Function");
    world.api.inject({ verb: "get", kind: "Function", delayMs: 10 });
    await world.deploy("container");
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
    const calls = await world.callsDuring(() => world.clock.advance(11_000));
    expect(world.replicas()).toBe(0);
    expect(calls.filter((it) => it === "get Function").length).toBeLessThan(10);
  });

  it("creates nothing twice while its watches lag", async () => {
    const world = await startWorld();
    for (const kind of ["Service", "Deployment", "HorizontalPodAutoscaler"]) {
      world.lagWatches(2000, kind);
    }
    const writes = await world.writesDuring(async () => {
      await world.deploy("container");
      await world.acquire();
      await world.clock.advance(30_000);
    });
    expect(writes.filter((it) => it.startsWith("create"))).toHaveLength(3);
  });

  it("leaves nothing behind when the function is deleted while its creation is paused", async () => {
    const world = await startWorld({ ownerReferences: false });
    world.api.inject({ verb: "create", kind: "Deployment", replyDelayMs: 3000 });
    world.lagWatches(60_000, "Deployment");
    await world.deploy("container");
    const waking = world.executor.acquire("hello").catch((error) => error.code);
    await world.clock.advance(1000);
    await world.delete(kinds.Function, "hello");
    await world.clock.advance(5000);
    expect([await waking, world.objects()]).toEqual(["unknown_function", []]);
  });

  it("replaces a pod whose runtime has restarted and is Ready but empty", async () => {
    const world = await startWorld();
    await world.deploy("newdeploy", { scales: { MinScale: 1 } });
    await world.call();
    const [pod] = world.readyPods();
    world.cluster.pods.restartContainer(pod.metadata);
    await world.clock.advance();
    await world.acquire();
    expect(world.podUids()).toHaveLength(1);
    expect(world.podUids()).not.toContain(pod.metadata.uid);
  });

  it("leaves no timer behind when it stops", async () => {
    const world = await startWorld({ strategy: { scaling: {} } });
    await world.deploy("container", { scales: { MinScale: 1 } });
    world.lagWatches(2000);
    await world.deploy("newdeploy", { name: "other" });
    await world.clock.advance(2500);
    await world.stop();
    await world.cluster.stop();
    expect(world.clock.pendingTimers).toBe(0);
  });
});
