import { ExecutorError, sleep } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { ServiceCache } from "@fnexec/fscache";
import fc from "fast-check";
import { describe, expect, it } from "vitest";

const pod = (id, fields = {}) => ({
  id,
  strategy: "test",
  kind: "pod",
  slots: 1,
  object: { namespace: "default", name: id, uid: id },
  endpoint: { host: id, port: 8888 },
  ...fields,
});

function setUp(limits = {}, options = {}) {
  const clock = new ManualClock();
  const removed = [];
  let started = 0;
  const cache = new ServiceCache({
    clock,
    async start({ version }) {
      const id = `pod-${++started}`;
      await sleep(clock, 100);
      return pod(id, { slots: version.limits.requestsPerService });
    },
    onRemoved: (state, reason) => removed.push(`${state.service.id} ${reason}`),
    ...options,
  });
  const define = (generation) =>
    cache.define({
      function: { namespace: "default", name: "hello", uid: "fn" },
      generation,
      limits: {
        maxServices: 10,
        requestsPerService: 1,
        idleMs: 0,
        startTimeoutMs: 60_000,
        ...limits,
      },
    });
  define(1);
  return { clock, cache, define, removed, started: () => started };
}

it("finds a service by function, address, front and object, until it is withdrawn", () => {
  const { cache } = setUp();
  cache.add("fn", pod("a", { front: { host: "hello.default", port: 80 } }));
  const lookups = () => [
    cache.ofFunction("fn"),
    [...cache.atAddress("a:8888")],
    [...cache.atAddress("hello.default")],
    cache.ofObject("a"),
  ];
  expect(lookups()).toEqual(Array(4).fill([cache.get("fn", "a")]));
  cache.withdraw("fn", "a");
  expect(lookups()).toEqual([[], [], [], []]);
});

it("drains older generations, and carries a rolling service over with its leases", () => {
  const { cache, define, removed } = setUp();
  cache.add("fn", pod("old"));
  const slot = cache.tryAcquire("fn");
  cache.add("fn", pod("rolling", { rolling: true, slots: 5 }));
  cache.tryAcquire("fn");
  define(2);
  expect([removed, cache.tryAcquire("fn").state]).toMatchObject([[], { generation: 2, leases: 2 }]);
  slot.release();
  expect(removed).toEqual(["old superseded"]);
});

it("forgets a closed function after its last lease and start", async () => {
  const { cache, clock, removed } = setUp();
  const slot = await clock.runUntil(cache.acquire("fn"));
  const waiter = cache.acquire("fn");
  cache.close("fn", new Error("gone"), "deleted");
  await expect(waiter).rejects.toThrow("gone");
  slot.release();
  expect(cache.functions()).toEqual(["fn"]);
  await clock.advance(100);
  expect([removed, cache.functions(), clock.pendingTimers]).toEqual([
    ["pod-1 deleted", "pod-2 deleted"],
    [],
    0,
  ]);
});

it("starts for a waiting key when another key's service goes", async () => {
  const { cache, clock } = setUp({ maxServices: 1, maxServicesPerKey: 1 });
  const first = await clock.runUntil(cache.acquire("fn", { affinityKey: "a" }));
  const second = cache.acquire("fn", { affinityKey: "b" });
  first.release();
  await clock.advance(1000);
  expect(cache.waiting("fn")).toBe(1);
  cache.drain("fn", first.state.service.id, "idle");
  expect((await clock.runUntil(second)).state.affinityKey).toBe("b");
});

it("grows past its burst allowance when a queue of short calls keeps standing", async () => {
  const { cache, clock, started } = setUp({ maxServices: 100 }, { burstServices: 2 });
  const end = clock.now() + 5000;
  const client = async () => {
    while (clock.now() < end) {
      const slot = await cache.acquire("fn");
      await sleep(clock, 50);
      slot.release();
    }
  };
  const clients = Promise.all(Array.from({ length: 6 }, client));
  await clock.advance(900);
  expect(started()).toBe(2);
  await clock.runUntil(clients);
  expect(started()).toBe(6);
});

it.for([
  { pauseMs: 250, services: 2 },
  { pauseMs: 550, services: 4 },
])(
  "has $services services after short calls pause for $pauseMs ms",
  async ({ pauseMs, services }) => {
    const { cache, clock, started } = setUp({ maxServices: 100 }, { burstServices: 2 });
    const resumeAt = clock.now() + 100 + pauseMs;
    const call = async () => {
      const slot = await cache.acquire("fn");
      await sleep(clock, Math.max(5, resumeAt - clock.now()));
      slot.release();
    };
    await clock.runUntil(Promise.all(Array.from({ length: 100 }, call)));
    expect(started()).toBe(services);
  },
);

