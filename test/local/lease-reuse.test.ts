import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { ManualClock } from "@fnexec/core/testing";
import { MemoryCatalog, createExecutor } from "@fnexec/executor";
import { connectExecutor, createHandler } from "@fnexec/http";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { describe, expect, it, onTestFinished } from "vitest";

/** A leader with one function, `hello`. Its clients' clocks stand still, so all their calls are steady. */
async function setUp(spec = {}, options = {}) {
  const cluster = await startLocalCluster({ pods: {} });
  onTestFinished(() => cluster.stop());
  const catalog = new MemoryCatalog();
  const runtime = { image: "x" };
  catalog.putEnvironment({ name: "node", spec: { version: 3, poolsize: 3, runtime } });
  const put = (name, more = {}) =>
    catalog.putFunction({ name, spec: { environment: { name: "node" }, ...spec, ...more } });
  put("hello");
  const types = [poolmgr({ specializer: { specialize: async () => {} } })];
  const executor = createExecutor({ kube: cluster.kube, catalog, types, ...options });
  onTestFinished(() => executor.stop({ drainTimeoutMs: 0 }));
  await executor.start();
  const ended = [];
  executor.on("leaseEnded", (event) => ended.push(event));

  const leaderClock = new ManualClock();
  const handler = createHandler({ executor, clock: leaderClock });
  const paths = [];
  const front = { handle: handler };
  const server = createServer((request, response) => {
    paths.push(request.url);
    front.handle(request, response);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  function connect(more = {}) {
    const clock = new ManualClock();
    const client = connectExecutor({ urls: [url], clock, ...more });
    onTestFinished(() => client.close());
    return Object.assign(client, { clock });
  }
  const count = (route) => paths.filter((path) => path === `/leases/${route}`).length;
  const slotsOut = () => executor.services.list().reduce((sum, { leases }) => sum + leases, 0);

  /** Leaves the client with one idle lease, which the leader has heard it watch. */
  async function makeSteady(client, fn = "hello", call = {}) {
    const [watches, slots] = [count("watch"), slotsOut()];
    for (let plain = 0; plain < 2; plain++) {
      await callOnce(client, fn, call);
      await expect.poll(slotsOut, { interval: 2 }).toBe(slots);
    }
    const lease = await callOnce(client, fn, call);
    await expect.poll(() => count("watch"), { interval: 2 }).toBeGreaterThan(watches);
    expect(slotsOut()).toBe(slots + 1);
    return lease;
  }
  const world = { executor, catalog, put, ended, server, url, handler, front, leaderClock, paths };
  return { ...world, connect, count, slotsOut, makeSteady };
}

async function callOnce(client, fn = "hello", call = {}) {
  const lease = await client.acquire(fn, call);
  lease.release();
  return lease;
}

describe("steady calls from a replica", () => {
  it("ask the leader nothing, and each is metered once", async () => {
    const { connect, makeSteady, paths, ended, slotsOut, leaderClock } = await setUp();
    const client = connect();
    const { pod } = await makeSteady(client);
    const asked = paths.length;
    const callFor = async (ms) => {
      const lease = await client.acquire("hello");
      await client.clock.advance(ms);
      lease.release();
      lease.release();
    };
    for (let call = 1; call <= 50; call++) await callFor(call);
    expect(paths).toHaveLength(asked);

    await expect.poll(() => leaderClock.advance(1000).then(() => ended.length)).toBe(53);
    await callFor(51);
    await client.clock.advance(250);
    await expect.poll(slotsOut).toBe(0);
    expect(ended.slice(3)).toMatchObject(
      Array.from({ length: 51 }, (_, index) => ({
        pod,
        waitedMs: 0,
        coldStartMs: 0,
        heldMs: index + 1,
        outcome: "released",
      })),
    );
  });

  it("report after a thousand calls at the latest", async () => {
    const { connect, makeSteady, ended } = await setUp();
    const client = connect();
    await makeSteady(client);
    for (let call = 0; call < 999; call++) await callOnce(client);
    await expect.poll(() => ended.length).toBe(1002);
  });

  it("never share a lease between running calls, or between keys", async () => {
    const { connect, makeSteady } = await setUp();
    const client = connect();
    const { address } = await makeSteady(client, "hello", { affinityKey: "a" });
    const others = [await callOnce(client), await callOnce(client, "hello", { affinityKey: "b" })];
    const again = () => client.acquire("hello", { affinityKey: "a" });
    const [first, second] = [await again(), await again()];
    expect(first.address).toBe(address);
    expect([second, ...others].map((it) => it.address)).not.toContain(address);
  });

  it("keep the limit and take turns when there are more callers than slots", async () => {
    const { connect, executor, ended } = await setUp({ concurrency: 1, requestsPerPod: 2 });
    const clients = [connect(), connect()];
    const served = [0, 0, 0];
    let [running, most] = [0, 0];
    const callers = [...clients, executor].flatMap((client, index) =>
      [0, 1].map(async () => {
        // Every caller goes on until the last has been served enough.
        while (Math.min(...served) < 20) {
          const lease = await client.acquire("hello");
          most = Math.max(most, ++running);
          await new Promise(setImmediate);
          running--;
          served[index]++;
          lease.release();
        }
      }),
    );
    await Promise.all(callers);
    await Promise.all(clients.map((client) => client.close()));
    expect([most, ended.length]).toEqual([2, served[0] + served[1] + served[2]]);
  });

  it("each ask the leader if the option says so, or the pod is for one call", async () => {
    const { connect, put, count } = await setUp();
    put("once", { onceOnly: true });
    const [plain, client] = [connect({ reuseLeases: false }), connect()];
    const pods = new Set();
    for (let call = 0; call < 5; call++) {
      await callOnce(plain);
      pods.add((await callOnce(client, "once")).pod.uid);
    }
    expect([pods.size, count("acquire"), count("watch")]).toEqual([5, 10, 0]);
  });
});

describe("an idle lease", () => {
  it.each([{}, { wait: false }])("goes to a caller that needs its slot, with %j", async (call) => {
    const { connect, makeSteady } = await setUp({ concurrency: 1 });
    const { address } = await makeSteady(connect());
    expect((await connect().acquire("hello", call)).address).toBe(address);
  });

  it("does not use up its group's calls, though a running call does", async () => {
    const groups = { of: () => "team", limits: () => ({ maxRequests: 1 }) };
    const { connect, makeSteady, executor, put } = await setUp({}, { groups });
    put("other");
    const client = connect();
    await makeSteady(client);
    await callOnce(executor, "other");
    await makeSteady(client);
    await client.acquire("hello");
    await expect(executor.acquire("other")).rejects.toMatchObject({ code: "capacity_exceeded" });
  });

  it.each(
    Object.entries({
      "an edit": ({ put }) => put("hello", { package: { functionName: "other" } }),
      "a new timeout": ({ put }) => put("hello", { functionTimeout: 5 }),
      "a deletion": ({ catalog }) => catalog.deleteFunction("hello"),
      "a retirement": ({ executor }) => executor.services.retire("hello"),
      "a forced retirement": ({ executor }) => executor.services.retire("hello", { force: true }),
      "another caller's failed dial": async ({ executor }) =>
        (await executor.acquire("hello")).fail("unreachable"),
      "the leader's stop": ({ executor }) => executor.stop(),
    }),
  )("is given back after %s", async (_, change) => {
    const world = await setUp({ requestsPerPod: 2 });
    await world.makeSteady(world.connect());
    await change(world);
    await expect.poll(() => world.count("release")).toBe(3);
  });

  it("is not reused once its own client has retired the pod", async () => {
    const { connect, makeSteady } = await setUp();
    const client = connect();
    const { pod } = await makeSteady(client);
    await client.services.retire("hello");
    expect((await callOnce(client)).pod.uid).not.toBe(pod.uid);
  });

  it("is not reused once a call to its pod has failed, and the fault is metered", async () => {
    const { connect, makeSteady, ended } = await setUp({ requestsPerPod: 2 });
    const client = connect();
    const { pod } = await makeSteady(client);
    const [failing, other] = [await client.acquire("hello"), await client.acquire("hello")];
    other.release();
    await client.clock.advance(7);
    failing.fail("unreachable");
    await expect.poll(() => ended).toHaveLength(5);
    expect(ended.filter(({ outcome }) => outcome !== "released")).toMatchObject([
      { outcome: "unreachable", heldMs: 7 },
    ]);
    expect((await callOnce(client)).pod.uid).not.toBe(pod.uid);
  });

  it("follows an alias, and a split alias chooses for every call", async () => {
    const { connect, makeSteady, catalog, put, slotsOut, count } = await setUp();
    catalog.putVersion({ function: "hello", name: "v1" });
    put("hello", { package: { functionName: "other" } });
    catalog.putVersion({ function: "hello", name: "v2" });
    const point = (to) => catalog.putAlias({ function: "hello", name: "prod", ...to });
    point({ version: "v1" });
    const client = connect();
    expect((await makeSteady(client, "hello:prod")).version).toBe("v1");
    point({ version: "v2" });
    await expect.poll(slotsOut).toBe(0);
    expect((await makeSteady(client, "hello:prod")).version).toBe("v2");

    point({ version: "v2", secondaryVersion: "v1", weight: 99 });
    await expect.poll(slotsOut).toBe(0);
    const asked = count("acquire");
    for (let call = 0; call < 10; call++) await callOnce(client, "hello:prod");
    expect(count("acquire")).toBe(asked + 10);
  });
});

describe("when one side goes", () => {
  it("a replica stops reusing at once if its leader's connection breaks", async () => {
    const { connect, makeSteady, server, slotsOut, ended } = await setUp();
    await makeSteady(connect());
    const broken = once(server, "request");
    server.closeAllConnections();
    const [request] = await broken;
    expect(request.url).toBe("/leases/release");
    await expect.poll(() => [slotsOut(), ended.length]).toEqual([0, 3]);
  });

  it("a release is sent again if its kept-alive connection was closed", async () => {
    const { connect, server, slotsOut } = await setUp();
    const lease = await connect().acquire("hello");
    await new Promise((resolve) => setImmediate(resolve)); // The connection returns to the client's pool.
    server.closeAllConnections();
    lease.release();
    await expect.poll(slotsOut).toBe(0);
  });

  it("a replica stops reusing after three seconds of silence", async () => {
    const { connect, makeSteady, count } = await setUp();
    const client = connect();
    await makeSteady(client);
    for (let elapsed = 100; elapsed <= 3000; elapsed += 100) {
      expect(count("acquire")).toBe(3);
      await client.clock.advance(100);
      await callOnce(client);
    }
    expect(count("acquire")).toBe(4);
  });

  it("a leader takes the lease of a silent replica back after 30 s", async () => {
    const { connect, makeSteady, front, leaderClock, slotsOut, ended } = await setUp();
    await makeSteady(connect());
    await expect.poll(() => leaderClock.pendingTimers).toBe(2);
    const { handle } = front;
    front.handle = () => {};
    await leaderClock.advance(29_999);
    expect(slotsOut()).toBe(1);
    await leaderClock.advance(1);
    expect([slotsOut(), ended.at(-1).outcome]).toEqual([0, "abandoned"]);
    front.handle = handle;
  });
});

describe("the routes", () => {
  const metadata = { name: "hello" };
  const poster = (url) => (route, body) =>
    fetch(`${url}/leases/${route}`, { method: "POST", body: JSON.stringify(body) });

  it("grant a lease for one call to a client from before reuse", async () => {
    const { url, ended } = await setUp();
    const grant = await (await poster(url)("acquire", { metadata })).json();
    expect(grant).not.toHaveProperty("isReusable");
    await poster(url)("release", { id: grant.id, address: grant.address });
    expect(ended).toMatchObject([{ outcome: "released" }]);
  });

  it("are not watched at a leader from before reuse", async () => {
    const { connect, front, executor, count } = await setUp();
    const answer = async (request, response) => {
      await text(request);
      if (request.url !== "/leases/acquire") return response.end();
      response.end(JSON.stringify({ id: "1", ...(await callOnce(executor)) }));
    };
    front.handle = (request, response) => void answer(request, response);
    const client = connect();
    for (let call = 0; call < 5; call++) await callOnce(client);
    await client.close();
    expect(["acquire", "release", "watch"].map(count)).toEqual([5, 5, 0]);
  });

  it("meter a call once, however often it is reported, and refuse nonsense", async () => {
    const { url, ended } = await setUp();
    const post = poster(url);
    const { id, address } = await (await post("acquire", { metadata, holder: "h" })).json();
    const lease = (first, heldMs) => ({ id, address, calls: { first, heldMs } });
    const leases = [lease(0, [1, 2]), { id: "unknown", address }];
    expect(await (await post("watch", { holder: "h", leases })).json()).toEqual(["unknown"]);
    for (const bad of [lease(-1, []), lease(2, [-1]), lease(2, ["1"]), lease(2, 3)]) {
      expect((await post("release", bad)).status).toBe(400);
    }
    expect((await post("watch", { leases })).status).toBe(400);
    await post("release", lease(0, [1, 2, 3]));
    await post("release", lease(0, [1, 2, 3, 4]));
    expect(ended.map(({ heldMs }) => heldMs)).toEqual([1, 2, 3]);
  });
});
