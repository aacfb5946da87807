import { KubeError, abortable, kinds, sleep } from "@fnexec/core";
import type { ConfigMap, KubeClient, WatchOptions } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { startLocalCluster } from "@fnexec/local";
import { injectFaults } from "@fnexec/testing";
import { expect, onTestFinished, test } from "vitest";
import { Informer } from "../src/index.js";
import type { InformerOptions } from "../src/index.js";

const kind = kinds.ConfigMap;
const named = (name: string, namespace = "one") => ({ namespace, name });

async function setUp(options: Partial<InformerOptions<ConfigMap>> = {}) {
  const clock = new ManualClock();
  const cluster = await startLocalCluster({ clock, pods: {} });
  const { kube } = cluster;
  for (const name of ["one", "two"]) await kube.create(kinds.Namespace, { metadata: { name } });
  const faulty = injectFaults(kube, { clock });
  const errors: unknown[] = [];
  const informer = new Informer({
    kube: faulty,
    kind,
    clock,
    namespaces: ["one"],
    indexes: { hue: ({ data }) => data?.hue?.split(",") ?? [] },
    onError: (error, context) => errors.push({ error, ...context }),
    ...options,
  });
  const changes: string[] = [];
  informer.subscribe(({ previous, current }) => {
    const verb = !previous ? "add" : current ? "update" : "delete";
    changes.push(`${verb} ${(current ?? previous)?.metadata.name}`);
  });
  onTestFinished(async () => {
    await informer.stop();
    await cluster.stop();
    await clock.advance();
    expect([clock.pendingTimers, faulty.watches.length]).toEqual([0, 0]);
  });
  return {
    clock,
    kube,
    faulty,
    informer,
    changes,
    errors,
    create: (name: string, hue = "red", namespace = "one") =>
      kube.create(kind, { metadata: named(name, namespace), data: { hue } }),
    start: () => {
      informer.start();
      return clock.advance();
    },
    callsOf: (verb: string) => faulty.calls.filter((call) => call.verb === verb),
    withHue: (hue: string) => informer.byIndex("hue", hue).map(({ metadata }) => metadata.name),
  };
}

test("the cache and its indexes follow additions, changes and deletions", async () => {
  const { clock, kube, informer, changes, create, start, withHue } = await setUp();
  await create("a", "red,blue");
  await create("elsewhere", "red", "two");
  expect(informer.synced).toBe(false);
  await start();
  await informer.whenSynced();
  await create("b");
  await kube.patch(kind, named("a"), { data: { hue: "blue" } });
  await clock.advance();
  expect([withHue("red"), withHue("blue"), informer.size]).toEqual([["b"], ["a"], 2]);
  await kube.delete(kind, named("a"));
  await clock.advance();
  expect([withHue("blue"), informer.get(named("a")), informer.size]).toEqual([[], undefined, 1]);
  expect(changes).toEqual(["add a", "add b", "update a", "delete a"]);
  expect(() => informer.byIndex("other", "")).toThrow('no index named "other"');
});

test("a paged list is read to its end, and reduced page by page", async () => {
  const pageOf: number[] = [];
  const { informer, create, start, callsOf } = await setUp({
    transform({ metadata }) {
      pageOf.push(callsOf("list").length);
      return { metadata };
    },
  });
  for (let index = 0; index < 201; index++) await create(`c${index}`);
  await start();
  expect([informer.size, pageOf[0], pageOf[100], pageOf[200]]).toEqual([201, 1, 2, 3]);
  expect(informer.list().some(({ data }) => data)).toBe(false);
});

test("a list whose pages keep expiring is asked for in one piece", async () => {
  const { faulty, informer, errors, create, start } = await setUp();
  for (let index = 0; index < 101; index++) await create(`c${index}`);
  const list = faulty.list.bind(faulty);
  faulty.list = (listed, options) =>
    options?.continue ? Promise.reject(new KubeError("expired", "too old")) : list(listed, options);
  await start();
  expect([informer.size, errors]).toEqual([101, []]);
});

test.each([100, Infinity])(
  "a list and a relist of 20,000 objects in pages of %d let other work run",
  async (pageSize) => {
    let objects = Array.from({ length: 20_000 }, (_, index) => ({
      metadata: { ...named(`c${index}`), uid: `u${index}`, resourceVersion: "1" },
    }));
    let expire: (error: unknown) => void;
    const kube = {
      async list(_, { continue: from = "0" }) {
        const end = Number(from) + pageSize;
        const items = objects.slice(Number(from), end);
        return { items, resourceVersion: "1", continue: end < objects.length ? `${end}` : "" };
      },
      async *watch(_, { signal }) {
        yield await abortable(new Promise((_, reject) => (expire = reject)), signal);
      },
    } as unknown as KubeClient;
    let inThisTurn = 0;
    let mostInOneTurn = 0;
    const count = (object) => {
      if (inThisTurn++ === 0) setImmediate(() => (inThisTurn = 0));
      mostInOneTurn = Math.max(mostInOneTurn, inThisTurn);
      return object;
    };
    const { clock, informer } = await setUp({ kube, transform: count });
    informer.subscribe(count);
    informer.start();
    await informer.whenSynced();
    expect(informer.size).toBe(20_000);

    objects = [];
    await clock.advance();
    expire!(new KubeError("expired", "too old"));
    await clock.advance(250);
    await expect.poll(() => informer.size).toBe(0);
    expect(mostInOneTurn).toBeLessThanOrEqual(3_000);
  },
);