describe("with retries", () => {
  function setUpBroken(isBroken) {
    const attempts = [];
    const start = async ({ affinityKey }) => {
      attempts.push(affinityKey);
      if (!isBroken(affinityKey)) return pod(`pod-${attempts.length}`);
      throw new ExecutorError("no", { code: "load_failed", phase: "load", retryable: true });
    };
    const { cache, clock } = setUp({ maxServices: 100 }, { start, retryStarts: true });
    const call = (affinityKey) =>
      cache.acquire("fn", { affinityKey }).then(
        () => "served",
        ({ code }) => code,
      );
    return { cache, clock, attempts, call };
  }
  const keys = Array.from({ length: 50 }, (_, index) => `key-${index}`);

  it("backs off from a broken function although each caller has a key of its own", async () => {
    const { clock, attempts, call } = setUpBroken(() => true);
    for (const key of keys) expect(await clock.runUntil(call(key))).toBe("load_failed");
    expect(attempts).toHaveLength(6);
  });

  it("retries one key at a time when many fail together", async () => {
    const { clock, attempts, call } = setUpBroken(() => true);
    const codes = await clock.runUntil(Promise.all(keys.map(call)), 1000);
    expect([new Set(codes), attempts.length, clock.pendingTimers]).toEqual([
      new Set(["load_failed"]),
      52,
      0,
    ]);
  });

  it("serves other keys while one keeps failing", async () => {
    const { clock, call } = setUpBroken((key) => key === "bad");
    for (const key of keys.slice(0, 5)) {
      expect(await clock.runUntil(call("bad"))).toBe("load_failed");
      expect(await call(key)).toBe("served");
      await clock.advance(30_000);
    }
  });

  it("tries again at once when the back-off is ended", async () => {
    let isBroken = true;
    const { cache, clock, call } = setUpBroken(() => isBroken);
    await clock.runUntil(call());
    isBroken = false;
    expect(await call()).toBe("load_failed");
    cache.endBackoff("fn");
    expect(await call()).toBe("served");
  });
});

it("looks at no other key's waiters when one gives up", async () => {
  let looks = 0;
  const isValid = () => {
    looks++;
    return false;
  };
  const { cache } = setUp({ maxServices: 1 }, { isValid, maxQueued: Infinity });
  const callers = Array.from({ length: 1000 }, (_, index) => {
    const [caller, affinityKey] = [new AbortController(), `key-${index}`];
    cache.add("fn", pod(affinityKey), { affinityKey });
    cache.acquire("fn", { affinityKey, signal: caller.signal }).catch(() => {});
    return caller;
  });
  looks = 0;
  for (const caller of callers) caller.abort();
  expect([cache.waiting("fn"), looks]).toEqual([0, 0]);
});

it("evicts thousands of a group's pods for one caller when its limit has been lowered", async () => {
  let maxPods = Infinity;
  const { cache, clock, removed } = setUp({}, { maxPodsOf: () => maxPods });
  const { limits } = cache.versionOf("fn");
  for (let index = 0; index <= 3000; index++) {
    const uid = `fn-${index}`;
    cache.define({
      function: { namespace: "default", name: uid, uid },
      generation: 1,
      limits,
      group: "red",
    });
    if (index > 0) cache.add(uid, pod(uid));
  }
  maxPods = 2;
  await clock.runUntil(cache.acquire("fn-0"), 100);
  expect(removed).toHaveLength(2999);
});

it("keeps a service until its last hold is lifted", () => {
  const { cache } = setUp();
  cache.add("fn", pod("a"));
  for (const reason of ["websocket", "waking"]) cache.pin("fn", "a", true, reason);
  const pinned = ["websocket", "waking"].map((reason) => {
    cache.pin("fn", "a", false, reason);
    return cache.get("fn", "a").pinned;
  });
  expect(pinned).toEqual([true, false]);
});

it("holds its limits, serves its callers and returns every slot, under any history", async () => {
  const step = fc.tuple(
    fc.constantFrom("acquire", "acquire", "release", "abort", "edit", "withdraw", "drain", "wait"),
    fc.nat(50),
  );
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 60, size: "max" }),
    async (steps) => {
      const { cache, clock, define } = setUp({
        maxServices: 3,
        maxServicesPerKey: 2,
        requestsPerService: 2,
      });
      const slots = [];
      const aborts = [];
      const callers = [];
      const refusals = [];
      let generation = 1;
      for (const [action, pick] of steps) {
        const id = cache.ofFunction("fn")[pick % 3]?.service.id;
        if (action === "acquire") {
          aborts.push(new AbortController());
          const options = { signal: aborts.at(-1).signal, affinityKey: [undefined, "a"][pick % 2] };
          callers.push(
            cache.acquire("fn", options).then(
              (slot) => slots.push(slot),
              (error) => refusals.push(options.signal.aborted ? undefined : error),
            ),
          );
        }
        if (action === "release") slots[pick % slots.length]?.release();
        if (action === "abort") aborts[pick % aborts.length]?.abort();
        if (action === "edit") define(++generation);
        if (action === "withdraw") cache.withdraw("fn", id);
        if (action === "drain") cache.drain("fn", id, "idle");
        await clock.advance(action === "wait" ? 5 * pick : 0);
        const states = cache.ofFunction("fn");
        expect(states.length + cache.starting("fn")).toBeLessThanOrEqual(3);
        for (const key of [undefined, "a"]) {
          expect(states.filter((it) => it.affinityKey === key).length).toBeLessThanOrEqual(2);
        }
        expect(states.filter(({ leases }) => leases < 0 || leases > 2)).toEqual([]);
      }
      // With slots coming back, everyone who has not given up is served.
      for (let round = 0; round < steps.length && cache.waiting("fn") > 0; round++) {
        for (const slot of slots) slot.release();
        await clock.advance(200);
      }
      await clock.runUntil(Promise.all(callers));
      expect(refusals.filter(Boolean)).toEqual([]);
      for (const slot of slots) slot.release();
      await clock.advance(1000);
      expect([cache.waiting("fn"), cache.starting("fn"), clock.pendingTimers]).toEqual([0, 0, 0]);
      expect(cache.ofFunction("fn").filter(({ leases, draining }) => leases || draining)).toEqual(
        [],
      );
    },
  );
  await fc.assert(property, { numRuns: 60 });
});
