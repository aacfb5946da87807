import { KubeError, kinds } from "@fnexec/core";
import type { KubeClient } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { Throttler } from "@fnexec/throttler";
import { describe, expect, it, vi } from "vitest";
import { OrphanSweeper } from "../src/index.js";
import type { OrphanCandidate, OrphanSweeperOptions } from "../src/index.js";

function candidate(name: string, confirm: OrphanCandidate["confirm"] = async () => "unwanted") {
  const metadata = { namespace: "ns", name, uid: `uid-${name}`, resourceVersion: "1" };
  return { kind: kinds.Pod, object: { metadata }, confirm };
}

function setUp(found: OrphanCandidate[], options: Partial<OrphanSweeperOptions> = {}) {
  const clock = new ManualClock();
  const remove = vi.fn<KubeClient["delete"]>(async () => {});
  const [onOrphan, onError] = [vi.fn(), vi.fn()];
  const kube = { delete: remove };
  const sweeper = new OrphanSweeper({
    kube,
    clock,
    candidates: () => found,
    onOrphan,
    onError,
    ...options,
  });
  const deleted = () =>
    remove.mock.calls.map(([, { name }, deletion]) => `${name} ${deletion?.uid}`);
  return { clock, sweeper, remove, deleted, onOrphan, onError };
}

describe("OrphanSweeper", () => {
  it("deletes what is confirmed, by UID, and once although the cache lags", async () => {
    const { sweeper, deleted, onOrphan } = setUp([
      candidate("a"),
      candidate("b", async () => undefined),
    ]);
    await sweeper.sweep();
    await sweeper.sweep();
    expect(deleted()).toEqual(["a uid-a"]);
    expect(onOrphan.mock.calls).toEqual([
      [{ kind: "Pod", namespace: "ns", name: "a", reason: "unwanted", dryRun: false }],
    ]);
  });

  it("deletes nothing on a failed read, goes on with the rest, and retries soon", async () => {
    const confirm = vi
      .fn(async () => "unwanted")
      .mockRejectedValueOnce(new KubeError("timeout", "slow"));
    const { clock, sweeper, deleted, onError } = setUp([candidate("a", confirm), candidate("b")]);
    sweeper.start();
    await sweeper.whenIdle();
    expect([deleted(), onError.mock.calls.length]).toEqual([["b uid-b"], 1]);
    await clock.advance(1000);
    expect(deleted()).toEqual(["b uid-b", "a uid-a"]);
  });

  it("confirms again before it repeats a failed deletion", async () => {
    const confirm = vi.fn<OrphanCandidate["confirm"]>().mockResolvedValueOnce("unwanted");
    const { clock, sweeper, remove } = setUp([candidate("a", confirm)]);
    remove.mockRejectedValue(new KubeError("server_error", "down"));
    sweeper.start();
    await clock.advance(1000);
    expect([confirm.mock.calls.length, remove.mock.calls.length]).toEqual([2, 1]);
  });

  it.each(["not_found", "conflict"] as const)("takes %s as nothing left to do", async (code) => {
    const { sweeper, remove, onOrphan, onError } = setUp([candidate("a")]);
    remove.mockRejectedValue(new KubeError(code, code));
    await sweeper.sweep();
    expect([onOrphan.mock.calls, onError.mock.calls]).toEqual([[], []]);
  });

  it("in a dry run reads and reports an object once, and deletes nothing", async () => {
    const confirm = vi.fn(async () => "unwanted");
    const { clock, sweeper, deleted, onOrphan } = setUp([candidate("a", confirm)], {
      dryRun: true,
    });
    sweeper.start();
    await clock.advance(600_000);
    expect([deleted(), confirm.mock.calls.length]).toEqual([[], 1]);
    expect(onOrphan).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ dryRun: true }));
  });

  it("calls nothing while there are no candidates, and finds later ones at the interval", async () => {
    const found: OrphanCandidate[] = [];
    const { clock, sweeper, deleted } = setUp(found);
    sweeper.start();
    await clock.advance(600_000);
    found.push(candidate("a"));
    expect(deleted()).toEqual([]);
    await clock.advance(60_000);
    expect(deleted()).toEqual(["a uid-a"]);
  });

  it("bounds its work, lets cold starts go first, and deletes nothing after stop", async () => {
    const throttler = new Throttler({ concurrency: 20 });
    const reads: (() => void)[] = [];
    const confirm = () => new Promise<string>((resolve) => reads.push(() => resolve("unwanted")));
    const found = Array.from({ length: 500 }, (_, index) => candidate(`pod${index}`, confirm));
    const { clock, sweeper, deleted, onError } = setUp(found, { throttler });
    const ends: (() => void)[] = [];
    const coldStart = () => void throttler.run(() => new Promise<void>((end) => ends.push(end)));
    for (let count = 0; count < 20; count++) coldStart();
    sweeper.start();
    await clock.advance();
    coldStart();
    ends[0]!();
    await clock.advance();
    expect([ends.length, reads.length]).toEqual([21, 0]);

    for (const end of ends) end();
    await clock.advance();
    expect(reads).toHaveLength(4);
    const stopped = sweeper.stop();
    for (const answer of reads) answer();
    await stopped;
    expect([deleted(), onError.mock.calls, clock.pendingTimers]).toEqual([[], [], 0]);
  });

  it("folds triggers into one sweep, and survives a cache that throws", async () => {
    const candidates = vi
      .fn(() => [candidate("a")])
      .mockImplementationOnce(() => {
        throw new Error("broken");
      });
    const { clock, sweeper, deleted } = setUp([], { candidates });
    sweeper.start();
    sweeper.trigger();
    await sweeper.whenIdle();
    expect([candidates.mock.calls.length, sweeper.idle]).toEqual([1, true]);
    await clock.advance(1000);
    expect(deleted()).toEqual(["a uid-a"]);
  });
});
