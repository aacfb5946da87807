import { container } from "@fnexec/container";
import { poolmgr } from "@fnexec/poolmgr";
import { describe, expect, it } from "vitest";
import { times, track } from "../pools/world.ts";
import { startApp } from "./world.ts";

/** A function belongs to the group that its name starts with. */
async function startWithGroups(limits) {
  const groups = { of: ({ metadata }) => metadata.name.split("-")[0], limits };
  const app = await startApp({ groups });
  for (const name of ["red-a", "red-b", "blue-a"]) app.put(name, { idletimeout: 600 });
  return app;
}

describe("a group's pod limit", () => {
  const twoPods = () => ({ maxPods: 2 });

  it("holds across its functions, serves them all, and limits no other group", async () => {
    const app = await startWithGroups(twoPods);
    let most = 0;
    app.executor.on("serviceAdded", () => {
      most = Math.max(most, app.executor.services.list({ group: "red" }).length);
    });
    const names = ["red-a", "red-b", "blue-a"].flatMap((name) => times(4, () => name));
    await app.clock.runUntil(Promise.all(names.map((name) => app.request(3000, name))), 60_000);
    expect([most, app.serving({ group: "blue" }).length]).toEqual([2, 2]);
  });

  it("gives an idle pod's room to another function of the group", async () => {
    const app = await startWithGroups(() => ({ maxPods: 1 }));
    const removed = app.eventsOf("serviceRemoved");
    await app.call("red-a");
    await app.call("red-b", { wait: false });
    expect(removed).toMatchObject([{ reason: "evicted", state: { function: { name: "red-a" } } }]);
  });

  it("gives a function its turn beside one whose queue never empties", async () => {
    const app = await startWithGroups(twoPods);
    const busy = Promise.all(times(200, () => app.request(500, "red-a")));
    await app.clock.advance(1000);
    await app.clock.runUntil(app.request(1, "red-b"), 7000);
    expect(await app.clock.runUntil(busy)).toHaveLength(200);
  });

  it("gives a caller a pod although a sibling's floor holds them all", async () => {
    const app = await startWithGroups(twoPods);
    app.put("red-a", { provisionedConcurrency: { target: 5 } });
    await app.clock.advance(1000);
    await app.clock.runUntil(app.request(1, "red-b"), 7000);
    expect(app.serving({ function: "red-a" })).toHaveLength(1);
  });

  it("gives an affinity key the room of its own function's idle pod", async () => {
    const app = await startWithGroups(() => ({ maxPods: 1 }));
    await app.call("red-a");
    const pod = await app.call("red-a", { affinityKey: "k" });
    expect(app.serving()).toEqual([pod]);
  });

  it("evicts nothing for a caller that its function's own limit refuses", async () => {
    const app = await startWithGroups(twoPods);
    app.put("red-a", { concurrency: 1 });
    await app.call("red-b");
    await app.acquire("red-a");
    await expect(app.acquire("red-a", { wait: false })).rejects.toThrow("no more may start");
    expect(app.serving()).toHaveLength(2);
  });

  it("refuses at once at 0, and fills a floor soon after it is raised", async () => {
    let maxPods = 0;
    const app = await startWithGroups(() => ({ maxPods, maxRequests: null }));
    app.put("red-a", { provisionedConcurrency: { target: 3 } });
    await expect(app.executor.acquire("red-b")).rejects.toThrow("its group has all the pods");
    maxPods = 10;
    await app.clock.advance(3000);
    expect(app.serving()).toHaveLength(3);
  });

  it("leaves Deployments to their own limit", async () => {
    const groups = { of: () => "red", limits: () => ({ maxPods: 0 }) };
    const app = await startApp({ groups, types: [container()] });
    const podspec = { containers: [{ name: "web", image: "web", ports: [{ containerPort: 80 }] }] };
    const InvokeStrategy = { ExecutionStrategy: { ExecutorType: "container", MaxScale: 3 } };
    app.catalog.putFunction({ name: "web", spec: { podspec, InvokeStrategy } });
    expect((await app.acquire("web")).kind).toBe("service");
  });

  it("counts a busy pool pod of a function that has moved to a Deployment", async () => {
    const groups = { of: () => "red", limits: () => ({ maxPods: 1 }) };
    const specializer = { async specialize() {} };
    const app = await startApp({ groups, types: [poolmgr({ specializer }), container()] });
    for (const name of ["moved", "other"]) app.put(name);
    const lease = await app.acquire("moved");
    const podspec = { containers: [{ name: "web", image: "web", ports: [{ containerPort: 80 }] }] };
    app.put("moved", {
      podspec,
      InvokeStrategy: { ExecutionStrategy: { ExecutorType: "container" } },
    });
    const other = track(app.executor.acquire("other"));
    await app.clock.advance(10_000);
    expect(other.value).toBeUndefined();
    lease.release();
    await app.clock.advance(1000);
    expect(other.value.kind).toBe("pod");
  });

  it("spares pods that hold state or are kept warm, and says why it refuses", async () => {
    const app = await startWithGroups(twoPods);
    app.put("red-a", { provisionedConcurrency: { target: 1 } });
    await app.clock.advance(5000);
    await app.call("red-a", { affinityKey: "k" });
    await expect(app.acquire("red-b", { wait: false })).rejects.toMatchObject({
      code: "capacity_exceeded",
      message: expect.stringContaining("group"),
    });
    expect(app.serving()).toHaveLength(2);
  });
});

