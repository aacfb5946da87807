import { KubeError, kinds } from "@fnexec/core";
import { expect, it, vi } from "vitest";
import { buildExecutor, startExecutor, strategyAt } from "./stand-ins.ts";

const good = strategyAt([1]);
const never = () => new Promise(() => {});
const boom = () => {
  throw new Error("boom");
};
const outcome = (promise) => promise.catch((error) => error);

/** The good strategy, with `start` in front of its `getFuncSvc`. */
const startingWith = (start, methods = {}) => ({
  name: "poolmgr",
  create(host) {
    const type = strategyAt([1], methods).create(host);
    const getFuncSvc = async (request) => (await start(request)) ?? type.getFuncSvc(request);
    return { ...type, getFuncSvc };
  },
});

async function started(options) {
  const built = await buildExecutor({ types: [good], ...options });
  await built.clock.runUntil(built.executor.start());
  return built;
}

it.for([undefined, { of: ({ metadata }) => metadata.name }])(
  "starts functions of one Environment while another's starts hold every turn, with the groups %o",
  async (groups) => {
    const isStuck = ({ fn }) => fn.spec.environment?.name === "gpu";
    const types = [startingWith((request) => (isStuck(request) ? never() : undefined))];
    const { executor, catalog, clock } = await started({ types, groups, maxColdStarts: 4 });
    for (const name of ["a", "b", "c", "d", "e"]) {
      catalog.putFunction({ name, spec: { environment: { name: "gpu" } } });
      for (const _ of [1, 2]) void outcome(executor.acquire(name));
    }
    await clock.advance();
    const lease = await clock.runUntil(executor.acquire("hello"), 1);
    expect(lease.address).toBe("127.0.0.1:1");
  },
);

it("bounds the reads that calls of unknown names cause, and still finds new functions later", async () => {
  const { executor, catalog, clock } = await started();
  const read = vi.spyOn(catalog, "readFunction");
  const calls = Array.from({ length: 2000 }, (_, index) => outcome(executor.acquire(`f${index}`)));
  const codes = (await Promise.all(calls)).map(({ code }) => code);
  expect(new Set(codes)).toEqual(new Set(["unknown_function"]));
  expect(read.mock.calls.length).toBeLessThan(120);
  expect(await calls.at(-1)).toMatchObject({ retryable: true });

  await clock.advance(5000);
  const metadata = { namespace: "default", name: "new", uid: "new", resourceVersion: "1" };
  read.mockResolvedValue({ metadata, spec: {} });
  expect((await executor.acquire("new")).address).toBe("127.0.0.1:1");
});

it.for(["reconcileFunction", "stop"])("gives up its Lease although %s hangs", async (hook) => {
  const types = [strategyAt([1], { [hook]: never })];
  const leaderElection = { namespace: "default", identity: "a" };
  const { executor, cluster, clock } = await started({ types, leaderElection });
  await clock.advance(1000);
  await clock.runUntil(executor.stop(), 6000);
  expect(cluster.store.list(kinds.Lease)[0].spec.holderIdentity).toBe("");
});

it("reads other names while many callers wait for one whose read hangs", async () => {
  const { executor, catalog, clock } = await started();
  catalog.readFunction = async ({ name }) => (name === "hung" ? never() : undefined);
  for (let callers = 0; callers < 20; callers++) void outcome(executor.acquire("hung"));
  const error = await clock.runUntil(outcome(executor.acquire("other")), 1);
  expect(error).toMatchObject({ code: "unknown_function", retryable: false });
});

it("answers a caller whose catalog never does", async () => {
  const { executor, catalog, clock } = await started();
  catalog.readFunction = never;
  const error = await clock.runUntil(outcome(executor.acquire("other")), 31_000);
  expect(error).toMatchObject({ code: "timeout", phase: "lookup" });
});

it.for([
  ["logger", { debug: boom, info: boom, warn: async () => boom(), error: boom }],
  ["keepAlive", { plan: boom, recordCall: boom, forget: boom }],
  ["keepAlive", { plan: () => 7 }],
  ["keepAlive", { plan: async () => boom() }],
])("serves, reaps and deletes whatever its %s does", async ([option, broken]) => {
  const { executor, catalog, clock, services } = await started({ [option]: broken });
  (await executor.acquire("hello")).release();
  await clock.advance(601_000);
  expect(services()).toEqual([]);
  catalog.deleteFunction("hello");
  await executor.settled();
  expect(executor.snapshot().functions).toEqual([]);
});

