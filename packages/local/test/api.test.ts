import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { startLocalCluster } from "../src/index.js";
import { deployment, named, podSpec, simulated } from "./fixtures.js";

const config = (name: string, metadata = {}) => ({ metadata: { ...named(name), ...metadata } });
const code = (value: string) => ({ code: value });
const web = named("web");

describe("the in-memory API", () => {
  it("changes nothing when a write differs only by what the server defaults", async () => {
    const { cluster, kube, clock } = await simulated();
    await kube.create(kinds.Deployment, deployment(1));
    await clock.advance(1000);
    const before = await kube.get(kinds.Deployment, web);
    expect(before.spec.template.spec.containers[0]!.imagePullPolicy).toBe("IfNotPresent");
    const writes: unknown[] = [];
    cluster.store.onWrite((write) => writes.push(write));
    expect(await kube.update(kinds.Deployment, deployment(1, podSpec({ env: [] })))).toEqual(
      before,
    );
    expect(writes).toEqual([]);
  });

  it("shares no object with its callers", async () => {
    const { kube } = await simulated();
    const draft = { ...config("a"), data: { key: "1" } };
    (await kube.create(kinds.ConfigMap, draft)).data!.key = "2";
    draft.data.key = "3";
    expect((await kube.get(kinds.ConfigMap, named("a"))).data).toEqual({ key: "1" });
  });

  it.each([
    ["metadata.labels", { metadata: { labels: { app: "x".repeat(64) } } }],
    ["spec.selector", { spec: { selector: { matchLabels: { app: "other" } } } }],
    ["spec.replicas", { spec: { replicas: -1 } }],
    ["containers[0].image", { spec: { template: { spec: podSpec({ image: "" }) } } }],
    ["malformed", { spec: { template: { spec: { containers: "many" } } } }],
  ])("refuses a bad write: %s", async (field, patch) => {
    const { kube } = await simulated();
    await kube.create(kinds.Deployment, deployment(0));
    await expect(kube.patch(kinds.Deployment, web, patch)).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringContaining(field),
    });
  });

  it("serves optional kinds and unknown namespaces as its options say", async () => {
    await expect((await simulated()).kube.list(kinds.PodMetrics)).rejects.toMatchObject(
      code("not_found"),
    );
    const { kube } = await simulated({
      extraKinds: [kinds.PodMetrics],
      withoutKinds: [kinds.Function],
      strictNamespaces: true,
    });
    await kube.create(kinds.PodMetrics, { ...config("a"), containers: [] });
    expect((await kube.list(kinds.PodMetrics)).items).toHaveLength(1);
    expect((await kube.list(kinds.Pod)).items).toEqual([]);
    await expect(kube.list(kinds.Function)).rejects.toMatchObject(code("not_found"));
    const elsewhere = kube.create(kinds.ConfigMap, config("a", { namespace: "nowhere" }));
    await expect(elsewhere).rejects.toMatchObject(code("not_found"));
  });

  it("shows one moment on all pages of a list", async () => {
    const { kube } = await simulated();
    for (const name of ["c", "a", "b"]) await kube.create(kinds.ConfigMap, config(name));
    const first = await kube.list(kinds.ConfigMap, { limit: 2 });
    await kube.delete(kinds.ConfigMap, named("c"));
    const second = await kube.list(kinds.ConfigMap, { limit: 2, continue: first.continue });
    expect([...first.items, ...second.items].map((it) => it.metadata.name)).toEqual([
      "a",
      "b",
      "c",
    ]);
    expect(second.continue).toBeUndefined();
  });

  it("replays a watch from within its history, and expires one from before", async () => {
    const { cluster, kube } = await simulated({ watchHistory: 2 });
    const versions: string[] = [];
    for (const name of ["a", "b", "c", "d"]) {
      versions.push((await kube.create(kinds.ConfigMap, config(name))).metadata.resourceVersion);
    }
    const from = (index: number) =>
      kube.watch(kinds.ConfigMap, { resourceVersion: versions[index]! })[Symbol.asyncIterator]();
    await expect(from(0).next()).rejects.toMatchObject(code("expired"));
    const open = from(1);
    expect((await open.next()).value.object.metadata.name).toBe("c");
    await open.next();
    cluster.watches.expire();
    await expect(open.next()).rejects.toMatchObject(code("expired"));
    expect(cluster.watches.openWatches).toBe(0);
  });

  it("collects what an owner held only once its finalizer is gone", async () => {
    const { cluster, kube, clock } = await simulated();
    const { metadata } = await kube.create(kinds.ConfigMap, config("a", { finalizers: ["x/y"] }));
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "a", uid: metadata.uid }];
    await kube.create(kinds.ConfigMap, config("b", { ownerReferences }));
    await kube.create(kinds.ConfigMap, config("c", { ownerReferences, namespace: "other" }));
    await kube.delete(kinds.ConfigMap, metadata);
    await clock.advance();
    expect(cluster.store.list(kinds.ConfigMap).map((it) => it.metadata.name)).toEqual(["a", "b"]);
    await kube.patch(kinds.ConfigMap, metadata, { metadata: { finalizers: [] } });
    await clock.advance();
    expect(cluster.store.list(kinds.ConfigMap)).toEqual([]);
  });

  it("is unreachable after stop, and leaves no timer", async () => {
    const { cluster, kube, clock } = await simulated();
    await kube.create(kinds.Deployment, deployment(2));
    const watch = kube.watch(kinds.Secret, { resourceVersion: "1", timeoutSeconds: 60 });
    const next = watch[Symbol.asyncIterator]().next();
    await clock.advance();
    await cluster.stop();
    await expect(next).rejects.toMatchObject(code("unreachable"));
    await expect(kube.list(kinds.Pod)).rejects.toMatchObject(code("unreachable"));
    expect(clock.pendingTimers).toBe(0);
  });

  it.each([
    [{ spec: "./specs" }, "spec"],
    [{ pods: { startMs: -1 } }, "pods.startMs"],
    [{ images: { app: "run it" } }, "images.app"],
  ])("refuses the options %j", async (options, name) => {
    await expect(startLocalCluster(options as never)).rejects.toMatchObject({
      code: "invalid_options",
      message: expect.stringContaining(name),
    });
  });
});
