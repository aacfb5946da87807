import type { KeepAlivePolicy } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { fixedKeepAlive, learnedKeepAlive } from "../src/index.js";

const MINUTE_MS = 60_000;
const IDLE_MS = 10 * MINUTE_MS;

/** Plays one function's pauses, in minutes, and counts from pause `from` on. */
function play(policy: KeepAlivePolicy, pauses: number[], from = 0, key = "fn") {
  const outcome = { cold: 0, warmMinutes: 0 };
  let now = 0;
  pauses.forEach((minutes, index) => {
    const pauseMs = minutes * MINUTE_MS;
    const windows = policy.plan(key, IDLE_MS, now);
    policy.recordCall?.(key, pauseMs, (now += pauseMs));
    if (index < from) return;
    if (!windows.some(({ fromMs, untilMs }) => fromMs <= pauseMs && pauseMs < untilMs)) {
      outcome.cold++;
    }
    for (const { fromMs, untilMs } of windows) {
      outcome.warmMinutes += Math.max(0, Math.min(untilMs, pauseMs) - fromMs) / MINUTE_MS;
    }
  });
  return outcome;
}

const repeat = (times: number, ...pauses: number[]) =>
  Array.from({ length: times }, () => pauses).flat();

function randomPauses(count: number, meanMinutes: number) {
  let state = 1;
  const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  return Array.from({ length: count }, () => -meanMinutes * Math.log(random()));
}

describe("learnedKeepAlive", () => {
  it.each([[[60]], [[47]], [[200]], [[45, 15]], [[0.1, 0.1, 0.1, 30]]])(
    "learns the schedule %j, within the pod time of the idle timeout",
    (pattern) => {
      const pauses = repeat(60, ...pattern);
      const from = 20 * pattern.length;
      const learned = play(learnedKeepAlive(), pauses, from);
      expect(learned.cold).toBe(0);
      expect(learned.warmMinutes).toBeLessThan(
        1.15 * play(fixedKeepAlive(), pauses, from).warmMinutes,
      );
    },
  );

  it("follows a schedule that changes", () => {
    expect(play(learnedKeepAlive(), [...repeat(50, 60), ...repeat(30, 37)], 55).cold).toBe(0);
  });

  it.each([2, 10, 40])(
    "does about as well as the idle timeout on random calls %i min apart",
    (mean) => {
      const pauses = randomPauses(2000, mean);
      const [learned, fixed] = [play(learnedKeepAlive(), pauses), play(fixedKeepAlive(), pauses)];
      expect(learned.warmMinutes).toBeLessThan(1.02 * fixed.warmMinutes);
      expect(learned.cold).toBeLessThan(1.1 * fixed.cold + 10);
    },
  );

  it("spends the budget that it is given", () => {
    const pauses = randomPauses(2000, 40);
    const fixed = play(fixedKeepAlive(), pauses).warmMinutes;
    for (const budget of [0.5, 2]) {
      expect(play(learnedKeepAlive({ budget }), pauses).warmMinutes / fixed).toBeCloseTo(budget, 1);
    }
  });

  it("plans windows that are in order, apart and finite", () => {
    const policy = learnedKeepAlive();
    play(policy, [...repeat(5, 60, 7), ...randomPauses(3, 300)]);
    const edges = policy
      .plan("fn", IDLE_MS, 1e9)
      .flatMap(({ fromMs, untilMs }) => [fromMs, untilMs]);
    expect(edges.length).toBeGreaterThan(2);
    expect(edges).toEqual([...new Set(edges)].sort((a, b) => a - b));
    expect(edges.at(-1)).toBeLessThanOrEqual(240 * MINUTE_MS);
  });

  it("leaves timeouts of 0 and for ever as they are", () => {
    for (const idleMs of [0, Infinity]) {
      expect(learnedKeepAlive().plan("fn", idleMs, 0)).toEqual([{ fromMs: 0, untilMs: idleMs }]);
    }
  });

  it("forgets a function that is gone, and the longest unused beyond its bound", () => {
    const remembers = (disturb: (policy: KeepAlivePolicy) => void) => {
      const policy = learnedKeepAlive({ maxFunctions: 2 });
      play(policy, repeat(10, 222));
      disturb(policy);
      return policy.plan("fn", IDLE_MS, 2220 * MINUTE_MS).at(-1)!.untilMs > 222 * MINUTE_MS;
    };
    const meet = (keys: string[]) => (policy: KeepAlivePolicy) => {
      for (const key of keys) policy.recordCall?.(key, 1000, 2220 * MINUTE_MS);
    };
    expect(remembers(meet(["a"]))).toBe(true);
    expect(remembers(meet(["a", "b"]))).toBe(false);
    expect(remembers((policy) => policy.forget?.("fn"))).toBe(false);
  });

  it.each([{ budget: 0 }, { leadMs: NaN }, { maxFunctions: 0.5 }])("refuses %o by name", (bad) => {
    expect(() => learnedKeepAlive(bad)).toThrow(Object.keys(bad)[0]);
  });
});
