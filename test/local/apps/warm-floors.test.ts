import { describe, expect, it } from "vitest";
import { startApp } from "./world.ts";

const warm = (target, windows) => ({ provisionedConcurrency: { target, windows } });

async function startWarm(fields = warm(2)) {
  // Half of a pool is left for callers, so this one has two pods for the floor at once.
  const app = await startApp({ poolsize: 4 });
  app.put("report", fields, { generation: 1 });
  await app.clock.advance(5000);
  return app;
}
const generations = (app) => app.executor.services.list().map(({ generation }) => generation);

it("loads its pods without a call, and keeps exactly those through idleness and a restart", async () => {
  const app = await startWarm();
  const pods = app.serving();
  await app.clock.advance(600_000);
  await app.restart();
  await app.clock.advance(600_000);
  expect([new Set(app.serving()), app.loads.length]).toEqual([new Set(pods), 2]);
});

it("replaces a lost pod within one load", async () => {
  const app = await startWarm();
  await app.kill(app.serving()[0]);
  await app.clock.advance(app.loadMs);
  expect([app.serving().length, app.loads.length]).toEqual([2, 3]);
});

it("shrinks to the floor after a burst, and to nothing without one", async () => {
  const app = await startWarm();
  await app.clock.runUntil(Promise.all([1, 2, 3, 4].map(() => app.request(5000, "report"))));
  await app.clock.advance(60_000);
  expect(app.serving()).toHaveLength(2);
  app.put("report", {}, { generation: 1 });
  await app.clock.advance(11_000);
  expect(app.serving()).toEqual([]);
});

describe("an edit", () => {
  it("is loaded before the old pods go, and no caller waits for it", async () => {
    const app = await startWarm();
    app.put("report", warm(2), { generation: 2 });
    await app.clock.advance(app.loadMs / 2);
    (await app.clock.runUntil(app.executor.acquire("report"), 0)).release();
    expect(generations(app)).toEqual([1, 1]);
    await app.clock.advance(app.loadMs);
    expect(generations(app)).toEqual([2, 2]);
  });

  it("is waited for by a caller that names its generation", async () => {
    const app = await startWarm();
    app.put("report", warm(2), { generation: 2 });
    expect(await app.generationOf({ namespace: "default", name: "report", generation: 2 })).toBe(2);
  });

  it("replaces one pod at a time when the floor is the limit", async () => {
    const fields = { ...warm(2), concurrency: 2 };
    const app = await startWarm(fields);
    app.put("report", fields, { generation: 2 });
    const counts = new Set();
    for (let step = 0; step < 30; step++) {
      await app.clock.advance(10);
      counts.add(app.serving().length);
    }
    expect([counts, generations(app)]).toEqual([new Set([1, 2]), [2, 2]]);
  });

  it("that cannot load ends the old code too, and is tried until it can", async () => {
    const app = await startWarm();
    app.onLoad = () => {
      throw new Error("broken");
    };
    app.put("report", warm(2), { generation: 2 });
    await app.clock.advance(10_000);
    expect([generations(app), app.state("report").failure.code]).toEqual([[], "load_failed"]);
    app.onLoad = () => {};
    await app.clock.advance(40_000);
    expect(generations(app)).toEqual([2, 2]);
  });

  it("of timeouts and counts alone keeps the pods, and takes effect", async () => {
    const app = await startWarm();
    const pods = app.serving();
    app.put("report", { ...warm(2), functionTimeout: 7, maxDuration: 9 }, { generation: 1 });
    const lease = await app.acquire("report");
    expect([lease.timeoutMs, lease.maxDurationMs, app.serving()]).toEqual([7000, 9000, pods]);
    app.put("report", { concurrency: 1 }, { generation: 1 });
    expect(app.serving()).toEqual([lease.pod.name]);
  });
});

it("follows its windows, in their time zone", async () => {
  // The clock starts at midnight UTC, which is 9:00 in Tokyo.
  const windows = [
    { start: "CRON_TZ=Asia/Tokyo 5 9 * * *", duration: "10m", target: 3 },
    { start: "CRON_TZ=UTC 10 0 * * *", duration: "10m", target: 0 },
  ];
  const app = await startWarm(warm(1, windows));
  const counts = [];
  await app.clock.advance(60_000);
  for (let step = 0; step < 5; step++) {
    counts.push(app.serving().length);
    await app.clock.advance(300_000);
  }
  expect(counts).toEqual([1, 3, 3, 0, 1]);
});

