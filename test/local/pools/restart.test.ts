import { kinds } from "@fnexec/core";
import { withFetcher } from "@fnexec/workloads";
import { describe, expect, it } from "vitest";
import { createWorld, named, startWorld, times } from "./world.ts";

const uids = (objects) => objects.map(({ metadata }) => metadata.uid).sort();

describe("a restart", () => {
  it("with a new fetcher image deletes none of 20 loaded pods, one of them unready, and keeps every pool", async () => {
    const world = await createWorld();
    const withImage = (image) => ({
      strategy: {
        specializer: { ...world.specializer, preparePod: (pod) => withFetcher(pod, { image }) },
      },
    });
    await world.start(withImage("fetcher:1"));
    const loaded = [];
    for (const index of times(20, String)) {
      await world.addEnvironment(`env-${index}`, { poolsize: 1 });
      await world.deploy({
        name: `fn-${index}`,
        environment: { name: `env-${index}` },
        idletimeout: 600,
      });
      loaded.push(await world.call(`fn-${index}`));
    }
    const pools = uids(world.pools());
    world.crash();
    world.cluster.pods.setReady(named(loaded[0]), false);
    await world.start(withImage("fetcher:2"));
    world.cluster.pods.setReady(named(loaded[0]), true);
    await world.clock.advance(60_000);

    for (const [index, pod] of loaded.entries()) expect(await world.call(`fn-${index}`)).toBe(pod);
    expect([world.loads.length, uids(world.pools())]).toEqual([20, pools]);
    expect(new Set(world.unclaimed().map(({ spec }) => spec.containers[1].image))).toEqual(
      new Set(["fetcher:2"]),
    );
  });

  it("serves from adopted pods at once, and reaps them an idle timeout later", async () => {
    const world = await startWorld();
    const pod = await world.call();
    await world.clock.advance(9000);
    await world.stop();
    await world.clock.runUntil(world.build().start());
    expect(world.state().services).toMatchObject([{ name: pod, valid: true }]);
    await world.clock.advance(9900);
    expect(world.claimedNames()).toEqual([pod]);
    await world.clock.advance(200);
    expect(world.claimed()).toEqual([]);
  });

  it("after a clean stop deletes nothing and changes no Deployment", async () => {
    const world = await startWorld({ fn: { idletimeout: 600 } });
    (await world.acquire()).release();
    await world.stop();
    await world.clock.advance(1000);
    const pods = uids(world.pods());
    await world.start();
    await world.clock.advance(300_000);
    expect(uids(world.pods())).toEqual(pods);
    expect(world.writes().filter(({ kind }) => kind === "Deployment")).toEqual([]);
  });

  it("after a crash between a load and its claim never gives that pod to another function", async () => {
    const world = await startWorld();
    await world.deploy({ name: "other" });
    world.crash();
    world.ask();
    await world.clock.advance(200);
    const [{ pod }] = world.loads;
    expect(world.unclaimed()).toContain(world.pod(pod));
    await world.start();
    await world.clock.runUntil(Promise.all(times(5, () => world.request(5000, "other"))));
    expect(world.loads.filter((load) => load.pod === pod)).toHaveLength(1);
    expect(world.pod(pod)).toBeUndefined();
  });

  it.each(["conflict", "timeout"])("retries after a %s, and deletes nothing", async (fail) => {
    const world = await startWorld({ fn: { idletimeout: 600 } });
    const pod = await world.call();
    await world.stop();
    await world.patch(kinds.Environment, "node", { spec: { poolsize: 4 } });
    world.build();
    for (const verb of ["update", "patch"]) world.api.inject({ verb, fail, times: 6 });
    await world.clock.runUntil(world.executor.start());
    await world.clock.advance(60_000);
    expect([await world.call(), world.warm().length]).toEqual([pod, 4]);
    expect(world.writes().filter(({ verb }) => verb === "delete")).toEqual([]);
  });

  it.each(["Environment", "Function"])(
    "with a cache that lacks the %s destroys nothing",
    async (kind) => {
      const world = await startWorld({ fn: { idletimeout: 600 } });
      const pod = await world.call();
      await world.stop();
      const { api } = (world.build(), world);
      const list = api.list.bind(api);
      api.list = async (of, options) => ({
        ...(await list(of, options)),
        ...(of.kind === kind && { items: [] }),
      });
      await world.clock.runUntil(world.executor.start());
      await world.clock.advance(130_000);
      expect(world.writes().filter(({ verb }) => verb === "delete")).toEqual([]);
      expect(await world.call()).toBe(pod);
    },
  );

  it("takes in what it missed: an edit, a changed Secret, a deletion", async () => {
    const world = await createWorld();
    await world.kube.create(kinds.Secret, {
      metadata: named("login"),
      stringData: { password: "1" },
    });
    await world.start();
    const names = ["edited", "rotated", "deleted", "untouched"];
    for (const name of names) {
      await world.deploy({
        name,
        idletimeout: 600,
        secrets: name === "rotated" ? [{ name: "login" }] : [],
      });
      await world.call(name);
    }
    await world.stop();
    await world.edit({ functionTimeout: 5 }, "edited");
    await world.patch(kinds.Secret, "login", { stringData: { password: "2" } });
    await world.delete(kinds.Function, "deleted");
    await world.start();
    expect(names.filter((name) => world.claimed(name).length > 0)).toEqual(["untouched"]);
  });

  it("with 1,000 functions is ready as soon as caches are synced, whatever never starts", async () => {
    const world = await startWorld({ fn: { idletimeout: 600 } });
    const pod = await world.call();
    await world.stop();
    world.cluster.pods.failImage("missing");
    await world.addEnvironment("broken", { runtime: { image: "missing" } });
    for (let index = 0; index < 1000; index++) {
      const spec = { environment: { name: index < 10 ? "broken" : "node" } };
      await world.kube.create(kinds.Function, { metadata: named(`fn-${index}`), spec });
    }
    world.build({ finalizer: true });
    world.api.inject({ verb: "patch", kind: "Function", delayMs: 1000 });
    await world.clock.runUntil(world.executor.start(), 0);
    expect(world.podAt((await world.executor.acquire("hello")).address).metadata.name).toBe(pod);
  });

  it("sweeps no pod away while slow reconciles have yet to reach its function", async () => {
    const world = await startWorld();
    const names = times(100, (index) => `fn-${index}`);
    for (const name of names) await world.deploy({ name, idletimeout: 600 });
    const callAll = () =>
      world.clock.runUntil(Promise.all(names.map((name) => world.request(0, name))));
    const pods = await callAll();
    await world.clock.advance(10_000);
    await world.stop();
    world.build({ finalizer: true, sweep: { intervalMs: 1000 } });
    world.api.inject({ verb: "patch", kind: "Function", delayMs: 5000 });
    await world.clock.runUntil(world.executor.start(), 0);
    await world.clock.advance(120_000);
    expect(world.writes().filter(({ verb }) => verb === "delete")).toEqual([]);
    expect(await callAll()).toEqual(pods);
  });

  it("with adopt: false removes what earlier instances made", async () => {
    const world = await startWorld();
    const [pod, pools] = [await world.call(), uids(world.pools())];
    await world.stop();
    await world.start({ adopt: false });
    expect(world.pod(pod)).toBeUndefined();
    expect(world.pools()).toHaveLength(1);
    expect(uids(world.pools())).not.toEqual(pools);
    expect(await world.call()).toBeDefined();
  });
});

