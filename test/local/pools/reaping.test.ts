import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { named, startWorld, times } from "./world.ts";

it("keeps a pod until 10 s after the release of a 20 s request, and refills the pool", async () => {
  const world = await startWorld();
  await world.clock.runUntil(world.request(20_000));
  await world.clock.advance(9900);
  expect(world.claimed()).toHaveLength(1);
  await world.clock.advance(200);
  expect([world.claimed().length, world.warm().length]).toEqual([0, 3]);
});

it.each(["request", "tap"])(
  "keeps the same pod under one %s a second for ten idle periods",
  async (use) => {
    const world = await startWorld();
    const pod = await world.call();
    for (let second = 0; second < 100; second++) {
      await world.clock.advance(1000);
      if (use === "request") await world.call();
      else world.executor.addresses.tap(world.state().services[0].address);
    }
    expect([world.claimedNames(), world.loads.length]).toEqual([[pod], 1]);
  },
);

it("serves a load that takes longer than an idle timeout of 0, then reaps its pod", async () => {
  const world = await startWorld({ fn: { idletimeout: 0 } });
  world.loadMs = 20_000;
  await world.clock.runUntil(world.request(1000));
  await world.clock.advance(10);
  expect([world.loads.length, world.claimed()]).toEqual([1, []]);
});

it("spares retainPods of the newest generation", async () => {
  const world = await startWorld({ fn: { retainPods: 2 } });
  await world.clock.runUntil(Promise.all(times(3, () => world.request(1000))));
  await world.clock.advance(60_000);
  expect(world.claimed()).toHaveLength(2);
  await world.edit({ functionTimeout: 5 });
  expect(world.claimed()).toEqual([]);
});

it("lets the surplus pods of a function fall idle while its traffic goes on", async () => {
  const world = await startWorld();
  await world.clock.runUntil(Promise.all(times(3, () => world.request(1000))));
  for (let second = 0; second < 12; second++) await world.clock.runUntil(world.request(1000));
  expect(world.claimed()).toHaveLength(1);
});

it("spreads and caps the deletion of 500 pods that fall idle together, behind cold starts", async () => {
  const world = await startWorld({ environment: { poolsize: 500 } });
  await world.deploy({ name: "other" });
  const leases = await world.clock.runUntil(
    Promise.all(times(500, () => world.executor.acquire("hello"))),
  );
  world.api.inject({ verb: "delete", delayMs: 50 });
  for (const lease of leases) lease.release();
  await world.clock.advance(9999);
  const atOnce = await world.callsDuring(() => world.clock.advance(40));
  expect(atOnce.filter((call) => call === "delete Pod")).toHaveLength(8);

  const other = world.ask("other");
  await world.clock.advance(world.loadMs);
  expect(other.value).toBeDefined();
  await world.clock.advance(1000);
  expect(world.claimed().length).toBeGreaterThan(300);
  await world.clock.advance(5000);
  expect(world.claimed()).toEqual([]);
});

it("holds an idle pod's deletion back, for a second at most, while cold starts fill every turn", async () => {
  const world = await startWorld({ maxColdStarts: 1 });
  await world.deploy({ name: "slow" });
  const pod = await world.call();
  await world.clock.advance(9900);
  world.loadMs = 5000;
  world.ask("slow");
  await world.clock.advance(1000);
  expect(world.claimedNames()).toEqual([pod]);
  await world.clock.advance(200);
  expect(world.claimedNames()).toEqual([]);
});

it("retries a deletion that fails", async () => {
  const world = await startWorld();
  await world.call();
  world.api.inject({ verb: "delete", fail: "server_error", times: 4 });
  await world.clock.advance(20_000);
  expect(world.claimed()).toEqual([]);
});

it.each([
  [undefined, 90, { sleep: { seconds: 5 } }],
  [0, 0, undefined],
])(
  "gives a pod whose grace period is %s a period of %i s, and needs no sleep binary",
  async (grace, seconds, preStop) => {
    const world = await startWorld({ environment: { terminationGracePeriod: grace } });
    const { spec } = world.pools()[0].spec.template;
    expect(spec.terminationGracePeriodSeconds).toBe(seconds);
    expect(spec.containers[0].lifecycle?.preStop).toEqual(preStop);
  },
);

