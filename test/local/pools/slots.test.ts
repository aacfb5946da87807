import { ExecutorError, kinds } from "@fnexec/core";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { named, startWorld, times, track } from "./world.ts";

describe("a burst", () => {
  it("of 25 with requestsPerPod 10 loads 3 pods", async () => {
    const world = await startWorld({ fn: { requestsPerPod: 10 } });
    const leases = await world.clock.runUntil(
      Promise.all(times(25, () => world.executor.acquire("hello"))),
    );
    expect(world.loads).toHaveLength(3);
    expect(new Set(leases.map(({ address }) => address)).size).toBe(3);
  });

  it("moves the waiters of a load that fails to a replacement", async () => {
    const world = await startWorld({ fn: { requestsPerPod: 10 } });
    world.onLoad = (load) => {
      if (load === world.loads[0]) throw new Error("connection reset");
    };
    await world.clock.runUntil(Promise.all(times(25, () => world.executor.acquire("hello"))));
    expect(world.loads).toHaveLength(4);
    expect(world.claimedNames().sort()).toEqual(
      world.loads
        .slice(1)
        .map(({ pod }) => pod)
        .sort(),
    );
  });

  it("of 100 never has more pods than a concurrency of 5", async () => {
    const world = await startWorld({ fn: { concurrency: 5 } });
    let most = 0;
    world.store.onWrite(() => (most = Math.max(most, world.claimed().length)));
    await world.clock.runUntil(Promise.all(times(100, () => world.request(500))));
    expect(most).toBe(5);
    expect(world.loads).toHaveLength(5);
  });

  it("for a onceOnly function runs 2 at a time, each on a pod that is then deleted", async () => {
    const world = await startWorld({ fn: { onceOnly: true, concurrency: 2, requestsPerPod: 4 } });
    let most = 0;
    world.executor.on(
      "waited",
      () => (most = Math.max(most, world.state().services.length + world.state().starting)),
    );
    const request = async () => {
      const pod = await world.request(300);
      await new Promise((resolve) => world.clock.setTimer(resolve, 1));
      expect(world.claimedNames()).not.toContain(pod);
      return pod;
    };
    const pods = await world.clock.runUntil(Promise.all(times(10, request)));
    expect(most).toBe(2);
    expect(new Set(pods).size).toBe(10);
    expect(world.claimed()).toEqual([]);
  });

  it("of 500 short calls is served from freed slots, with at most 20 pods", async () => {
    const world = await startWorld({ environment: { poolsize: 30 } });
    await world.clock.runUntil(Promise.all(times(500, () => world.request(5))));
    expect(world.loads.length).toBeLessThanOrEqual(20);
  });

  it("of 100 long calls gets a pod each, within two pod starts", async () => {
    const world = await startWorld();
    const asked = times(100, () => world.ask());
    await world.clock.advance(2000);
    expect(asked.filter(({ value }) => value)).toHaveLength(100);
  });

  it("claims no more pods once its queue has drained", async () => {
    const world = await startWorld();
    await world.clock.runUntil(Promise.all(times(50, () => world.request(5))));
    await world.clock.advance(8000);
    expect(world.loads).toHaveLength(3);
    expect(world.unclaimed()).toHaveLength(3);
  });

  it("for one function leaves another its turn", async () => {
    const world = await startWorld({ maxColdStarts: 4, strategy: { maxExtraPods: 1 } });
    await world.deploy({ name: "other" });
    const crowd = times(200, () => world.ask());
    await world.clock.advance(500);
    await world.acquire("other");
    expect(crowd.filter(({ value }) => value).length).toBeLessThan(10);
  });
});

describe("a full function", () => {
  it("gives a freed slot to the oldest live waiter, whichever pod it is on", async () => {
    const world = await startWorld({ fn: { concurrency: 2 } });
    const [, second] = [await world.acquire(), await world.acquire()];
    const leaving = new AbortController();
    const [gone, oldest, youngest] = [
      world.ask("hello", { signal: leaving.signal }),
      world.ask(),
      world.ask(),
    ];
    leaving.abort("left");
    second.release();
    await world.clock.advance();
    expect([gone.error, oldest.value.address, youngest.value]).toEqual([
      "left",
      second.address,
      undefined,
    ]);
  });

  it("gives a pod that turns ready again to the oldest waiter", async () => {
    const world = await startWorld({ fn: { concurrency: 1 } });
    const pod = await world.call();
    world.cluster.pods.setReady(named(pod), false);
    await world.clock.advance();
    const [oldest, youngest] = [world.ask(), world.ask()];
    await world.clock.advance(2000);
    expect(oldest.value).toBeUndefined();
    world.cluster.pods.setReady(named(pod), true);
    await world.clock.advance();
    expect([world.podAt(oldest.value.address).metadata.name, youngest.value]).toEqual([
      pod,
      undefined,
    ]);
  });

  it("with a full queue fails at once", async () => {
    const world = await startWorld({ fn: { concurrency: 1 }, maxQueued: 2 });
    await world.acquire();
    times(2, () => world.ask());
    await expect(world.executor.acquire("hello")).rejects.toMatchObject({
      code: "capacity_exceeded",
      retryable: true,
      retryAfterMs: 1000,
    });
  });

  it("answers a waiter that never gets a slot", async () => {
    const world = await startWorld({ fn: { concurrency: 1 } });
    await world.acquire();
    await expect(world.acquire()).rejects.toMatchObject({
      code: "capacity_exceeded",
      phase: "queue",
      object: "Function default/hello",
    });
  });
});