it.for([boom, () => undefined])(
  "retires a pod that the network cannot resolve",
  async (resolve) => {
    const retire = vi.fn(async () => {});
    const types = [strategyAt([1], { retire })];
    const { executor } = await started({ types, network: { resolve } });
    await expect(executor.acquire("hello")).rejects.toMatchObject({ code: "unreachable" });
    await executor.settled();
    expect(retire).toHaveBeenCalledOnce();
  },
);

it("takes a snapshot although a strategy cannot describe its pools", async () => {
  const { executor } = await startExecutor(strategyAt([1], { describePools: boom }));
  expect(executor.snapshot()).toMatchObject({ pools: [], functions: [{ name: "hello" }] });
});

it("lets other callbacks run while an Environment's edit reaches 5,000 functions", async () => {
  let reconciled = 0;
  const types = [
    strategyAt([1], {
      reconcileFunction: async () => {
        reconciled++;
      },
    }),
  ];
  const { executor, catalog } = await started({ types });
  for (let index = 0; index < 5000; index++) {
    catalog.putFunction({ name: `f${index}`, spec: { environment: { name: "node" } } });
  }
  await executor.settled();
  reconciled = 0;
  catalog.putEnvironment({ name: "node", spec: { version: 3, runtime: { image: "node" } } });
  await new Promise((resolve) => setImmediate(resolve));
  expect(reconciled).toBeLessThan(1000);
  await executor.settled();
  expect(reconciled).toBe(5000);
});

/** Gives the largest number of calls of `method` in one turn of the event loop so far. */
function countPerTurn(object, method) {
  const original = object[method].bind(object);
  let [inThisTurn, most] = [0, 0];
  object[method] = (...args) => {
    if (inThisTurn++ === 0) setImmediate(() => (inThisTurn = 0));
    most = Math.max(most, inThisTurn);
    return original(...args);
  };
  return () => most;
}

async function withManyVersions(count) {
  const built = await buildExecutor({ types: [good] });
  for (let index = 0; index < count; index++) {
    built.catalog.putFunction({ name: `f${index}`, spec: {} });
    built.catalog.putVersion({ function: `f${index}`, name: "v1" });
  }
  return built;
}

it("takes in the versions of 1,000 functions in steps, and still sees each one end", async () => {
  const { executor, catalog, clock } = await withManyVersions(1000);
  const mostLookups = countPerTurn(catalog.versions, "listVersions");
  await clock.runUntil(executor.start());
  await executor.settled();
  expect(mostLookups()).toBeLessThan(1000);
  expect(executor.snapshot().functions).toHaveLength(2001);

  for (const name of ["f0", "f999"]) catalog.deleteVersion({ function: name, name: "v1" });
  await executor.settled();
  expect(executor.snapshot().functions).toHaveLength(1999);
});

it("follows versions that change while it is still taking functions in", async () => {
  const { executor, catalog, clock } = await withManyVersions(400);
  const subscribe = catalog.subscribe.bind(catalog);
  const edit = () => {
    // The first has been taken in by now, and the last has not.
    for (const name of ["f0", "f399"]) {
      catalog.deleteVersion({ function: name, name: "v1" });
      catalog.putVersion({ function: name, name: "v2" });
    }
    catalog.deleteFunction("f398");
  };
  catalog.subscribe = (listener) => (setImmediate(edit), subscribe(listener));
  await clock.runUntil(executor.start());
  await executor.settled();
  const names = executor.snapshot().functions.map(({ name }) => name);
  const edited = names.filter((name) => /^f(0|398|399)\b/.test(name));
  expect(edited.sort()).toEqual(["f0", "f0:v2", "f399", "f399:v2"]);
});

it("describes each function of a lazy snapshot only when it is reached", async () => {
  const { executor, catalog } = await startExecutor(good);
  for (const name of ["deleted", "called"]) catalog.putFunction({ name, spec: {} });
  const { functions } = executor.lazySnapshot();
  catalog.deleteFunction("deleted");
  await executor.acquire("called");
  await executor.settled();
  expect([...functions]).toMatchObject([
    { name: "hello", services: [] },
    { name: "called", services: [{ leases: 1 }] },
  ]);
});

