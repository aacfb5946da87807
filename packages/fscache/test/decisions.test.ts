import { ExecutorError } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { decideBurst } from "../src/starts/decide-burst.ts";
import { decideStarts } from "../src/starts/decide-starts.ts";
import { afterFailure, mayStillBeServed } from "../src/starts/failed-start.ts";

describe("starts", () => {
  const idle = {
    waiters: 0,
    requestsPerService: 1,
    floor: 0,
    maxFloorStarts: Infinity,
    running: 0,
    starting: 0,
    room: 100,
    allowance: 20,
  };

  it.for([
    ["none without demand", { starting: 2 }, { needed: 0, launch: 0 }],
    [
      "one for each service's worth of waiters",
      { waiters: 41, requestsPerService: 20 },
      { launch: 3 },
    ],
    [
      "one when a service takes any number",
      { waiters: 9, requestsPerService: Infinity },
      { launch: 1 },
    ],
    ["none that running starts cover", { waiters: 5, starting: 3 }, { needed: 5, launch: 2 }],
    ["no more than there is room for", { waiters: 5, room: 2 }, { launch: 2, isHeldBack: false }],
    ["none over the limit", { waiters: 5, room: -1 }, { launch: 0, isHeldBack: false }],
    ["a burst up to the allowance", { waiters: 500 }, { launch: 20, isHeldBack: true }],
    ["what the floor lacks", { floor: 3, running: 1, starting: 1 }, { needed: 2, launch: 1 }],
    ["a floor above the allowance", { floor: 30 }, { launch: 30 }],
    ["a floor a few at a time", { floor: 30, maxFloorStarts: 4, starting: 1 }, { launch: 3 }],
    ["callers' starts past that limit", { floor: 9, maxFloorStarts: 4, waiters: 6 }, { launch: 6 }],
    ["the same services for the floor and the waiters", { floor: 3, waiters: 2 }, { launch: 3 }],
  ])("%s", ([, demand, decision]) => {
    expect(decideStarts({ ...idle, ...demand })).toMatchObject(decision);
  });
});

describe("a burst of 500 callers on 20 pods", () => {
  const queue = { waiters: 500, pods: 20, starting: 0, serving: 20, isServing: true };
  /** The number of the sample after which the allowance first grows. */
  function growsAt(sample, services = 0) {
    let burst = { services, stalledMs: 0, slowMs: 0 };
    for (let count = 1; count <= 20; count++) {
      burst = decideBurst(burst, { ...queue, ...sample });
      if (burst.services > services) return [count, burst.services];
    }
    return "never";
  }

  it.for([
    ["after four slow samples", { releases: 4 }, [4, 40]],
    ["after one, if the queue is short", { releases: 0, waiters: 10 }, [1, 40]],
    ["after over a second of waiting, though it drains fast", { releases: 400 }, [13, 40]],
    ["at once if no pod can serve", { releases: 0, serving: 0, isServing: false }, [1, 40]],
  ])("doubles its pods %s", ([, sample, outcome]) => {
    expect(growsAt(sample)).toEqual(outcome);
  });

  it("doubles again after one slow sample", () => {
    expect(growsAt({ releases: 4, pods: 40, serving: 40 }, 40)).toEqual([1, 80]);
  });

  it.for([
    ["it drains fast", { releases: 400 }],
    ["none serves yet", { releases: 0, pods: 0, serving: 0, isServing: false }],
  ])("waits for the pods that are starting if %s", ([, sample]) => {
    expect(growsAt({ ...sample, starting: 5 })).toBe("never");
  });
});

describe("after a failed start", () => {
  const error = (details) =>
    new ExecutorError("no", { code: "load_failed", phase: "load", retryable: true, ...details });
  /** Each attempt begins as soon as it may. */
  function streaks(count, failure, deadlineAt = Infinity) {
    const all = [];
    for (let streak; all.length < count; all.push(streak)) {
      const now = streak?.resumeAt ?? 0;
      streak = afterFailure(streak, { error: failure, startedAt: now, deadlineAt }, now);
    }
    return all;
  }
  const steps = (...args) => streaks(...args).map(({ next }) => next);

  it("tries twice more, and then once per back-off", () => {
    expect(steps(5, error())).toEqual(["retry", "retry", "back-off", "back-off", "back-off"]);
  });

  it("backs off at once from a final error, or when the time is up", () => {
    expect([...steps(1, error({ retryable: false })), ...steps(1, error(), 0)]).toEqual([
      "back-off",
      "back-off",
    ]);
  });

  it("does not blame the function for an outage", () => {
    const outage = error({ code: "cluster_unavailable" });
    expect(steps(4, outage)).toEqual(["retry", "retry", "refuse", "retry"]);
  });

  it("backs off for longer each time, up to 30 s", () => {
    const [before, last] = streaks(20, error()).slice(-2);
    expect(last.resumeAt - before.resumeAt).toBeGreaterThan(22_000);
    expect(last.resumeAt - before.resumeAt).toBeLessThanOrEqual(30_000);
  });

  it("counts starts that ran side by side once", () => {
    const [first] = streaks(1, error());
    expect(afterFailure(first, { error: error(), startedAt: 0, deadlineAt: 9 }, 1)).toBe(first);
  });

  it.for([
    ["load", { serving: 1, wantedStarts: 0 }, true],
    ["load", { serving: 0, wantedStarts: 1 }, false],
    ["provision", { serving: 0, wantedStarts: 1 }, true],
    ["provision", { serving: 0, wantedStarts: 0 }, false],
  ])("in the phase %s, callers with %o keep waiting: %s", ([phase, lane, keepWaiting]) => {
    expect(mayStillBeServed(error({ phase }), lane)).toBe(keepWaiting);
  });
});