describe("a caller that leaves", () => {
  it("during a 3 s load leaves an idle pod that is reaped on time", async () => {
    const world = await startWorld();
    world.loadMs = 3000;
    const leaving = new AbortController();
    world.ask("hello", { signal: leaving.signal });
    await world.clock.advance(1000);
    leaving.abort();
    await world.clock.advance(11_900);
    expect(world.state().services).toMatchObject([{ leases: 0 }]);
    await world.clock.advance(200);
    expect(world.claimed()).toEqual([]);
  });

  it("at any moment, among 200, returns every count to zero", async () => {
    const world = await startWorld({ fn: { concurrency: 4, requestsPerPod: 3, idletimeout: 1 } });
    const moments = fc.array(fc.option(fc.nat(1500), { freq: 3 }), {
      minLength: 200,
      maxLength: 200,
    });
    const property = fc.asyncProperty(moments, async (abortAt) => {
      const callers = abortAt.map(async (delayMs) => {
        const leaving = new AbortController();
        if (delayMs !== null) world.clock.setTimer(() => leaving.abort("left"), delayMs);
        const lease = await world.executor
          .acquire("hello", { signal: leaving.signal })
          .catch((reason) => {
            expect(reason).toBe("left");
          });
        await new Promise((resolve) => world.clock.setTimer(resolve, 50));
        times(2, () => lease?.release());
      });
      await world.clock.runUntil(Promise.all(callers));
      await world.clock.advance(5000);
      expect(world.state()).toMatchObject({ waiting: 0, starting: 0, services: [] });
      expect(await world.call()).toBeDefined();
      await world.clock.advance(5000);
    });
    await fc.assert(property, { numRuns: 5, endOnFailure: true });
  });
});

describe("a slot that is checked out by address", () => {
  const checkOut = (world, options) =>
    world.clock.runUntil(world.executor.addresses.checkOut("hello", options));

  it("comes back after the function's timeout and a margin, which taps extend", async () => {
    const world = await startWorld({ fn: { functionTimeout: 10 } });
    const { address } = await checkOut(world);
    await world.clock.advance(30_000);
    expect(world.executor.addresses.tap(address)).toBe(true);
    await world.clock.advance(39_000);
    expect(world.state().services).toMatchObject([{ leases: 1 }]);
    await world.clock.advance(2000);
    expect(world.state().services).toMatchObject([{ leases: 0 }]);
  });

  it("that is lost under steady calls comes back only once they pause", async () => {
    const world = await startWorld({ fn: { functionTimeout: 10, requestsPerPod: 2 } });
    const { address } = await checkOut(world);
    for (let call = 0; call < 5; call++) {
      await world.clock.advance(30_000);
      await checkOut(world);
      world.executor.addresses.checkIn(address);
    }
    expect(world.state().services).toMatchObject([{ leases: 1 }]);
    await world.clock.advance(41_000);
    expect(world.state().services).toMatchObject([{ leases: 0 }]);
  });

  it("is given back once, however often that is asked, and frees no lease of another kind", async () => {
    const world = await startWorld({ fn: { requestsPerPod: 2 } });
    const { address } = await checkOut(world);
    await world.acquire();
    times(3, () => world.executor.addresses.checkIn(address));
    expect(world.state().services).toMatchObject([{ leases: 1 }]);
  });

  it("as fresh shares new pods within a burst, and is refused at the cap", async () => {
    const world = await startWorld({ fn: { requestsPerPod: 5, concurrency: 3 } });
    const known = await checkOut(world);
    await world.clock.advance(1000);
    const burst = times(11, () =>
      track(world.executor.addresses.checkOut("hello", { fresh: true })),
    );
    await world.clock.advance(200);
    const addresses = new Set(burst.slice(0, 10).map(({ value }) => value.address));
    expect([addresses.size, addresses.has(known.address)]).toEqual([2, false]);
    expect(burst[10].error.code).toBe("capacity_exceeded");
  });
});

