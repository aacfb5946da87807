import { ExecutorError, kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { named, startWorld } from "./world.ts";

const statusOf = (world) => world.store.get(kinds.Function, named("hello")).status;
const statusWrites = (world) => world.api.calls.filter((it) => it.subresource === "status");

describe("the Ready condition", () => {
  const built = { status: "True", reason: "PackageReady" };
  const buildFailed = { status: "False", reason: "PackageBuildFailed" };

  /** Writes as Fission's builder manager does. */
  async function writeReady(world, verdict) {
    const { generation } = world.store.get(kinds.Function, named("hello")).metadata;
    const conditions = [{ type: "Ready", observedGeneration: generation, ...verdict }];
    const options = { subresource: "status" };
    await world.kube.patch(kinds.Function, named("hello"), { status: { conditions } }, options);
    await world.clock.advance();
  }
  async function failCall(world) {
    world.onLoad = () => {
      throw new ExecutorError("not built", { code: "missing_dependency", phase: "load" });
    };
    await expect(world.acquire()).rejects.toThrow("not built");
    await world.clock.advance();
  }

  it("is not written while a script may be editing the function that it has just called", async () => {
    const world = await startWorld();
    await world.call();
    await world.clock.advance(2000);
    await world.edit({ package: { packageref: { resourceversion: "2" } } });
    await world.call();
    await world.clock.advance(9900);
    expect(statusWrites(world)).toEqual([]);
    await world.clock.advance(100);
    expect(world.condition()).toMatchObject({ status: "True", observedGeneration: 2 });
  });

  it("is written at once when a failure ends", async () => {
    const world = await startWorld();
    await failCall(world);
    world.onLoad = () => {};
    await world.clock.advance(60_000);
    await world.call();
    await world.clock.advance();
    expect(world.condition()).toMatchObject({ status: "True", reason: "Available" });
  });

  it("is not written over a build's success, which says the same", async () => {
    const world = await startWorld();
    await writeReady(world, built);
    await world.call();
    await world.clock.advance(60_000);
    expect(world.condition()).toMatchObject(built);
  });

  it("keeps a build's success that follows our failure and an edit", async () => {
    const world = await startWorld();
    await failCall(world);
    expect(world.condition().reason).toBe("MissingDependency");
    await world.edit({ package: { packageref: { resourceversion: "2" } } });
    expect(statusWrites(world)).toHaveLength(1);
    await writeReady(world, built);
    await world.clock.advance(60_000);
    expect(world.condition()).toMatchObject(built);
  });

  it("keeps a build's success that the watch has not shown yet", async () => {
    const world = await startWorld();
    world.lagWatches(30_000, "Function");
    await writeReady(world, built);
    await failCall(world);
    await world.clock.advance(60_000);
    expect(world.condition()).toMatchObject(built);
  });

  it("keeps a build's failure while older code serves, until the function is edited", async () => {
    const world = await startWorld();
    await writeReady(world, buildFailed);
    await world.call();
    await world.clock.advance(15_000);
    expect(world.condition()).toMatchObject(buildFailed);
    await world.edit({ package: { packageref: { name: "other" } } });
    await world.call();
    await world.clock.advance(15_000);
    expect(world.condition().reason).toBe("Available");
  });

  it("reports a failure that comes after a build's success", async () => {
    const world = await startWorld();
    await writeReady(world, built);
    await failCall(world);
    expect(world.condition().reason).toBe("MissingDependency");
  });
});

describe("the Provisioned condition", () => {
  const warm = (target, windows) => ({ provisionedConcurrency: { target, windows } });
  function provisioned(world) {
    const { conditions = [], ...counts } = statusOf(world) ?? {};
    const { status, reason } = conditions.find(({ type }) => type === "Provisioned") ?? {};
    const { provisionedReady = 0, provisionedTarget = 0, provisionedSpecTarget = 0 } = counts;
    return [status, reason, provisionedReady, provisionedTarget, provisionedSpecTarget];
  }

  it("follows the floor as it fills, loses a pod and is removed", async () => {
    const world = await startWorld({ fn: warm(2) });
    expect(provisioned(world)).toEqual(["False", "ProvisionedWarming", 0, 2, 2]);
    await world.clock.advance(5000);
    expect(provisioned(world)).toEqual(["True", "ProvisionedSatisfied", 2, 2, 2]);
    expect(world.state()).toMatchObject({ warmFloor: 2, warmPods: 2 });

    await world.delete(kinds.Pod, world.claimedNames()[0]);
    expect(provisioned(world)).toEqual(["False", "ProvisionedWarming", 1, 2, 2]);
    await world.clock.advance(world.loadMs);
    expect(provisioned(world)).toEqual(["True", "ProvisionedSatisfied", 2, 2, 2]);

    await world.edit({ provisionedConcurrency: null });
    expect(provisioned(world)).toEqual(["False", "ProvisionedDisabled", 0, 0, 0]);
  });

  it("does not count a pod while it is unready", async () => {
    const world = await startWorld({ fn: warm(2) });
    await world.clock.advance(5000);
    const counts = [];
    for (const isReady of [false, true]) {
      world.cluster.pods.setReady(named(world.claimedNames()[0]), isReady);
      await world.clock.advance();
      counts.push(statusOf(world).provisionedReady);
    }
    expect(counts).toEqual([1, 2]);
  });

  it("is not written again for a burst, for idleness or after a restart", async () => {
    const world = await startWorld({ fn: warm(2) });
    await world.clock.advance(15_000);
    const before = statusWrites(world).length;
    await world.clock.runUntil(Promise.all([1, 2, 3].map(() => world.request(3000))));
    await world.clock.advance(600_000);
    expect(statusWrites(world)).toHaveLength(before);
    await world.stop();
    await world.start();
    expect(statusWrites(world)).toEqual([]);
  });

  it("says that the executor's limit cuts the floor, which fills a few pods at a time", async () => {
    const provisioning = { maxPerFunction: 3, maxStartsPerFunction: 2 };
    const world = await startWorld({ fn: warm(9), provisioning });
    const starts = [];
    world.executor.on("coldStart", ({ forWarmFloor }) => starts.push(forWarmFloor));
    expect(world.state().starting).toBe(2);
    await world.clock.advance(5000);
    expect(provisioned(world)).toEqual(["True", "ProvisionedClamped", 3, 3, 9]);
    expect(starts).toEqual([true, true, true]);
  });

  it("follows a window, whose edges are events", async () => {
    const world = await startWorld();
    await world.clock.advance(3_660_000 - (world.clock.now() % 3_600_000));
    const sizes = [];
    world.executor.on("warmWindowChanged", ({ size }) => sizes.push(size));
    await world.edit(warm(2, [{ start: "TZ=UTC 10 * * * *", duration: "5m", target: 1 }]));
    await world.clock.advance(600_000);
    expect(provisioned(world)).toEqual(["True", "ProvisionedSatisfied", 1, 1, 2]);
    await world.clock.advance(600_000);
    expect(sizes).toEqual([1, 2]);
  });

  it("is left out, with one warning, where provisioning is turned off", async () => {
    const world = await startWorld({ fn: warm(2), provisioning: { enabled: false } });
    await world.patch(kinds.Function, "hello", { metadata: { labels: { team: "a" } } });
    await world.clock.advance(5000);
    expect([world.loads, statusOf(world)]).toEqual([[], undefined]);
    expect(world.warnings).toMatchObject([
      { object: "Function default/hello", message: expect.stringMatching(/^spec.provisionedC/) },
    ]);
  });
});
