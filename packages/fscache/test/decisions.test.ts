import { ExecutorError } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { decideStarts, needsMoreServices } from "../src/starts/decide-starts.ts";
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

  it.for([
    [{ releases: 400 }, false],
    [{ releases: 4 }, true],
    [{ releases: 400, stalledMs: 1000 }, true],
    [{ releases: 0, serving: 0 }, false],
  ])("a queue with %o needs more: %s", ([sample, needsMore]) => {
    const queue = { waiters: 500, serving: 20, starting: 0, stalledMs: 0 };
    expect(needsMoreServices({ ...queue, ...sample })).toBe(needsMore);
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
