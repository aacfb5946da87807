import { ManualClock } from "@fnexec/core/testing";
import { describe, expect, it, vi } from "vitest";
import { IdleReaper } from "../src/index.js";
import type { IdleReaperOptions } from "../src/index.js";

interface Service {
  name: string;
  leases: number;
  lastUsedAt: number;
  pinned: boolean;
  draining: boolean;
  idleMs: number;
}

/** One function, whose services ask for 10 s. The log has times in seconds. */
function setUp(options: Partial<IdleReaperOptions<Service>> = {}) {
  const clock = new ManualClock(0);
  const services = new Set<Service>();
  const log: string[] = [];
  const remove = (service: Service) => {
    services.delete(service);
    reaper.removed(service);
  };
  const reaper = new IdleReaper<Service>({
    clock,
    servicesOf: () => services,
    idleMsOf: ({ idleMs }) => idleMs,
    retainOf: () => 0,
    retire(service) {
      log.push(`retire ${service.name} at ${clock.now() / 1000}`);
      remove(service);
    },
    prewarm() {
      log.push(`prewarm at ${clock.now() / 1000}`);
      clock.setTimer(() => add("warm"), 2000);
    },
    ...options,
  });
  function add(name: string, fields: Partial<Service> = {}) {
    const service = {
      name,
      leases: 0,
      lastUsedAt: clock.now(),
      pinned: false,
      draining: false,
      idleMs: 10_000,
      ...fields,
    };
    services.add(service);
    reaper.added("fn", service);
    return service;
  }
  function lease(service: Service) {
    reaper.called("fn");
    service.leases++;
    service.lastUsedAt = clock.now();
    return () => {
      service.lastUsedAt = clock.now();
      if (--service.leases === 0) reaper.released("fn", service);
    };
  }
  const pass = (seconds: number) => clock.advance(seconds * 1000);
  return { clock, reaper, services, log, add, remove, lease, pass };
}

const windows = (...spans: [number, number][]) =>
  spans.map(([from, until]) => ({ fromMs: from * 1000, untilMs: until * 1000 }));

describe("with the idle timeout", () => {
  it("keeps a pod through a 20 s request, and until 10 s after its release", async () => {
    const { clock, log, add, lease, pass } = setUp();
    const release = lease(add("a"));
    await pass(20);
    release();
    await pass(60);
    expect([log, clock.pendingTimers]).toEqual([["retire a at 30"], 0]);
  });

  it("keeps a pod that is used every second, and sets a timer only once a timeout", async () => {
    const { clock, log, add, lease, pass } = setUp();
    const service = add("a");
    const setTimer = vi.spyOn(clock, "setTimer");
    for (let second = 0; second < 100; second++) {
      await pass(1);
      lease(service)();
    }
    expect(log).toEqual([]);
    expect(setTimer.mock.calls.length).toBeLessThan(14);
  });

  it("reaps a pod that nobody ever used", async () => {
    const { log, add, pass } = setUp();
    add("a");
    await pass(60);
    expect(log).toEqual(["retire a at 10"]);
  });

  it("retires each surplus pod of a busy function by its own idle time", async () => {
    const { log, add, lease, pass } = setUp();
    const [, releaseB, releaseC] = ["a", "b", "c"].map((name) => lease(add(name)));
    releaseB!();
    await pass(4);
    releaseC!();
    await pass(60);
    expect(log).toEqual(["retire b at 10", "retire c at 14"]);
  });

  it("gives each service its own timeout", async () => {
    const { log, add, lease, pass } = setUp();
    lease(add("long", { idleMs: 50_000 }))();
    lease(add("short"))();
    await pass(60);
    expect(log).toEqual(["retire short at 10", "retire long at 50"]);
  });

  it("spares what is pinned, draining or kept for ever, with no timer", async () => {
    const { clock, reaper, log, add, pass } = setUp();
    const pinned = add("pinned", { pinned: true });
    add("draining", { draining: true });
    add("immortal", { idleMs: Infinity });
    await pass(60);
    expect([log, clock.pendingTimers]).toEqual([[], 0]);
    pinned.pinned = false;
    reaper.added("fn", pinned);
    await pass(0);
    expect(log).toEqual(["retire pinned at 60"]);
  });

  it("retains the pods used last, until newer ones take their place", async () => {
    const { clock, log, add, lease, pass } = setUp({ retainOf: () => 1 });
    const [a] = [add("a"), add("b"), add("old", { draining: true })];
    await pass(1);
    lease(a)();
    await pass(59);
    expect([log, clock.pendingTimers]).toEqual([["retire b at 10"], 0]);
    add("c");
    await pass(60);
    expect(log).toEqual(["retire b at 10", "retire a at 60"]);
  });

  it("follows a change of the timeout", async () => {
    const { reaper, log, add, lease, pass } = setUp();
    const service = add("a");
    lease(service)();
    await pass(5);
    service.idleMs = 40_000;
    reaper.added("fn", service);
    await pass(60);
    expect(log).toEqual(["retire a at 40"]);
  });

  it("counts from a use that it was not told about", async () => {
    const { clock, log, add, lease, pass } = setUp();
    const service = add("a");
    lease(service)();
    await pass(5);
    service.lastUsedAt = clock.now();
    await pass(60);
    expect(log).toEqual(["retire a at 15"]);
  });

  it("does nothing after stop", async () => {
    const { clock, reaper, log, add, lease, pass } = setUp();
    const service = add("a");
    reaper.stop();
    lease(service)();
    add("b");
    expect(clock.pendingTimers).toBe(0);
    await pass(60);
    expect(log).toEqual([]);
  });
});

