import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { deployment, named, podSpec, simulated } from "./fixtures.js";

const web = named("web");
const setImage = (image: string) => ({ spec: { template: { spec: podSpec({ image }) } } });

async function running(replicas: number, rest = {}, options = {}) {
  const world = await simulated(options);
  await world.kube.create(kinds.Deployment, deployment(replicas, podSpec(), rest));
  await world.clock.advance(1000);
  return { ...world, status: () => world.cluster.store.get(kinds.Deployment, web)!.status! };
}

describe("Deployments", () => {
  it("start their pods and report them", async () => {
    const { status, ready, clock } = await running(3);
    expect(ready()).toHaveLength(3);
    expect(ready()[0]!.metadata.ownerReferences).toMatchObject([{ kind: "ReplicaSet" }]);
    expect(status()).toMatchObject({ observedGeneration: 1, readyReplicas: 3, updatedReplicas: 3 });
    expect(clock.pendingTimers).toBe(0);
  });

  it.each([
    [1, 0, 5, 4],
    [0, 1, 4, 3],
    ["50%", "30%", 6, 3],
  ])(
    "roll within maxSurge %s and maxUnavailable %s",
    async (maxSurge, maxUnavailable, most, least) => {
      const strategy = { rollingUpdate: { maxSurge, maxUnavailable } };
      const { cluster, kube, clock, pods, ready } = await running(4, { strategy });
      const seen = { most: 0, least: 4 };
      cluster.store.onWrite(() => {
        seen.most = Math.max(
          seen.most,
          pods().filter((it) => !it.metadata.deletionTimestamp).length,
        );
        seen.least = Math.min(seen.least, ready().length);
      });
      await kube.patch(kinds.Deployment, web, setImage("app:2"));
      await clock.advance(10_000);
      expect(seen).toEqual({ most, least });
      expect(pods().map((it) => it.spec.containers[0]!.image)).toEqual(Array(4).fill("app:2"));
    },
  );

  it("keep the old pods while the new image cannot be pulled, and recover", async () => {
    const { cluster, kube, clock, pods, ready } = await running(2);
    cluster.pods.failImage("app:bad");
    await kube.patch(kinds.Deployment, web, setImage("app:bad"));
    await clock.advance(60_000);
    expect(ready().map((it) => it.spec.containers[0]!.image)).toEqual(["app:1", "app:1"]);
    await kube.patch(kinds.Deployment, web, setImage("app:3"));
    await clock.advance(60_000);
    expect(pods().map((it) => it.spec.containers[0]!.image)).toEqual(["app:3", "app:3"]);
  });

  it("let go of a relabelled pod, which outlives them", async () => {
    const { kube, clock, pods, ready } = await running(2);
    const { name } = pods()[0]!.metadata;
    await kube.patch(kinds.Pod, named(name), { metadata: { labels: { app: "taken" } } });
    await clock.advance(1000);
    expect(ready()).toHaveLength(3);
    await kube.delete(kinds.Deployment, web);
    await clock.advance();
    expect(pods().map((it) => [it.metadata.name, it.metadata.ownerReferences])).toEqual([
      [name, undefined],
    ]);
  });

  it("take back a matching pod that lost its owner", async () => {
    const { kube, clock, pods } = await running(1);
    await kube.patch(kinds.Pod, pods()[0]!.metadata, { metadata: { ownerReferences: null } });
    await clock.advance(1000);
    expect(pods().map((it) => it.metadata.ownerReferences?.[0]?.kind)).toEqual(["ReplicaSet"]);
  });

  it("scale down by readiness first, then by deletion cost", async () => {
    const { cluster, kube, clock, pods } = await running(3);
    const [, costly, unready] = pods().map((it) => it.metadata);
    const cost = (value: string) => ({
      metadata: { annotations: { "controller.kubernetes.io/pod-deletion-cost": value } },
    });
    await kube.patch(kinds.Pod, costly!, cost("5"));
    await kube.patch(kinds.Pod, unready!, cost("9"));
    cluster.pods.setReady(unready!, false);
    await clock.advance();
    await kube.patch(kinds.Deployment, web, { spec: { replicas: 1 } }, { subresource: "scale" });
    await clock.advance();
    expect(pods().map((it) => it.metadata.name)).toEqual([costly!.name]);
  });

  it("report a quota refusal until it is lifted", async () => {
    const { cluster, clock, status, ready } = await running(3, {}, { podQuota: 1 });
    const failure = () => status().conditions!.find((it) => it.type === "ReplicaFailure");
    expect(failure()?.message).toContain("exceeded quota");
    cluster.setPodQuota(Infinity);
    await clock.advance(1000);
    expect([failure(), ready().length]).toEqual([undefined, 3]);
  });

  it("replace killed and evicted pods", async () => {
    const { cluster, clock, pods, ready } = await running(2);
    cluster.pods.evict(pods()[1]!.metadata);
    cluster.pods.kill(pods()[0]!.metadata);
    await clock.advance(1000);
    expect(ready()).toHaveLength(2);
    expect(pods().map((it) => it.status?.phase)).toEqual(["Failed", "Running", "Running"]);
  });
});
