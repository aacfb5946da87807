import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { createWorld, named, startWorld, times } from "./world.ts";

describe("a loaded pod", () => {
  it.each(["restartContainer", "kill", "evict"])("is withdrawn after %s", async (mishap) => {
    const world = await startWorld();
    const pod = await world.call();
    world.cluster.pods[mishap](named(pod));
    await world.clock.advance(2000);
    expect(await world.call()).not.toBe(pod);
    expect(world.claimedNames()).not.toContain(pod);
  });

  it("that stays unready is replaced, though the function is at its limit", async () => {
    const world = await startWorld({ fn: { concurrency: 1, idletimeout: 600 } });
    const pod = await world.call();
    world.cluster.pods.setReady(named(pod), false);
    await world.clock.advance();
    expect(await world.call()).not.toBe(pod);
  });

  it("that no record points to is adopted if its load was recorded, and deleted if not", async () => {
    const world = await startWorld({ fn: { idletimeout: 600 } });
    const { executor: watcher } = world;
    await world.start();
    const recorded = await world.acquire();
    await world.clock.advance(100);
    world.loadMs = Infinity;
    world.ask();
    await world.clock.advance(1500);
    world.crash();
    expect(world.claimed()).toHaveLength(2);
    await world.clock.advance(200_000);
    expect(world.claimed()).toEqual([world.podAt(recorded.address)]);
    expect((await watcher.acquire("hello")).address).toBe(recorded.address);
  });

  it("that dies while it is being loaded is replaced for its waiter", async () => {
    const world = await startWorld();
    const asked = world.ask();
    await world.clock.advance(50);
    world.cluster.pods.kill(named(world.loads[0].pod));
    await world.clock.advance(500);
    expect(world.podAt(asked.value.address).metadata.name).toBe(world.loads[1].pod);
  });
});

describe("a deleted function", () => {
  it.each(["claim", "load"])("leaves nothing behind when its paused %s resumes", async (step) => {
    const world = await startWorld();
    // The caller of a quicker load would not wait for the claim.
    world.loadMs = 500;
    if (step === "claim") {
      world.api.inject({ verb: "patch", kind: "Pod", delayMs: 5000, survivesAbort: true });
    } else world.loadMs = 5000;
    const asked = world.ask();
    await world.clock.advance(1000);
    await world.delete(kinds.Function, "hello");
    expect(asked.error.code).toBe("unknown_function");
    await world.clock.advance(10_000);
    expect([world.claimed(), world.executor.snapshot().functions]).toEqual([[], []]);
    expect(world.pod(world.loads[0].pod)).toBeUndefined();
  });

  it("drains the pods of two generations", async () => {
    const world = await startWorld({ sweep: { intervalMs: 1000 } });
    const old = world.request(20_000);
    await world.clock.advance(1000);
    await world.edit({ package: { functionName: "new" } });
    const current = world.request(20_000);
    await world.clock.advance(1000);
    await world.delete(kinds.Function, "hello");
    expect(new Set(await world.clock.runUntil(Promise.all([old, current]))).size).toBe(2);
    await world.clock.advance();
    expect(world.claimed()).toEqual([]);
  });

  it("that is created again during a watch gap gets none of the old pods", async () => {
    const world = await startWorld();
    const pod = await world.call();
    const restore = world.api.outage();
    await world.delete(kinds.Function, "hello");
    const { metadata } = await world.deploy();
    world.cluster.watches.expire();
    restore();
    await world.clock.advance(5000);
    expect(world.state().uid).toBe(metadata.uid);
    expect(world.pod(pod)).toBeUndefined();
  });
});

describe("a watch that lags 2 s behind our own writes", () => {
  it("makes us claim no pod twice and create nothing twice", async () => {
    const world = await startWorld();
    for (const index of times(8, String)) {
      await world.deploy({ name: `fn-${index}`, idletimeout: 600 });
    }
    world.lagWatches(2000);
    await world.addEnvironment("second", { poolsize: 0 });
    await world.clock.runUntil(
      Promise.all(times(8, (index) => world.executor.acquire(`fn-${index}`))),
    );
    await world.clock.advance(20_000);
    expect(new Set(world.loads.map(({ pod }) => pod)).size).toBe(8);
    expect([world.loads.length, world.pools().length, world.unclaimed().length]).toEqual([8, 2, 3]);
    expect(world.createdPods.length).toBeLessThanOrEqual(8 + 3 + 3);
  });

  it("still lets a caller name a newer generation, or a function it has yet to show", async () => {
    const world = await startWorld();
    await world.call();
    world.lagWatches(2000, "Function");
    await world.edit({ package: { functionName: "new" } });
    await world.deploy({ name: "late" });
    await world.call({ ...named("hello"), generation: 2 });
    await world.call("late");
    expect(world.loads).toMatchObject([{ generation: 1 }, { generation: 2 }, { function: "late" }]);
  });

  it("never leaves a pod in the pool that was loaded through a dead pod's address", async () => {
    const world = await startWorld({
      environment: { poolsize: 1 },
      cluster: { pods: { startMs: 100, ipPoolSize: 1 } },
    });
    world.lagWatches(2000, "Pod");
    await world.delete(kinds.Pod, world.warm()[0].metadata.name);
    await world.clock.advance(500);
    world.ask();
    await world.clock.advance(200);
    const [{ pod, reached }] = world.loads;
    expect(reached).toBeDefined();
    expect(reached).not.toBe(pod);
    expect(world.pod(reached)).toBeUndefined();
  });
});