test("lets other callbacks run while a watch delivers 5,000 events at once", async () => {
  const kube = {
    list: async () => ({ items: [], resourceVersion: "1" }),
    async *watch(_, { signal }) {
      for (let index = 0; index < 5000; index++) {
        const metadata = { ...named(`n${index}`), uid: `u${index}`, resourceVersion: "2" };
        yield { type: "ADDED", object: { metadata } };
      }
      await abortable(new Promise(() => {}), signal);
    },
  } as unknown as KubeClient;
  const { clock, informer } = await setUp({ kube });
  const sizeAtNextTurn = new Promise((resolve) =>
    informer.subscribe(() => informer.size === 1 && setImmediate(() => resolve(informer.size))),
  );
  informer.start();
  expect(await sizeAtNextTurn).toBeLessThan(500);
  await clock.advance();
  expect(informer.size).toBe(5000);
});

test("managedFields are dropped, and a bookmark moves the next watch on", async () => {
  const metadata = { ...named("a"), uid: "u", resourceVersion: "1" };
  const versions: string[] = [];
  const kube = {
    list: async () => ({
      resourceVersion: "1",
      items: [{ metadata: { ...metadata, managedFields: [] } }],
    }),
    async *watch(_: unknown, { resourceVersion }: { resourceVersion: string }) {
      versions.push(resourceVersion);
      yield { type: "BOOKMARK", object: { metadata: { resourceVersion: "9" } } };
    },
  } as unknown as KubeClient;
  const { informer, start } = await setUp({ kube });
  await start();
  expect(informer.list()).toEqual([{ metadata }]);
  expect(versions).toEqual(["1", "9"]);
});

test("a quiet hour causes no list and no error", async () => {
  const { clock, errors, start, callsOf } = await setUp();
  await start();
  await clock.advance(3_600_000);
  expect([callsOf("list").length, errors]).toEqual([1, []]);
});

test("a healthy watch that gets no bookmarks does not look stale", async () => {
  const kube = {
    list: async () => ({ resourceVersion: "1", items: [] }),
    async *watch(_: unknown, { timeoutSeconds = Infinity, signal }: WatchOptions) {
      await sleep(clock, timeoutSeconds * 1_000, signal);
      yield* [];
    },
  } as unknown as KubeClient;
  const { clock, informer, errors, start } = await setUp({ kube });
  await start();
  await clock.advance(3_600_000);
  expect(clock.now() - informer.lastContactAt).toBeLessThanOrEqual(80_000);
  expect(errors).toEqual([]);
});

test("an object deleted and recreated during a gap is a delete and an add; the unchanged stay as they are", async () => {
  const { clock, kube, faulty, informer, changes, errors, create, start } = await setUp();
  for (const name of ["same", "gone", "reborn", "edited"]) await create(name);
  await start();
  const same = informer.get(named("same"));
  changes.length = 0;
  faulty.watches[0]?.fail("expired");
  await kube.delete(kind, named("gone"));
  await kube.delete(kind, named("reborn"));
  const reborn = await create("reborn");
  await kube.patch(kind, named("edited"), { data: { hue: "blue" } });
  await clock.advance(250);
  expect(changes.filter((change) => change.endsWith("reborn"))).toEqual([
    "delete reborn",
    "add reborn",
  ]);
  expect(changes.sort()).toEqual(["add reborn", "delete gone", "delete reborn", "update edited"]);
  expect(informer.get(named("same"))).toBe(same);
  expect([informer.get(named("reborn")), errors]).toEqual([reborn, []]);
});

test("an outage's back-off does not delay the list that an expired version calls for", async () => {
  const { clock, faulty, informer, create, start, callsOf } = await setUp();
  await start();
  const restore = faulty.outage();
  await create("a");
  await clock.advance(60_000);
  restore();
  faulty.inject({ verb: "watch", times: 1, fail: "expired" });
  await clock.advance(20_000);
  expect(informer.size).toBe(1);
  expect(callsOf("list")[1]!.at - callsOf("watch").at(-2)!.at).toBeLessThanOrEqual(250);
});

test("a list that fails halfway deletes nothing", async () => {
  const { clock, faulty, informer, changes, create, start, callsOf } = await setUp();
  for (let index = 0; index < 101; index++) await create(`c${index}`);
  await start();
  faulty.inject({
    verb: "list",
    when: () => callsOf("list").length % 2 === 0,
    fail: "server_error",
  });
  faulty.watches[0]?.fail("expired");
  await clock.advance(5_000);
  expect(callsOf("list").length).toBeGreaterThan(4);
  expect([informer.size, changes.length]).toEqual([101, 101]);
});

