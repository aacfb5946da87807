import { describe, expect, it } from "vitest";
import { startCatalogWorld } from "./catalog-world.ts";
import { times } from "./world.ts";

/** A function `big-3` is in the group `big`. */
const groups = { of: ({ metadata }) => metadata.name.split("-")[0] };
const floor = (target) => ({ provisionedConcurrency: { target } });
const start = (maxPodsPerEnvironment, options) =>
  startCatalogWorld({
    environment: { terminationGracePeriod: 0 },
    strategy: { maxPodsPerEnvironment, maxExtraPods: 1, functionResources: true },
    ...options,
  });

describe("warming", () => {
  it("lets callers go first, though they came later and hold more pods", async () => {
    const world = await start(undefined);
    await world.put("hello");
    await Promise.all([world.acquire(), world.acquire()]);
    await world.put("warm", floor(3));
    times(3, () => world.ask());
    await world.clock.advance(10_000);
    expect(world.loads.slice(2).map((it) => it.function)).toEqual([
      ...times(3, () => "hello"),
      ...times(3, () => "warm"),
    ]);
  });

  it("leaves ready pods to other functions' callers, and makes no more pods than it needs", async () => {
    const world = await startCatalogWorld({ environment: { poolsize: 3 } });
    await world.put("hello");
    await world.put("warm", floor(20));
    await world.clock.advance(200);
    const asked = times(2, () => world.ask());
    await world.clock.advance(world.loadMs);
    expect(asked.filter(({ value }) => value)).toHaveLength(2);
    await world.clock.advance(10_000);
    expect([world.claimed("warm").length, world.createdPods.length]).toEqual([20, 20 + 2 + 3]);
  });

  it("takes the callers' pods once a caller waits for it", async () => {
    const world = await startCatalogWorld({ environment: { poolsize: 1 } });
    await world.put("warm", floor(1));
    await world.clock.advance(200);
    expect(world.loads).toEqual([]);
    const asked = world.ask("warm");
    await world.clock.advance(100 + world.loadMs);
    expect(asked.value).toBeDefined();
  });

  it.each([
    ["a quota", { cluster: { podQuota: 2 } }],
    ["the budget", { strategy: { maxPodsPerEnvironment: 2 } }],
  ])("takes the callers' pods if %s allows no others", async (_limit, options) => {
    const world = await startCatalogWorld(options);
    await world.put("warm", floor(2));
    await world.clock.advance(500);
    expect(world.claimed("warm")).toHaveLength(2);
  });

  it("evicts nobody, until a caller waits for its pod", async () => {
    const world = await start(2);
    await world.put("hello");
    for (const lease of [await world.acquire(), await world.acquire()]) lease.release();
    await world.put("warm", floor(1));
    await world.clock.advance(30_000);
    expect([world.claimed().length, world.claimed("warm").length]).toEqual([2, 0]);

    const asked = world.ask("warm");
    await world.clock.advance(2000);
    expect(asked.value).toBeDefined();
  });

  it("leaves the budget's last room to a caller whose pod is still starting", async () => {
    const world = await start(1);
    await world.put("hello", { resources: { limits: { memory: "64Mi" } } });
    const asked = world.ask();
    await world.clock.advance(100);
    await world.put("warm", floor(1));
    await world.clock.advance(2000);
    expect(asked.value).toBeDefined();
    expect(world.loads.map((it) => it.function)).toEqual(["hello"]);
  });

  it("replaces its own outdated pods one at a time when the budget is full", async () => {
    const world = await start(2);
    await world.put("warm", floor(2));
    await world.clock.advance(5000);
    world.loadMs = 1000;
    await world.put("warm", { ...floor(2), package: { functionName: "next" } });
    for (let step = 0; step < 40; step++) {
      await world.clock.advance(100);
      expect(world.state("warm").services.length).toBeGreaterThan(0);
    }
    expect(world.loads.map(({ generation }) => generation)).toEqual([1, 1, 2, 2]);
    expect(world.claimed("warm")).toHaveLength(2);
  });
});

describe("a group of many functions", () => {
  const BIG = times(12, (index) => `big-${index}`);
  const podsOf = (world, names) => names.flatMap((name) => world.claimed(name)).length;
  async function withGroups(budget) {
    const world = await start(budget, { groups });
    for (const name of [...BIG, "small"]) await world.put(name);
    return world;
  }

  it("takes turns in the queue with a group of one", async () => {
    const world = await withGroups(undefined);
    for (const name of [...BIG, ...times(4, () => "small")]) world.ask(name);
    await world.clock.advance(20_000);
    const first = world.loads.slice(0, 8).filter((it) => it.function === "small");
    expect([first.length, world.loads.length]).toEqual([4, 16]);
  });

  it.each([false, true])(
    "gives up half of a full budget (after a restart: %s)",
    async (restart) => {
      const world = await withGroups(6);
      for (const name of BIG.slice(0, 6)) await world.call(name);
      if (restart) await world.stop().then(() => world.startAgain());
      times(6, () => world.ask("small"));
      await world.clock.advance(10_000);
      expect([podsOf(world, BIG), podsOf(world, ["small"])]).toEqual([3, 3]);
    },
  );

  it("makes room for its other functions from its own share", async () => {
    const world = await withGroups(4);
    for (const lease of [await world.acquire("small"), await world.acquire("small")]) {
      lease.release();
    }
    const small = world.claimedNames("small");
    for (const name of BIG) await world.call(name);
    expect(world.claimedNames("small")).toEqual(small);
  });
});