it.for(["CRON_TZ=UTC 0/15 * * * *", "@every 15m", "@every 14m60s"])(
  "reads %s, which Fission's webhook accepts",
  async (start) => {
    const app = await startWarm(warm(1, [{ start, duration: "5m", target: 2 }]));
    const kept = [];
    await app.clock.advance(60_000);
    for (let step = 0; step < 4; step++) {
      kept.push(app.executor.snapshot().functions[0].warmFloor);
      await app.clock.advance(300_000);
    }
    expect(kept).toEqual([2, 1, 1, 2]);
  },
);

const window = { start: "0 8 * * *", duration: "1h", target: 1 };
it.for([
  [2, "spec.provisionedConcurrency"],
  [{ target: -1 }, "spec.provisionedConcurrency.target"],
  [{ target: "2" }, "spec.provisionedConcurrency.target"],
  [{ windows: window }, "spec.provisionedConcurrency.windows"],
  [{ windows: [null] }, "spec.provisionedConcurrency.windows[0].duration"],
  [
    { windows: [{ ...window, duration: "1 day" }] },
    "spec.provisionedConcurrency.windows[0].duration",
  ],
  [
    { windows: [{ ...window, start: "61 * * * *" }] },
    "spec.provisionedConcurrency.windows[0].start",
  ],
  [
    { windows: [{ ...window, start: "CRON_TZ=Mars/Olympus 0 8 * * *" }] },
    "spec.provisionedConcurrency.windows[0].start",
  ],
  [
    { windows: [{ ...window, start: "@every day" }] },
    "spec.provisionedConcurrency.windows[0].start",
  ],
  [{ windows: [{ ...window, target: 0.5 }] }, "spec.provisionedConcurrency.windows[0].target"],
])("refuses %j by its field, and spends no pod", async ([provisionedConcurrency, field]) => {
  const app = await startWarm({ provisionedConcurrency });
  const refusal = { code: "invalid_spec", field };
  await expect(app.acquire("report")).rejects.toMatchObject(refusal);
  expect(app.loads).toEqual([]);
});

it("lets a caller's start go ahead of warming, also that of its own function", async () => {
  const app = await startApp({ maxColdStarts: 4 });
  for (let index = 0; index < 40; index++) app.put(`warm-${index}`, warm(1));
  app.put("report");
  await app.clock.advance(200);
  for (const name of ["report", "warm-39"]) {
    await app.clock.runUntil(app.executor.acquire(name), 1500);
  }
  expect(app.loads.length).toBeLessThan(12);
});

it("does not refuse a caller because warming timed out waiting for its turn", async () => {
  const app = await startApp({ maxColdStarts: 2 });
  app.loadMs = 20_000;
  for (let index = 0; index < 20; index++) app.put(`warm-${index}`, warm(1));
  await app.clock.advance(120_200);
  expect((await app.acquire("warm-19")).kind).toBe("pod");
});

it("refills a floor of single-use pods while they are in use", async () => {
  const app = await startWarm({ ...warm(2), onceOnly: true });
  for (const _ of [1, 2]) await app.acquire("report");
  await app.clock.advance(5000);
  expect(app.serving()).toHaveLength(2);
});

it("keeps nothing warm for a spec that is refused, and warms again when it is mended", async () => {
  const app = await startWarm();
  app.put("report", { ...warm(2), maxDuration: -1 });
  await app.clock.advance(60_000);
  expect(app.serving()).toEqual([]);
  app.put("report", warm(2));
  await app.clock.advance(5000);
  expect(app.serving()).toHaveLength(2);
});

it("warms a function that is deleted and put again while a call runs", async () => {
  const app = await startWarm();
  const { headers } = await app.acquire("report", { affinityKey: "k" });
  app.catalog.deleteFunction("report");
  await app.clock.advance(100);
  app.put("report", warm(2), { uid: headers["x-fission-function-uid"] });
  await app.clock.advance(5000);
  expect(app.serving()).toHaveLength(2);
});

it("serves no old code after an edit that also drops the floor", async () => {
  const app = await startWarm();
  app.put("report", {}, { generation: 2 });
  expect(await app.generationOf("report")).toBe(2);
});

it("holds a lowered concurrency against starts that were under way", async () => {
  const app = await startWarm({ concurrency: 3 });
  const calls = Promise.all([1, 2, 3].map(() => app.request(10, "report")));
  await app.clock.advance(app.loadMs / 2);
  app.put("report", { concurrency: 1 }, { generation: 1 });
  await app.clock.runUntil(calls);
  expect(app.serving()).toHaveLength(1);
});