it("serves warm traffic without the API server, and says why it cannot start more", async () => {
  const world = await startWorld();
  for (const name of ["first", "second", "cold"]) await world.deploy({ name });
  const pod = await world.call();
  await world.clock.advance(2000);
  const restore = world.api.outage();
  for (let second = 0; second < 30; second++) {
    expect(await world.clock.runUntil(world.request(1000))).toBe(pod);
  }
  // Only the two reserved pods can be used without the API server.
  await world.acquire("first");
  await world.acquire("second");
  await expect(world.acquire("cold")).rejects.toMatchObject({
    code: "cluster_unavailable",
    retryable: true,
  });
  restore();
  expect(await world.call("cold")).toBeDefined();
});

describe("leader election", () => {
  const candidate = (identity) => ({ leaderElection: { namespace: "default", identity } });
  async function pair() {
    const world = await createWorld();
    await world.deploy({ idletimeout: 600 });
    const leader = await world.start(candidate("one"));
    const pod = await world.call();
    return { world, pod, leader, standby: await world.start(candidate("two")) };
  }

  it("keeps a standby from writing, and has it name the leader", async () => {
    const { world, standby } = await pair();
    await world.clock.advance(60_000);
    await expect(standby.executor.acquire("hello")).rejects.toMatchObject({
      code: "not_leader",
      leader: "one",
    });
    expect([standby.executor.state, world.writes(standby.api)]).toEqual(["standby", []]);
  });

  it("hands over at once after a clean stop, without listing again", async () => {
    const { world, pod, leader, standby } = await pair();
    const calls = await world.callsDuring(async () => {
      await world.stop(leader.executor);
      await world.clock.advance();
    });
    expect([standby.executor.state, await world.call()]).toEqual(["ready", pod]);
    expect(calls.filter((call) => call.startsWith("list"))).toEqual([]);
  });

  it("has a leader that cannot renew stop writing, and serve warm traffic until it sees another", async () => {
    const { world, pod, leader, standby } = await pair();
    await world.stop(standby.executor);
    await world.deploy({ name: "cold" });
    const mend = leader.api.inject({ kind: "Lease", verb: "update", fail: "server_error" });
    await world.clock.advance(11_000);
    const lease = await leader.executor.acquire("hello");
    await expect(world.clock.runUntil(leader.executor.acquire("cold"))).rejects.toMatchObject({
      code: "not_leader",
    });
    expect([world.podAt(lease.address).metadata.name, world.loads.length]).toEqual([pod, 1]);

    const heir = await world.start(candidate("three"));
    await world.clock.advance(20_000);
    await expect(leader.executor.acquire("hello")).rejects.toMatchObject({
      code: "not_leader",
      leader: "three",
    });
    lease.release();
    mend();
    await world.stop(heir.executor);
    await world.clock.advance(5000);
    expect((await leader.executor.acquire("hello")).address).toBe(lease.address);
  });
});