it("lets exactly one of two executors win the one pool pod, and gives the other another", async () => {
  const world = await createWorld({ environment: { poolsize: 1 } });
  await world.deploy({ name: "a" });
  await world.deploy({ name: "b" });
  // With a Service per pod nothing is reserved, so both go for the same pod.
  const both = [
    await world.start({ strategy: { servicePerPod: true } }),
    await world.start({ strategy: { servicePerPod: true } }),
  ];
  const [contested] = world.warm();
  await world.clock.runUntil(
    Promise.all([both[0].executor.acquire("a"), both[1].executor.acquire("b")]),
  );
  for (const { api } of both) {
    expect(world.writes(api).some(({ name }) => name === contested.metadata.name)).toBe(true);
  }
  expect(new Set(world.loads.map(({ pod }) => pod)).size).toBe(2);
  expect(world.loads).toHaveLength(2);
});

describe.each([100, 500])("with a load of %i ms", (loadMs) => {
  it.each([{ loseReply: true }, { fail: "conflict" }, { fail: "throttled" }])(
    "loads one pod when its claim meets %o",
    async (fault) => {
      const world = await startWorld();
      world.loadMs = loadMs;
      world.api.inject({ verb: "patch", kind: "Pod", times: 1, ...fault });
      await world.call();
      await world.clock.advance(1000);
      expect(world.claimedNames()).toEqual([world.loads[0].pod]);
      expect(world.loads).toHaveLength(1);
    },
  );
});

it("returns timers and records to their baseline after 100 pool life cycles", async () => {
  const world = await startWorld({ fn: { idletimeout: 1 } });
  const cycle = async (index) => {
    await world.addEnvironment(`env-${index}`, { poolsize: 1 });
    await world.deploy({ name: `fn-${index}`, environment: { name: `env-${index}` } });
    await world.clock.runUntil(
      Promise.all([world.request(10, `fn-${index}`), ...times(5, () => world.request(2000))]),
    );
    await world.delete(kinds.Function, `fn-${index}`);
    await world.delete(kinds.Environment, `env-${index}`);
  };
  const measure = async () => {
    await world.clock.advance(600_000);
    const { pools, functions, watches } = world.executor.snapshot();
    return [
      world.clock.pendingTimers,
      pools.length,
      functions.length,
      watches.map(({ objects }) => objects),
    ];
  };
  await cycle(0);
  const baseline = await measure();
  for (let index = 1; index <= 100; index++) await cycle(index);
  expect(await measure()).toEqual(baseline);
});

it("returns timers and records to their baseline after 10,000 pod life cycles", async () => {
  const world = await startWorld({ fn: { onceOnly: true }, cluster: { pods: { startMs: 10 } } });
  const measure = async (rounds) => {
    for (let round = 0; round < rounds; round++) {
      await world.clock.runUntil(Promise.all(times(20, () => world.request(1))));
    }
    await world.clock.advance(600_000);
    const { watches } = world.executor.snapshot();
    return [world.clock.pendingTimers, world.state().services, watches.map((it) => it.objects)];
  };
  const baseline = await measure(1);
  expect(await measure(500)).toEqual(baseline);
  expect(world.loads.length).toBeGreaterThan(10_000);
}, 120_000);

it("caches no foreign pod, and shows no Secret's data", async () => {
  const world = await createWorld();
  const password = Buffer.from("correct horse").toString("base64");
  const spec = { schedulerName: "none", containers: [{ name: "app", image: "app" }] };
  for (const index of times(10_000, String)) {
    await world.kube.create(kinds.Pod, { metadata: named(`foreign-${index}`), spec });
  }
  await world.kube.create(kinds.Secret, {
    metadata: { ...named("login"), annotations: { copy: password } },
    data: { password },
  });
  await world.deploy({ secrets: [{ name: "login" }] });
  await world.start();
  await world.call();
  const { watches } = world.executor.snapshot();
  expect(watches.find(({ kind }) => kind === "Pod").objects).toBe(4);
  expect(
    JSON.stringify([world.executor.snapshot(), world.claimed(), world.warnings]),
  ).not.toContain(password);
});