it("wakes every function of a shared pod when its quarantine ends", async () => {
  const object = { namespace: "default", name: "shared", uid: "shared" };
  const endpoint = { host: "127.0.0.1", port: 1 };
  const shared = { id: "shared", strategy: "poolmgr", kind: "pod", slots: 9, object, endpoint };
  const limits = () => ({ ...good.create({}).limits(), maxServices: 1 });
  const { executor, catalog, clock } = await startExecutor(startingWith(() => shared, { limits }));
  catalog.putFunction({ name: "other", spec: {} });
  (await executor.acquire("other")).release();
  (await executor.acquire("hello")).fail("unreachable");
  expect((await clock.runUntil(executor.acquire("other"), 2000)).address).toBe("127.0.0.1:1");
});

it("serves a UID that moved to another name under that name alone", async () => {
  const { executor, catalog } = await startExecutor(good);
  const { uid } = catalog.getFunction({ namespace: "default", name: "hello" }).metadata;
  catalog.deleteFunction("hello");
  catalog.putFunction({ name: "renamed", uid, spec: {} });
  await executor.settled();
  expect((await executor.acquire("renamed")).headers["x-fission-function-name"]).toBe("renamed");
  await expect(executor.acquire("hello")).rejects.toMatchObject({ code: "unknown_function" });
  expect(executor.snapshot().functions.map(({ name }) => name)).toEqual(["renamed"]);
});

it.for(["selector", "namespace"])(
  "destroys nothing of a function that leaves by %s",
  async (way) => {
    const hooks = [
      "retire",
      "deleteFunction",
      "forgetFunction",
      "deleteEnvironment",
      "forgetEnvironment",
    ];
    const calls = [];
    const methods = Object.fromEntries(
      hooks.map((name) => [name, async () => void calls.push(name)]),
    );
    const { executor, catalog } = await started({
      types: [strategyAt([1], methods)],
      labelSelector: "!moved",
    });
    const environment = { name: "node", spec: { version: 3, runtime: { image: "node" } } };
    catalog.putEnvironment(environment);
    (await executor.acquire("hello")).release();
    if (way === "namespace") await executor.removeNamespace("default");
    else {
      catalog.putFunction({ name: "hello", labels: { moved: "yes" }, spec: {} });
      catalog.putEnvironment({ ...environment, labels: { moved: "yes" } });
    }
    await executor.settled();
    expect(calls.toSorted((a, b) => a.localeCompare(b))).toEqual([
      "forgetEnvironment",
      "forgetFunction",
    ]);
    expect(executor.snapshot().functions).toEqual([]);
  },
);

it.for([
  ["affinityKey", "k".repeat(16_385)],
  ["affinityKey", "\ud800"],
  ["affinityKey", 7],
  ["requestId", "a\r\nb: c"],
])("refuses an unusable %s by name, and starts nothing", async ([field, value]) => {
  const start = vi.fn();
  const { executor } = await startExecutor(startingWith(start));
  const refusal = { code: "invalid_request", field };
  await expect(executor.acquire("hello", { [field]: value })).rejects.toMatchObject(refusal);
  expect(start).not.toHaveBeenCalled();
});

it.for(["", "a/b", "a b", "..", "a\n", "x".repeat(60_000), 7])(
  "refuses to store the name %#",
  async (name) => {
    const { catalog } = await started();
    const error = await outcome((async () => catalog.putFunction({ name, spec: {} }))());
    expect(error).toMatchObject({ code: "invalid_spec", field: "name" });
    expect(error.message.length).toBeLessThan(300);
  },
);

it("reports a 404 or 409 of the cluster as its answer, and backs off", async () => {
  const start = vi.fn(() => Promise.reject(new KubeError("not_found", "no such namespace")));
  const { executor } = await startExecutor(startingWith(start));
  for (const _ of [1, 2]) {
    await expect(executor.acquire("hello")).rejects.toMatchObject({ code: "cluster_refused" });
  }
  expect(start).toHaveBeenCalledOnce();
});