describe("a load that fails for good", () => {
  const breakLoads = (world) => {
    world.onLoad = () => {
      throw new ExecutorError("SyntaxError: Unexpected token", {
        code: "load_failed",
        phase: "load",
      });
    };
  };

  it("tells every waiter the cause, and backs off instead of burning through the pool", async () => {
    const world = await startWorld();
    breakLoads(world);
    const asked = times(50, () => world.ask());
    for (let tick = 0; tick < 300; tick++) {
      await world.clock.advance(100);
      asked.push(world.ask());
    }
    await world.clock.advance(2000);
    expect(new Set(asked.map(({ error }) => error.message))).toEqual(
      new Set(["Function default/hello: SyntaxError: Unexpected token"]),
    );
    expect(world.loads.length).toBeLessThanOrEqual(3 + 6);
    expect(world.claimed()).toEqual([]);
    expect(world.condition()).toMatchObject({ status: "False", reason: "LoadFailed" });
  });

  it("is tried again as soon as the function is edited", async () => {
    const world = await startWorld();
    breakLoads(world);
    await expect(world.acquire()).rejects.toMatchObject({ retryable: false });
    world.onLoad = () => {};
    await world.edit({ package: { functionName: "mended" } });
    await world.call();
    await world.clock.advance(1000);
    expect(world.condition()).toMatchObject({
      status: "True",
      reason: "Available",
      observedGeneration: 2,
    });
  });

  it("can leave its pod for a while, unused", async () => {
    const world = await startWorld({ strategy: { keepFailedPodsMs: 120_000 } });
    breakLoads(world);
    await expect(world.acquire()).rejects.toThrow("SyntaxError");
    await world.clock.advance(119_000);
    expect([world.claimed().length, world.state().services]).toEqual([1, []]);
    await world.clock.advance(2000);
    expect(world.claimed()).toEqual([]);
  });

  it("leaves waiters in the queue of a pod that does serve", async () => {
    const world = await startWorld();
    const lease = await world.acquire();
    breakLoads(world);
    const waiter = world.ask();
    await world.clock.advance(500);
    lease.release();
    await world.clock.advance();
    expect(waiter.value.address).toBe(lease.address);
  });

  it("by never ending is cut off at the specialization timeout", async () => {
    const world = await startWorld({
      fn: { InvokeStrategy: { ExecutionStrategy: { SpecializationTimeout: 200 } } },
    });
    world.loadMs = Infinity;
    const asked = world.ask();
    await world.clock.advance(199_000);
    expect(asked.error).toBeUndefined();
    await world.clock.advance(1100);
    expect(asked.error).toMatchObject({ code: "timeout", phase: "load" });
    expect(world.claimed()).toEqual([]);
  });
});

describe("admission by CPU", () => {
  async function worldWithUsage(resources) {
    const world = await startWorld({
      fn: { idletimeout: 600 },
      environment: { resources },
      cluster: { extraKinds: [kinds.PodMetrics] },
    });
    const pod = await world.call();
    const metadata = { ...named(pod), labels: world.pod(pod).metadata.labels };
    await world.kube.create(kinds.PodMetrics, {
      metadata,
      containers: [{ name: "node", usage: { cpu: "180000000n" } }],
    });
    await world.clock.advance(30_000);
    return { world, pod };
  }

  it("passes over a pod near its limit, until it has calmed down", async () => {
    const { world, pod } = await worldWithUsage({ limits: { cpu: "200m" } });
    const other = await world.acquire();
    expect(world.podAt(other.address).metadata.name).not.toBe(pod);
    await world.patch(kinds.PodMetrics, pod, {
      containers: [{ name: "node", usage: { cpu: "10m" } }],
    });
    await world.clock.advance(30_000);
    expect(await world.call()).toBe(pod);
  });

  it("still hands out a pod that has no limit", async () => {
    const { world, pod } = await worldWithUsage({ requests: { cpu: "10m" } });
    expect(await world.call()).toBe(pod);
  });
});

it("gives each affinity key pods of its own, and routes it back to them", async () => {
  const world = await startWorld();
  const [a, b] = [
    await world.call("hello", { affinityKey: "a" }),
    await world.call("hello", { affinityKey: "b" }),
  ];
  expect(new Set([a, b, await world.call()]).size).toBe(3);
  await world.stop();
  await world.start();
  expect(await world.call("hello", { affinityKey: "a" })).toBe(a);
});

it("makes no API call on the warm path, and none when idle", async () => {
  const world = await startWorld({ fn: { idletimeout: 3600 } });
  await world.call();
  await world.clock.advance(15_000);
  const calls = await world.callsDuring(async () => {
    for (let count = 0; count < 100; count++) (await world.executor.acquire("hello")).release();
    await world.clock.advance(1_800_000);
  });
  expect(calls).toEqual([]);
});
