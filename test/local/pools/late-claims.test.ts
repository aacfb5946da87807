import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { named, startWorld, times } from "./world.ts";

const GRACE_MS = 30_000;
const environment = { terminationGracePeriod: GRACE_MS / 1000 };
const fn = { idletimeout: 600 };
const podPatches = (world) =>
  world.writes().filter(({ verb, kind }) => verb === "patch" && kind === "Pod");
const loadsInto = (world, pod) => world.loads.filter((load) => load.pod === pod);
const holdClaims = (world) =>
  world.api.inject({ verb: "patch", kind: "Pod", fail: "server_error" });

describe("a reserved pod", () => {
  it("answers before it is claimed, and is replaced only after its load", async () => {
    const world = await startWorld({ fn });
    const before = podPatches(world).length;
    world.api.inject({ delayMs: 500 });
    const asked = world.ask();
    await world.clock.advance(world.loadMs - 1);
    expect(podPatches(world)).toHaveLength(before);
    await world.clock.advance(1);
    expect([asked.value.pod.name, world.createdPods.length]).toEqual([world.loads[0].pod, 3]);

    await world.clock.advance(5000);
    expect([world.claimedNames(), world.warm().length]).toEqual([[world.loads[0].pod], 3]);
    expect(world.claimed()[0].metadata.annotations).not.toHaveProperty("fnexec/reserved-by");
  });

  it("is claimed and replaced during a slow load", async () => {
    const world = await startWorld({ fn });
    world.loadMs = 10_000;
    world.ask();
    await world.clock.advance(1500);
    expect([world.claimed().length, world.warm().length]).toEqual([1, 3]);
  });

  it("is claimed before its load is recorded, however often the claim fails", async () => {
    const world = await startWorld({ fn });
    const recordedInPool = [];
    world.store.onWrite(({ object: { metadata } }) => {
      const isPooled = metadata.labels?.["fnexec/pooled"] === "true";
      if (isPooled && metadata.annotations?.["fnexec/address"]) recordedInPool.push(metadata.name);
    });
    world.api.inject({ verb: "patch", kind: "Pod", fail: "server_error", times: 3 });
    const pod = await world.call();
    await world.clock.advance(5000);
    await world.stop();
    await world.start();
    expect([await world.call(), recordedInPool]).toEqual([pod, []]);
  });

  it("is claimed even if it is used once, and so never recorded", async () => {
    const world = await startWorld({ fn: { onceOnly: true } });
    const lease = await world.acquire();
    await world.clock.advance();
    expect(world.claimedNames()).toEqual([lease.pod.name]);
  });

  it("waits for its claim while the pool rolls, since Kubernetes may delete it", async () => {
    const world = await startWorld({ fn });
    world.cluster.pods.failImage("broken");
    await world.patch(kinds.Environment, "node", { spec: { runtime: { image: "broken" } } });
    await world.clock.advance(100);
    world.api.inject({ verb: "patch", kind: "Pod", delayMs: 500 });
    const asked = world.ask();
    await world.clock.advance(499);
    expect([world.loads.length, asked.value]).toEqual([1, undefined]);
    await world.clock.advance(1);
    expect(asked.value).toBeDefined();
  });
});

describe("a pod that serves, and whose claim was not written,", () => {
  it.each(["crash", "stop"])(
    "finishes its request after a %s, and gets no other function",
    async (end) => {
      const world = await startWorld({ fn, environment });
      await world.deploy({ name: "other" });
      holdClaims(world);
      const { pod } = await world.acquire();
      await world[end]();
      expect(world.unclaimed()).toContain(world.pod(pod.name));

      await world.start();
      expect(world.warm()).toHaveLength(3);
      await world.clock.runUntil(Promise.all(times(5, () => world.request(5000, "other"))));
      expect(world.pod(pod.name).metadata.deletionTimestamp).toBeUndefined();
      await world.clock.advance(GRACE_MS);
      expect([world.pod(pod.name), loadsInto(world, pod.name).length]).toEqual([undefined, 1]);
    },
  );

  it("is left to finish by a new leader, while the old one still serves from it", async () => {
    const candidate = (identity) => ({ leaderElection: { namespace: "default", identity } });
    const world = await startWorld({ fn, environment, ...candidate("one") });
    holdClaims(world);
    const { pod } = await world.acquire();
    world.api.inject({ kind: "Lease", verb: "update", fail: "server_error" });
    await world.start(candidate("two"));
    await world.clock.advance(20_000);
    expect(await world.call()).not.toBe(pod.name);
    expect(world.pod(pod.name).metadata.deletionTimestamp).toBeUndefined();
    await world.clock.advance(2 * GRACE_MS);
    expect([world.pod(pod.name), loadsInto(world, pod.name).length]).toEqual([undefined, 1]);
  });

  it("is not used again when its function leaves the selector", async () => {
    const metadata = { labels: { team: "a" } };
    const world = await startWorld({
      fn: { ...fn, metadata },
      environment,
      labelSelector: "team!=b",
    });
    await world.deploy({ name: "other" });
    const mend = holdClaims(world);
    const pod = await world.call();
    await world.patch(kinds.Function, "hello", { metadata: { labels: { team: "b" } } });
    await world.clock.advance(1000);
    await world.kube.patch(kinds.Pod, named(pod), { metadata: { annotations: { seen: "again" } } });
    await world.clock.advance();
    times(3, () => world.ask("other"));
    await world.clock.advance(1000);
    mend();
    await world.clock.advance(3 * GRACE_MS);
    expect([world.pod(pod), loadsInto(world, pod).length]).toEqual([undefined, 1]);
  });
});