describe("with a policy", () => {
  const policy = { recordCall() {}, plan: () => windows([0, 20], [100, 160]) };

  it("releases, pre-warms, and keeps the new service until its window ends", async () => {
    const { clock, log, add, lease, pass } = setUp({ policy });
    lease(add("a"))();
    await pass(1000);
    expect(log).toEqual(["retire a at 20", "prewarm at 100", "retire warm at 160"]);
    expect(clock.pendingTimers).toBe(0);
  });

  it("plans anew when the pre-warmed service is called", async () => {
    const { services, log, add, lease, pass } = setUp({ policy });
    lease(add("a"))();
    await pass(110);
    lease([...services][0]!)();
    await pass(100);
    expect(log.slice(2)).toEqual(["retire warm at 130", "prewarm at 210"]);
  });

  it("keeps one service to the plan, and surplus ones no longer than their timeout", async () => {
    const { log, add, lease, pass } = setUp({ policy });
    for (const release of [lease(add("a")), lease(add("b"))]) release();
    await pass(60);
    expect(log).toEqual(["retire a at 10", "retire b at 20"]);
  });

  it("does not pre-warm a function that has a service, is being called, or is gone", async () => {
    const [retained, called, gone] = [
      setUp({ policy, retainOf: () => 1 }),
      setUp({ policy }),
      setUp({ policy }),
    ];
    for (const { add, lease, pass } of [retained, called, gone]) {
      lease(add("a"))();
      await pass(99);
    }
    called.reaper.called("fn");
    gone.reaper.forget("fn");
    for (const { log, pass } of [retained, called, gone]) {
      await pass(200);
      expect(log.join()).not.toContain("prewarm");
    }
  });

  it("keeps a service through the gaps when it cannot pre-warm", async () => {
    const { log, add, lease, pass } = setUp({ policy, prewarm: undefined });
    lease(add("a"))();
    await pass(1000);
    expect(log).toEqual(["retire a at 160"]);
  });

  it("follows a plan that has become shorter", async () => {
    const plan = vi.fn(() => windows([0, 3600]));
    const { log, add, lease, pass } = setUp({ policy: { ...policy, plan } });
    const service = add("a");
    lease(service)();
    await pass(100);
    plan.mockReturnValue(windows([0, 15]));
    lease(service)();
    await pass(100);
    expect(log).toEqual(["retire a at 115"]);
  });

  it("reports only the calls that end an idle period", async () => {
    const recordCall = vi.fn();
    const { add, lease, pass } = setUp({ policy: { ...policy, recordCall } });
    const [a, b] = [add("a"), add("b")];
    const releaseA = lease(a);
    lease(b)();
    await pass(1);
    lease(b)();
    releaseA();
    await pass(7);
    lease(a)();
    expect(recordCall.mock.calls).toEqual([["fn", 7000, 8000]]);
  });

  it("falls back on the idle timeout when the policy throws", async () => {
    const onError = vi.fn();
    const plan = () => {
      throw new Error("broken");
    };
    const { log, add, lease, pass } = setUp({ policy: { plan }, onError });
    lease(add("a"))();
    await pass(60);
    expect(log).toEqual(["retire a at 10"]);
    expect(onError).toHaveBeenCalledExactlyOnceWith(new Error("broken"), "fn");
  });
});
