import { kinds } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { startLocalCluster } from "@fnexec/local";
import { injectFaults } from "@fnexec/testing";
import type { Fault, FaultRule } from "@fnexec/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LeaderElector } from "../src/index.js";

const lease = { namespace: "default", name: "leader" };

async function setUp() {
  const clock = new ManualClock();
  const { kube } = await startLocalCluster({ clock, pods: {} });
  async function candidate(identity: string, ...rules: FaultRule[]) {
    const faulty = injectFaults(kube, { clock });
    for (const rule of rules) faulty.inject(rule);
    const changes: string[] = [];
    const elector = new LeaderElector({
      kube: faulty,
      lease,
      identity,
      clock,
      onChange: ({ leading, holder }) => changes.push(leading ? "leading" : `${holder}`),
    });
    elector.start();
    await clock.advance();
    return { elector, faulty, changes };
  }
  const spec = async () => (await kube.get(kinds.Lease, lease)).spec;
  return { clock, kube, candidate, spec };
}

test("the first candidate leads and renews, in client-go's format", async () => {
  const { clock, candidate, spec } = await setUp();
  const { elector, changes } = await candidate("a");
  await clock.advance(60_000);
  expect([elector.mayWrite, changes]).toEqual([true, ["leading"]]);
  expect(await spec()).toEqual({
    holderIdentity: "a",
    leaseDurationSeconds: 15,
    leaseTransitions: 0,
    acquireTime: "2026-01-01T00:00:00.000000Z",
    renewTime: "2026-01-01T00:01:00.000000Z",
  });
});

test("a standby only watches, and takes over the moment the leader stops", async () => {
  const { clock, candidate, spec } = await setUp();
  const [a, b] = [await candidate("a"), await candidate("b")];
  b.faulty.calls.length = 0;
  await clock.advance(120_000);
  expect(new Set(b.faulty.calls.map(({ verb }) => verb))).toEqual(new Set(["watch"]));
  const stopping = a.elector.stop();
  expect(a.elector.mayWrite).toBe(false);
  await stopping;
  await clock.advance();
  expect([a.changes, b.changes.at(0), b.changes.at(-1)]).toEqual([
    ["leading", "undefined"],
    "a",
    "leading",
  ]);
  expect(await spec()).toMatchObject({ holderIdentity: "b", leaseTransitions: 1 });
  await b.elector.stop();
  await clock.advance();
  expect([clock.pendingTimers, (await spec()).holderIdentity]).toEqual([0, ""]);
});

test.each(["refuse", "mute"] as const)(
  "a leader cut off (%s) stops writing before the lease ends, and leads until it sees another",
  async (mode) => {
    const { clock, candidate } = await setUp();
    const [a, b] = [await candidate("a"), await candidate("b")];
    const restore = a.faulty.outage(mode);
    await clock.advance(9_999);
    expect(a.elector.mayWrite).toBe(true);
    await clock.advance(1);
    expect(a.elector.mayWrite).toBe(false);
    await clock.advance(4_999);
    expect(b.elector.leading).toBe(false);
    await clock.advance(1);
    expect([a.elector.leading, b.elector.mayWrite]).toEqual([true, true]);
    restore();
    await clock.advance(7_000);
    expect(a.changes).toEqual(["leading", "b"]);
  },
);

test("a leader that nobody replaced carries on after an outage", async () => {
  const { clock, candidate } = await setUp();
  const a = await candidate("a");
  const restore = a.faulty.outage();
  await clock.advance(60_000);
  restore();
  await clock.advance(2_000);
  expect([a.elector.mayWrite, a.changes]).toEqual([true, ["leading"]]);
});

test.each(["1999", "2999"])(
  "expiry follows the holder's duration, not its clock (%s)",
  async (year) => {
    const { clock, kube, candidate } = await setUp();
    const renewTime = `${year}-01-01T00:00:00.000000Z`;
    const spec = { holderIdentity: "go", leaseDurationSeconds: 40, renewTime };
    await kube.create(kinds.Lease, { metadata: lease, spec });
    const { changes } = await candidate("a");
    await clock.advance(39_999);
    expect(changes).toEqual(["go"]);
    await clock.advance(1);
    expect(changes).toEqual(["go", "leading"]);
  },
);

