import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fixedKeepAlive, learnedKeepAlive } from "@fnexec/reaper";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { placer } from "../src/replay/placement.js";
import { replay } from "../src/replay/replay.js";
import { readTrace } from "../src/replay/trace.js";

const COSTS = { placement: "even", idleMs: 600_000, startMs: 3000 } as const;

/** One call of 1 s in each of the given minutes. */
function calledAt(minutes: number[], length: number) {
  const callsPerMinute = Array.from({ length }, (_, minute) => Number(minutes.includes(minute)));
  return { id: "fn", trigger: "http", durationMs: 1000, callsPerMinute };
}

describe("the replay", () => {
  it("charges a pod's start, its calls and its idle time, up to the end of the trace", () => {
    const [outcome] = replay([calledAt([0, 5, 59], 60)], { ...COSTS, policy: fixedKeepAlive() });
    expect(outcome).toMatchObject({
      calls: 3,
      coldStarts: 2,
      podMs: 300_000 + 1000 + 600_000 + 30_000,
    });
  });

  it.each([
    { leadMs: 10_000, coldStarts: 1 },
    { leadMs: 1000, coldStarts: 2 },
  ])(
    "charges a pre-warm $leadMs ms ahead, and counts a late one as cold",
    ({ leadMs, coldStarts }) => {
      const pauseMs = 30 * 60_000 - 4000;
      const plan = () => [
        { fromMs: 0, untilMs: 20_000 },
        { fromMs: pauseMs - leadMs, untilMs: pauseMs + 60_000 },
      ];
      const [outcome] = replay([calledAt([0, 30], 31)], {
        ...COSTS,
        policy: { recordCall() {}, plan },
      });
      const secondLifeMs = Math.max(leadMs, COSTS.startMs) + 21_000;
      expect(outcome).toMatchObject({ coldStarts, prewarms: 1, podMs: 24_000 + secondLifeMs });
      expect(outcome.podStarts).toBe(2);
    },
  );

  it("shows the policy no future", () => {
    const plansBefore = (minutes: number[]) => {
      const policy = learnedKeepAlive();
      const plan = vi.spyOn(policy, "plan");
      replay([calledAt(minutes, 200), calledAt([2, 50], 200)], { ...COSTS, policy });
      return plan.mock.results.slice(0, 5);
    };
    expect(plansBefore([0, 30, 60, 90, 120])).toEqual(plansBefore([0, 30, 60, 77, 199]));
  });

  it("places a timer's calls all over their minutes, the same way each time", () => {
    const offsets = () => {
      const place = placer("random", "seed");
      return Array.from({ length: 400 }, () => place(1)[0]!);
    };
    expect(new Set(offsets().map((offset) => Math.floor(offset * 10))).size).toBe(10);
    expect(offsets()).toEqual(offsets());
  });
});

describe("readTrace", () => {
  async function traceWith(invocations: string) {
    const dir = await mkdtemp(join(tmpdir(), "trace-"));
    onTestFinished(() => rm(dir, { recursive: true }));
    await writeFile(join(dir, "invocations.csv"), invocations);
    await writeFile(join(dir, "durations.csv"), "Average,HashFunction\n7,b\n");
    return readTrace(dir);
  }

  it("joins durations by function, whatever the order of rows and columns", async () => {
    expect(await traceWith("Trigger,HashFunction,9,10\nhttp,a,1,2\ntimer,b,0,3\n")).toEqual([
      { id: "a", trigger: "http", callsPerMinute: [1, 2], durationMs: 1000 },
      { id: "b", trigger: "timer", callsPerMinute: [0, 3], durationMs: 7 },
    ]);
  });

  it.each([
    ["HashFunction,Trigger,1\na,http,-1\n", "invocations.csv:2: minute 1"],
    ["HashFunction,1\na,1\n", "Trigger column"],
    ["HashFunction,Trigger\na,http\n", "named after a minute"],
    ["", "needs rows"],
  ])("says what is wrong with %j", async (text, message) => {
    await expect(traceWith(text)).rejects.toThrow(message);
  });
});