it("refuses a group's calls past its limit, until one ends in any way", async () => {
  const app = await startWithGroups(() => ({ maxRequests: 2 }));
  const refusal = { code: "capacity_exceeded" };
  const lease = await app.acquire("red-a");
  const { address } = await app.clock.runUntil(app.executor.addresses.checkOut("red-b"));
  await expect(app.executor.acquire("red-a")).rejects.toMatchObject(refusal);
  await app.call("blue-a");

  lease.release();
  await app.kill(app.podAt(address).metadata.name);
  await app.clock.runUntil(Promise.all(["red-a", "red-b"].map((it) => app.executor.acquire(it))));
  await expect(app.executor.acquire("red-a")).rejects.toMatchObject(refusal);
});

it("fails only the group whose limits cannot be read", async () => {
  const app = await startWithGroups((group) => (group === "red" ? { maxPods: "many" } : undefined));
  await expect(app.acquire("red-a")).rejects.toMatchObject({ code: "capacity_exceeded" });
  expect(await app.call("blue-a")).toBe(app.serving()[0]);
  expect(app.warnings[0]).toMatchObject({ object: "Group red" });
});

it("tells queueing, cold starts and running time apart", async () => {
  const app = await startWithGroups();
  app.put("red-a", { concurrency: 1 });
  const ended = app.eventsOf("leaseEnded");
  await app.clock.runUntil(Promise.all([app.request(300, "red-a"), app.request(500, "red-a")]));
  (await app.acquire("red-a")).fail("unreachable");
  const call = { function: { name: "red-a" }, group: "red", pod: { name: app.loads[0].pod } };
  expect(ended).toMatchObject([
    { ...call, waitedMs: 100, coldStartMs: 100, heldMs: 300, outcome: "released" },
    { ...call, waitedMs: 400, coldStartMs: 100, heldMs: 500, outcome: "released" },
    { ...call, waitedMs: 0, coldStartMs: 0, heldMs: 0, outcome: "unreachable" },
  ]);
});

it("marks a slot that a router never gave back", async () => {
  const app = await startWithGroups();
  const ended = app.eventsOf("leaseEnded");
  await app.clock.runUntil(app.executor.addresses.checkOut("red-a"));
  await app.clock.advance(100_000);
  expect(ended).toMatchObject([{ heldMs: 90_000, outcome: "abandoned" }]);
});

it("accounts for a pod's time up to a hand-over, and from there to its end", async () => {
  const app = await startWithGroups();
  const before = app.eventsOf("podEnded");
  await app.call("red-a");
  await app.clock.advance(5000);
  await app.stop();
  await app.restart();
  const after = app.eventsOf("podEnded");
  await app.clock.advance(700_000);
  expect([...before, ...after]).toMatchObject([
    { group: "red", lifetimeMs: 5000, reason: "handed_over" },
    { group: "red", lifetimeMs: 600_000, reason: "idle" },
  ]);
});

it("asks for a function's group again when it is put again", async () => {
  const groups = new Map();
  const app = await startApp({ groups: { of: (fn) => groups.get(fn.metadata.name).name } });
  app.put("report");
  await expect(app.acquire("report")).rejects.toMatchObject({ code: "internal" });
  groups.set("report", { name: "red" });
  app.put("report");
  await app.call("report");
  expect(app.executor.services.list()).toMatchObject([{ group: "red" }]);
});