test("lost replies cost neither the lease nor its release", async () => {
  const { clock, candidate, spec } = await setUp();
  const a = await candidate("a", { verb: "create", loseReply: true });
  await clock.advance(2_000);
  a.faulty.inject({ verb: "update", times: 2, loseReply: true });
  await clock.advance(20_000);
  expect([a.elector.mayWrite, a.changes]).toEqual([true, ["leading"]]);
  await a.elector.stop();
  const b = await candidate("b", { verb: "update", times: 2, loseReply: true });
  expect([b.elector.leading, (await spec()).holderIdentity]).toEqual([false, "b"]);
  await b.elector.stop();
  expect((await spec()).holderIdentity).toBe("");
});

test("old events about the former holder do not unseat a new leader", async () => {
  const { clock, candidate } = await setUp();
  const a = await candidate("a");
  const b = await candidate("b", { verb: "watch", lagMs: 60_000 });
  await clock.advance(10_000);
  a.faulty.outage();
  await clock.advance(120_000);
  expect(b.changes).toEqual(["a", "leading"]);
});

test("a standby that may not watch still takes over", async () => {
  const { clock, candidate } = await setUp();
  const a = await candidate("a");
  const b = await candidate("b", { verb: ["list", "watch"], fail: "forbidden" });
  await a.elector.stop();
  await clock.advance(2_000);
  expect(b.elector.leading).toBe(true);
});

test("deleting the Lease does not let a standby in early", async () => {
  const { clock, kube, candidate } = await setUp();
  const [a, b] = [await candidate("a"), await candidate("b")];
  a.faulty.outage();
  await kube.delete(kinds.Lease, lease);
  await clock.advance(14_999);
  expect(b.elector.leading).toBe(false);
  await clock.advance(1);
  expect(b.elector.leading).toBe(true);
});

test("stop ends although the API is mute", async () => {
  const { clock, candidate } = await setUp();
  const a = await candidate("a");
  a.faulty.outage("mute");
  await clock.runUntil(a.elector.stop(), 5_000);
  expect(clock.pendingTimers).toBe(0);
});

test("whatever goes wrong, two never may write at once, and one leads in the end", async () => {
  const faults: Fault[] = [
    { fail: "server_error" },
    { fail: "conflict" },
    { hang: true },
    { loseReply: true },
    { replyDelayMs: 4_000, lagMs: 20_000 },
    { delayMs: 12_000, survivesAbort: true },
  ];
  const step = fc.tuple(fc.nat(2), fc.constantFrom(...faults), fc.integer({ min: 1, max: 15 }));
  const property = fc.asyncProperty(fc.array(step, { minLength: 6 }), async (steps) => {
    const { clock, candidate } = await setUp();
    const all = [await candidate("a"), await candidate("b"), await candidate("c")];
    const writers = () => all.filter(({ elector }) => elector.mayWrite).length;
    const cures = [];
    for (const [who, fault, times] of steps) {
      cures.push(all[who]!.faulty.inject({ ...fault, times }));
      for (let second = 0; second < 15; second++) {
        await clock.advance(1_000);
        expect(writers()).toBeLessThanOrEqual(1);
      }
    }
    for (const cure of cures) cure();
    await clock.advance(60_000);
    expect(writers()).toBe(1);
  });
  await fc.assert(property, { numRuns: 40 });
});

test("timings that cannot be safe are refused", async () => {
  const { kube } = await setUp();
  const options = { kube, lease, identity: "a", onChange() {} };
  expect(() => new LeaderElector({ ...options, renewDeadlineMs: 15_000 })).toThrow(
    "renewDeadlineMs",
  );
  expect(() => new LeaderElector({ ...options, retryMs: 10_000 })).toThrow("retryMs");
  expect(() => new LeaderElector({ ...options, identity: "" })).toThrow("identity");
});