describe("a websocket", () => {
  async function report(world, pod, reason) {
    const involvedObject = { kind: "Pod", ...named(pod), uid: world.pod(pod).metadata.uid };
    await world.kube.create(kinds.Event, {
      metadata: named(`${pod}.${reason.toLowerCase()}`),
      type: "Normal",
      reason,
      involvedObject,
    });
    await world.clock.advance();
  }

  it("spares its pod, also across a restart after its Event has expired, until it closes", async () => {
    const world = await startWorld();
    const pod = await world.call();
    await report(world, pod, "WsConnectionStarted");
    await world.clock.advance(60_000);
    await world.delete(kinds.Event, `${pod}.wsconnectionstarted`);
    await world.stop();
    await world.start();
    await world.clock.advance(60_000);
    expect(world.claimedNames()).toEqual([pod]);
    await report(world, pod, "NoActiveConnections");
    expect(world.claimed()).toEqual([]);
  });

  it("that closes does not cut short another request", async () => {
    const world = await startWorld();
    const lease = await world.acquire();
    await report(world, world.claimedNames()[0], "NoActiveConnections");
    expect(world.claimed()).toHaveLength(1);
    lease.release();
    await world.clock.advance();
    expect(world.claimed()).toEqual([]);
  });
});

describe("with EndpointSlices", () => {
  const options = {
    replaceFission: true,
    strategy: { endpointSlices: true },
    fn: { functionTimeout: 45 },
  };
  const selected = (world) => {
    const [{ spec }] = world.store.list(kinds.Service);
    return world
      .pods()
      .filter(({ metadata }) =>
        Object.entries(spec.selector).every(([key, value]) => metadata.labels[key] === value),
      );
  };

  it("a pod is published only once it is loaded, and only for its generation", async () => {
    const world = await startWorld(options);
    await world.acquire();
    world.loadMs = 1000;
    world.ask();
    await world.clock.advance(500);
    expect([world.claimed().length, selected(world).length]).toEqual([2, 1]);
    expect(world.store.list(kinds.Service)).toMatchObject([
      {
        metadata: { labels: { "fission.io/managed-by": "fission", functionName: "hello" } },
        spec: { clusterIP: "None" },
      },
    ]);
    await world.edit({ package: { functionName: "new" } });
    expect(selected(world)).toEqual([]);
  });

  it("a pod is withdrawn when it begins to drain, not when its last request ends", async () => {
    const world = await startWorld({ ...options, fn: { secrets: [{ name: "login" }] } });
    await world.kube.create(kinds.Secret, { metadata: named("login"), data: { a: "MQ==" } });
    await world.clock.advance();
    await world.acquire();
    await world.clock.advance();
    expect(selected(world)).toHaveLength(1);
    await world.patch(kinds.Secret, "login", { data: { a: "Mg==" } });
    expect([world.claimed().length, selected(world)]).toEqual([1, []]);
  });

  it("a pod that was draining is not put back to work by the next instance", async () => {
    const world = await startWorld({ ...options, fn: { requestsPerPod: 2 } });
    const [hung] = [await world.acquire(), await world.acquire()];
    const pod = world.podAt(hung.address).metadata.name;
    await world.clock.advance();
    hung.fail("unresponsive");
    await world.clock.advance();
    await world.stop();
    await world.start({ replaceFission: true, strategy: options.strategy });
    expect(await world.call()).not.toBe(pod);
    expect(world.claimedNames()).toContain(pod);
  });

  it("the pod of an affinity key is never published, and is adopted all the same", async () => {
    const world = await startWorld(options);
    const pod = await world.call("hello", { affinityKey: "a" });
    await world.stop();
    await world.start({ replaceFission: true, strategy: options.strategy });
    expect([await world.call("hello", { affinityKey: "a" }), selected(world)]).toEqual([pod, []]);
  });

  it("an idle pod is withdrawn, and deleted a timeout later, also across a restart", async () => {
    const world = await startWorld(options);
    await world.call();
    await world.clock.advance(10_100);
    expect([world.claimed().length, selected(world).length]).toEqual([1, 0]);
    await world.stop();
    await world.start({ replaceFission: true, strategy: options.strategy });
    await world.clock.advance(42_000);
    expect([world.claimed().length, world.state().services]).toEqual([1, []]);
    await world.clock.advance(3000);
    expect(world.claimed()).toEqual([]);
  });

  it("a deleted function's finalizer does not wait for the drain", async () => {
    const world = await startWorld({ ...options, finalizer: true, sweep: { intervalMs: 1000 } });
    await world.call();
    expect(world.store.get(kinds.Function, named("hello")).metadata.finalizers).toEqual([
      "fission.io/function-cleanup",
    ]);
    await world.delete(kinds.Function, "hello");
    expect([world.store.list(kinds.Function), world.store.list(kinds.Service)]).toEqual([[], []]);
    await world.clock.advance(44_000);
    expect(world.claimed()).toHaveLength(1);
    await world.clock.advance(2000);
    expect(world.claimed()).toEqual([]);
  });
});

it("keeps an unresponsive pod while its other requests leave no room for another", async () => {
  const world = await startWorld({ fn: { concurrency: 1, requestsPerPod: 5 } });
  const [hung, streaming] = [await world.acquire(), await world.acquire()];
  const pod = world.podAt(hung.address).metadata.name;
  hung.fail("unresponsive");
  expect(await world.call()).toBe(pod);
  streaming.fail("unresponsive");
  expect(await world.call()).not.toBe(pod);
});
