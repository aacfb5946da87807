import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { startWorld } from "./world.js";

const FETCHER = "fetcher-image";
const HOUR_MS = 3_600_000;

/** One newdeploy function at `MinScale`, whose loads take 100 ms. */
async function start({ MinScale = 1, prepare = (_world) => {} } = {}) {
  const refusing = new Set();
  const readyMs = ({ metadata }) => (refusing.has(metadata.uid) ? 10 * HOUR_MS : 100);
  const options = { strategy: { fetcher: { image: FETCHER } } };
  const world = await startWorld(options, { pods: { readyMs } });
  const created = [];
  world.store.onWrite(({ type, kind, object }) => {
    if (type === "ADDED" && kind.kind === "Pod") created.push(object.metadata);
  });
  prepare(world);
  await world.deploy("newdeploy", { scales: { MinScale } });
  await world.clock.advance(60_000);
  const restart = (pod, container = "fetcher") => {
    world.cluster.pods.restartContainer(pod, container);
    return world.clock.advance();
  };
  return Object.assign(world, {
    options,
    created,
    restart,
    /** As Fission's fetcher is after a refused load: running, and unready. */
    strand: (pod) => (refusing.add(pod.uid), restart(pod)),
    relent: () => refusing.clear(),
  });
}

describe("a loaded pod whose fetcher restarts", () => {
  it("is replaced when its runtime refuses the second load, each time", async () => {
    const world = await start();
    for (const turn of [0, 1, 2]) {
      await world.strand(world.created[turn]);
      await world.clock.advance(20_000);
      expect(world.podUids()).toEqual([world.created[turn + 1]?.uid]);
    }
  });

  it("is replaced after its Environment was deleted", async () => {
    const world = await start();
    await world.delete(kinds.Environment, "node");
    await world.strand(world.created[0]);
    await world.clock.advance(20_000);
    expect(world.podUids()).toEqual([world.created[1]?.uid]);
  });

  it("is replaced together with others, while a caller waits", async () => {
    const world = await start({ MinScale: 3 });
    for (const pod of world.created.slice()) await world.strand(pod);
    await world.call();
    await world.clock.advance(100);
    expect([world.readyPods().length, world.created.length]).toEqual([3, 6]);
  });

  it("is replaced by an executor that never saw it ready", async () => {
    const world = await start();
    await world.stop();
    await world.strand(world.created[0]);
    await world.start(world.options);
    await world.clock.advance(20_000);
    expect(world.podUids()).toEqual([world.created[1]?.uid]);
  });

  it("stays when its runtime takes the second load, also through a later unreadiness", async () => {
    const world = await start();
    const [pod] = world.created;
    await world.restart(pod);
    for (const ready of [false, true]) {
      await world.clock.advance(60_000);
      world.cluster.pods.setReady(pod, ready);
    }
    await world.clock.advance(HOUR_MS);
    expect(world.podUids()).toEqual([pod.uid]);
  });

  it("stays when it has recovered and the cache does not show that yet", async () => {
    const world = await start();
    const [pod] = world.created;
    await world.strand(pod);
    world.lagWatches(30_000, "Pod");
    world.relent();
    await world.restart(pod);
    await world.clock.advance(60_000);
    expect(world.podUids()).toEqual([pod.uid]);
  });

  it("stays when that has loaded a runtime that restarted before", async () => {
    const world = await start();
    const [pod] = world.created;
    await world.stop();
    await world.restart(pod, "node");
    await world.clock.advance(5000);
    await world.restart(pod);
    await world.clock.advance(5000);
    await world.start(world.options);
    await world.clock.advance(60_000);
    expect(world.podUids()).toEqual([pod.uid]);
  });

  it("leaves no timer behind when the executor stops", async () => {
    const world = await start();
    await world.strand(world.created[0]);
    await world.stop();
    await world.cluster.stop();
    expect(world.clock.pendingTimers).toBe(0);
  });
});

describe("a fetcher that always dies without a word", () => {
  const prepare = (world) => world.cluster.pods.crashLoop(FETCHER);

  it("costs one more pod per version, and is then reported", async () => {
    const world = await start({ prepare });
    await world.clock.advance(HOUR_MS);
    expect(world.created).toHaveLength(2);
    await expect(world.acquire()).rejects.toMatchObject({ code: "pod_failed" });
    await world.patch(kinds.Environment, "node", { spec: { runtime: { image: "node-env:2" } } });
    await world.clock.advance(HOUR_MS);
    expect(world.created).toHaveLength(4);
  });

  it("costs a loaded pod and one more", async () => {
    const world = await start();
    prepare(world);
    await world.clock.advance(HOUR_MS);
    expect(world.created).toHaveLength(3);
  });
});