test("a watch that keeps failing backs off with jitter, then resumes without a list", async () => {
  const { clock, faulty, informer, errors, create, start, callsOf } = await setUp();
  await start();
  const startedAt = clock.now();
  const restore = faulty.outage();
  await create("a");
  await clock.advance(120_000);
  const times = callsOf("watch").map(({ at }) => at);
  const pauses = times.slice(1).map((at, index) => at - times[index]!);
  for (const [index, pause] of pauses.entries()) {
    expect(pause / Math.min(10_000, 250 * 2 ** index)).toSatisfy((it) => it > 0.74 && it < 1.01);
  }
  expect(new Set(pauses.slice(-5)).size).toBeGreaterThan(1);
  expect(errors[0]).toMatchObject({
    error: { code: "unreachable" },
    namespace: "one",
    synced: true,
  });
  expect(informer.lastContactAt).toBe(startedAt);
  restore();
  await clock.advance(10_000);
  expect([informer.size, callsOf("list").length]).toEqual([1, 1]);
  expect(informer.lastContactAt).toBeGreaterThan(startedAt + 120_000);
});

test.each([
  ["closes at once", async function* () {}],
  ...(["expired", "server_error", "unreachable"] as const).map((code) => [
    `fails with ${code}`,
    async function* () {
      yield await Promise.reject(new KubeError(code, "no"));
    },
  ]),
])("a watch that always %s is opened again at growing, jittered intervals", async (_, answer) => {
  const { clock, faulty, start } = await setUp();
  const times: number[] = [];
  faulty.watch = () => {
    times.push(clock.now());
    return answer();
  };
  await start();
  await clock.advance(120_000);
  const pauses = times.slice(1).map((at, index) => at - times[index]!);
  expect(pauses[0]).toBeLessThanOrEqual(250);
  expect(pauses.slice(-5)).toSatisfy((last) => last.every((it) => it > 7400 && it <= 10_000));
  expect(new Set(pauses.slice(-5)).size).toBeGreaterThan(1);
});

test("a silent watch is replaced, and what it missed arrives", async () => {
  const { clock, faulty, informer, create, start } = await setUp();
  await start();
  faulty.watches[0]?.silence();
  await create("a");
  await clock.advance(89_000);
  expect(informer.size).toBe(0);
  await clock.advance(1_250);
  expect([informer.size, faulty.watches.length]).toEqual([1, 1]);
});

test("a refused first list is reported and retried, no sooner than the server asks", async () => {
  const { clock, faulty, informer, errors, start } = await setUp();
  faulty.inject({ times: 1, fail: "throttled", retryAfterMs: 5_000 });
  await start();
  await clock.advance(4_999);
  expect(errors).toMatchObject([{ synced: false }]);
  expect(informer.synced).toBe(false);
  await clock.advance(1);
  expect(informer.synced).toBe(true);
});

test("a listener, transform or indexer that throws stops nothing else", async () => {
  const failOn = (name: string, object: ConfigMap) => {
    if (object.metadata.name === name) throw new Error(name);
    return object;
  };
  const { informer, changes, create, start, withHue } = await setUp({
    transform: (object) => failOn("a", object),
    indexes: { hue: (object) => [failOn("b", object).data!.hue!] },
  });
  informer.subscribe(({ current }) => failOn("c", current!));
  for (const name of ["a", "b", "c", "d"]) await create(name);
  await start();
  expect([changes, withHue("red")]).toEqual([
    ["add b", "add c", "add d"],
    ["c", "d"],
  ]);
});

test("namespaces come and go while it runs, and disturb no other", async () => {
  const { clock, faulty, informer, changes, create, start } = await setUp();
  await create("a");
  await create("b", "red", "two");
  await start();
  await Promise.all([informer.addNamespace("two"), informer.addNamespace("two")]);
  await clock.advance();
  expect(faulty.watches.map(({ call }) => call.namespace)).toEqual(["one", "two"]);
  informer.removeNamespace("two");
  await create("c", "red", "two");
  await clock.advance();
  expect([changes, faulty.watches.length]).toEqual([["add a", "add b", "delete b"], 1]);
});

test("a namespace whose first list fails, or that nobody waits for, is dropped again", async () => {
  const { clock, faulty, informer, start, callsOf } = await setUp();
  await start();
  faulty.inject({ times: 1, fail: "forbidden" });
  await expect(informer.addNamespace("two")).rejects.toMatchObject({ code: "forbidden" });
  faulty.inject({ times: 1, delayMs: 1_000 });
  const caller = new AbortController();
  const adding = informer.addNamespace("two", caller.signal);
  caller.abort("gave up");
  await expect(adding).rejects.toBe("gave up");
  await clock.advance(60_000);
  expect([callsOf("list").length, faulty.watches.length, informer.synced]).toEqual([3, 1, true]);
});

test("stopping rejects those who wait for the first list", async () => {
  const { faulty, informer, start } = await setUp();
  faulty.outage("mute");
  await start();
  const waiting = informer.whenSynced().catch((error: unknown) => error);
  await informer.stop();
  expect(await waiting).toMatchObject({ code: "not_running" });
});
