import { kinds } from "@fnexec/core";
import { startLocalCluster } from "@fnexec/local";
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { applyHpa, buildHpa, deleteHpa } from "../src/index.js";

const KIND = kinds.HorizontalPodAutoscaler;
const metadata = { namespace: "default", name: "web" };
const queueMetric = (averageValue) => ({
  type: "Pods",
  pods: { metric: { name: "queue" }, target: { type: "AverageValue", averageValue } },
});

let cluster, kube;
beforeEach(async () => ({ kube } = cluster = await startLocalCluster({ pods: {} })));
afterEach(() => cluster.stop());

describe("building an autoscaler", () => {
  it("has a minimum of 1 and a CPU target of 80% by default", () => {
    expect(buildHpa({ metadata, minReplicas: 0 }).spec).toMatchObject({
      minReplicas: 1,
      maxReplicas: 1,
      metrics: [{ resource: { name: "cpu", target: { averageUtilization: 80 } } }],
    });
  });

  it("scopes CPU and memory to one container, and passes other metrics on", () => {
    const memory = { type: "Resource", resource: { name: "memory", target: { type: "Value" } } };
    const metrics = [memory, queueMetric("5")];
    expect(
      buildHpa({ metadata, targetCpuPercent: 50, metrics, container: "app" }).spec.metrics,
    ).toMatchObject([
      { type: "ContainerResource", containerResource: { name: "cpu", container: "app" } },
      { type: "ContainerResource", containerResource: { name: "memory", container: "app" } },
      queueMetric("5"),
    ]);
  });

  it("refuses scales that are out of order or not whole", () => {
    expect(() => buildHpa({ metadata, minReplicas: 3, maxReplicas: 2 })).toThrow("maxReplicas");
    expect(() => buildHpa({ metadata, minReplicas: 0.5 })).toThrow("minReplicas");
  });
});

describe("applying an autoscaler", () => {
  it("creates, updates from a stale copy, and deletes", async () => {
    const first = await applyHpa(kube, buildHpa({ metadata }));
    await kube.patch(KIND, metadata, { metadata: { labels: { tool: "x" } } });
    const second = await applyHpa(kube, buildHpa({ metadata, maxReplicas: 5 }), {
      live: first.hpa,
    });
    expect([first.result, second.result]).toEqual(["created", "updated"]);
    expect(second.hpa).toMatchObject({
      metadata: { labels: { tool: "x" } },
      spec: { maxReplicas: 5 },
    });
    await deleteHpa(kube, { ...metadata, uid: "another" });
    expect(cluster.store.list(KIND)).toHaveLength(1);
    await deleteHpa(kube, second.hpa.metadata);
    await deleteHpa(kube, second.hpa.metadata);
    expect(cluster.store.list(KIND)).toEqual([]);
  });

  it("writes nothing for a default, a respelled amount or a new stamp", async () => {
    const scaleDown = { stabilizationWindowSeconds: 30 };
    const policies = [{ type: "Percent", value: 100, periodSeconds: 15 }];
    const stored = { scaleDown: { ...scaleDown, selectPolicy: "Max", policies } };
    await kube.create(
      KIND,
      buildHpa({ metadata, metrics: [queueMetric("500m")], behavior: stored }),
    );
    const desired = buildHpa({ metadata, metrics: [queueMetric("0.5")], behavior: { scaleDown } });
    const { result } = await applyHpa(kube, desired, { live: null, stamp: { by: "me" } });
    expect(result).toBe("exists");
  });

  it("removes a behaviour that is no longer wanted", async () => {
    await applyHpa(kube, buildHpa({ metadata, behavior: { scaleUp: { selectPolicy: "Min" } } }));
    expect((await applyHpa(kube, buildHpa({ metadata }))).hpa.spec.behavior).toBeUndefined();
  });

  it("does not adopt one that scales something else", async () => {
    await applyHpa(kube, buildHpa({ metadata, deployment: "other" }));
    await expect(applyHpa(kube, buildHpa({ metadata }))).rejects.toMatchObject({
      code: "cluster_refused",
    });
  });
});
