import { KubeError, sleep } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { expect, test } from "vitest";
import { WorkQueue } from "../src/index.js";
import type { WorkQueueOptions } from "../src/index.js";

function setUp({
  takesMs,
  fails,
  ...options
}: Partial<WorkQueueOptions> & { takesMs?: number; fails?: () => unknown } = {}) {
  const clock = new ManualClock(0);
  const runs: string[] = [];
  const queue = new WorkQueue({
    clock,
    async process(key, signal) {
      runs.push(`${key}@${Math.round(clock.now())}`);
      if (takesMs) await sleep(clock, takesMs, signal);
      const error = fails?.();
      if (error) throw error;
    },
    ...options,
  });
  return { clock, queue, runs };
}

test("keys are processed in order, once however often they were added", async () => {
  const { clock, queue, runs } = setUp({ concurrency: 2, takesMs: 10 });
  for (const key of "abacb") queue.add(key);
  expect([runs, queue.size, queue.idle]).toEqual([[], 3, false]);
  await clock.runUntil(queue.whenIdle());
  expect([runs, queue.idle]).toEqual([["a@0", "b@0", "c@10"], true]);
});

test("a key added while it runs is run again afterwards, never at once", async () => {
  const { clock, queue, runs } = setUp({ concurrency: 4, takesMs: 10 });
  queue.add("a");
  await clock.advance(5);
  for (const key of "aab") queue.add(key);
  await clock.runUntil(queue.whenIdle());
  expect(runs).toEqual(["a@0", "b@5", "a@10"]);
});

test("a failing key backs off up to a limit, and starts anew after a success", async () => {
  let failing = true;
  const seen: [number, number][] = [];
  const { clock, queue } = setUp({
    firstRetryMs: 100,
    maxRetryMs: 400,
    fails: () => failing,
    onError: (_error, _key, failures) => seen.push([failures, clock.now()]),
  });
  queue.add("a");
  await clock.advance(1_100);
  for (const [index, longest] of [100, 200, 400, 400].entries()) {
    const pause = seen[index + 1]![1] - seen[index]![1];
    expect(pause).toSatisfy((it) => it >= longest * 0.75 && it <= longest);
  }
  failing = false;
  queue.add("a");
  await queue.whenIdle();
  expect(clock.pendingTimers).toBe(0);
  failing = true;
  queue.add("a");
  await queue.whenIdle();
  expect(seen.at(-1)?.[0]).toBe(1);
});

test("a retry waits as long as the error asks, even if onError throws", async () => {
  const { clock, queue, runs } = setUp({
    fails: () => new KubeError("throttled", "later", { retryAfterMs: 5_000 }),
    onError: () => expect.unreachable(),
  });
  queue.add("a");
  await clock.advance(5_000);
  expect(runs).toEqual(["a@0", "a@5000"]);
});

test("when many keys fail together, retries are held to ten a second after a burst", async () => {
  const { clock, queue, runs } = setUp({ fails: () => true });
  for (let key = 0; key < 300; key++) queue.add(`${key}`);
  await clock.advance(5_000);
  expect(runs).toHaveLength(300 + 100 + 50);
});

test("of several delays for a key, the earliest counts", async () => {
  const { clock, queue, runs } = setUp();
  for (const delayMs of [30, 10, 20]) queue.addAfter("a", delayMs);
  await clock.advance(100);
  expect(runs).toEqual(["a@10"]);
});

test("100,000 keys pass in order", async () => {
  const { queue, runs } = setUp({ concurrency: 8 });
  for (let key = 0; key < 100_000; key++) queue.add(`${key}`);
  await queue.whenIdle();
  expect([runs.length, runs.every((run, key) => run === `${key}@0`)]).toEqual([100_000, true]);
});

test("stop aborts what runs, drops the rest and leaves no timer", async () => {
  const { clock, queue, runs } = setUp({ takesMs: 10 });
  for (const key of "ab") queue.add(key);
  queue.addAfter("c", 10);
  await clock.advance();
  await queue.stop();
  queue.add("d");
  queue.addAfter("e", 10);
  expect([runs, clock.pendingTimers, queue.idle]).toEqual([["a@0"], 0, true]);
});

test("a long line lets other callbacks run before it ends", async () => {
  let processed = 0;
  const queue = new WorkQueue({
    process: async () => {
      processed++;
    },
    concurrency: 8,
  });
  for (let key = 0; key < 5000; key++) queue.add(String(key));
  await new Promise((resolve) => setImmediate(resolve));
  expect(processed).toBeLessThan(200);
  await queue.whenIdle();
  expect(processed).toBe(5000);
});

test("a concurrency that would process nothing is refused", () => {
  expect(() => setUp({ concurrency: 0 })).toThrow("concurrency: must be a number of at least 1");
});
