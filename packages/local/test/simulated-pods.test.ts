import { isPodReady, kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { deployment, named, podSpec, simulated } from "./fixtures.js";

const name = named("pod");

async function withPod(spec = podSpec(), options = {}) {
  const world = await simulated(options);
  await world.kube.create(kinds.Pod, { metadata: name, spec });
  await world.clock.advance(1000);
  const pod = () => world.cluster.store.get(kinds.Pod, name);
  return { ...world, pod, main: () => pod()!.status!.containerStatuses![0]! };
}

describe("simulated pods", () => {
  it("get an IP after startMs, and are ready readyMs later", async () => {
    const { clock, pod } = await withPod(podSpec(), {
      pods: { startMs: 1001, readyMs: 500, ipv6: true },
    });
    expect(pod()!.status!.podIP).toBeUndefined();
    await clock.advance(500);
    expect([pod()!.status!.podIP, isPodReady(pod()!)]).toEqual(["fd00:10:244::2", false]);
    await clock.advance(1);
    expect(isPodReady(pod()!)).toBe(true);
  });

  it("serve through their preStop sleep", async () => {
    const { cluster, kube, clock, pod } = await withPod(
      podSpec({ lifecycle: { preStop: { sleep: { seconds: 20 } } } }),
    );
    const ip = pod()!.status!.podIP!;
    await kube.delete(kinds.Pod, name);
    await clock.advance(19_999);
    expect(cluster.pods.at(ip)?.metadata.deletionTimestamp).toBeDefined();
    await clock.advance(1);
    expect([pod(), cluster.pods.at(ip), clock.pendingTimers]).toEqual([undefined, undefined, 0]);
  });

  it("go sooner when deleted again with a shorter grace", async () => {
    const { kube, clock, pod } = await withPod(
      podSpec({ lifecycle: { preStop: { sleep: { seconds: 20 } } } }),
    );
    await kube.delete(kinds.Pod, name);
    await clock.advance(1000);
    await kube.delete(kinds.Pod, name, { gracePeriodSeconds: 2 });
    await clock.advance(2000);
    expect([pod(), clock.pendingTimers]).toEqual([undefined, 0]);
  });

  it("wait for an IP of a full pool, and reuse it", async () => {
    const { cluster, kube, clock, pod, ready } = await withPod(podSpec(), {
      pods: { ipPoolSize: 1 },
    });
    const ip = pod()!.status!.podIP!;
    await kube.create(kinds.Pod, { metadata: named("next"), spec: podSpec() });
    await clock.advance();
    expect(ready()).toHaveLength(1);
    cluster.pods.kill(name);
    await clock.advance();
    expect(cluster.pods.at(ip)?.metadata.name).toBe("next");
  });

  it("count restarts, and back off in a crash loop", async () => {
    const { cluster, clock, main } = await withPod();
    cluster.pods.restartContainer(name);
    await clock.advance();
    expect(main()).toMatchObject({ restartCount: 1, ready: true });
    cluster.pods.crashLoop("app:1");
    await clock.advance(10_000);
    expect(main()).toMatchObject({
      restartCount: 2,
      state: { waiting: { reason: "CrashLoopBackOff" } },
    });
    cluster.pods.crashLoop("app:1", false);
    await clock.advance(20_000);
    expect(main()).toMatchObject({ restartCount: 3, ready: true });
  });

  it("start once a missing Secret appears", async () => {
    const { kube, clock, main } = await withPod(
      podSpec({ envFrom: [{ secretRef: { name: "s" } }] }),
    );
    expect(main().state?.waiting?.reason).toBe("CreateContainerConfigError");
    await kube.create(kinds.Secret, { metadata: named("s") });
    await clock.advance();
    expect(main()).toMatchObject({ ready: true, restartCount: 0 });
  });

  it("give the same history for the same seed", async () => {
    const history = async (seed: number) => {
      const { kube, clock, pods } = await simulated({ seed });
      await kube.create(kinds.Deployment, deployment(3));
      await clock.advance(1000);
      return pods();
    };
    expect(await history(7)).toEqual(await history(7));
    expect(await history(7)).not.toEqual(await history(8));
  });
});
