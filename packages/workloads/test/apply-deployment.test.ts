import { KubeError, fissionNaming, kinds } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { startLocalCluster } from "@fnexec/local";
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { applyDeployment } from "../src/index.js";

const NAME = { namespace: "default", name: "web" };
const labels = { functionUid: "uid-1" };
const draft = (image = "v1", metadata = {}) => ({
  metadata: { ...NAME, labels, ...metadata },
  spec: {
    replicas: 0,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: "main", image }] } },
  },
});

let cluster, writes, failConfirmation;

/** A server whose webhook changes every template that it has not seen before, each time differently. */
function mutating(kube) {
  const write = (verb) => (kind, object) => {
    const copy = structuredClone(object);
    const [container] = copy.spec.template.spec.containers;
    container.env ??= [{ name: "INJECTED", value: String(writes) }];
    writes++;
    return kube[verb](kind, copy);
  };
  const patch = async (...args) => {
    if (failConfirmation) throw new KubeError("unreachable", "crashed");
    writes++;
    return kube.patch(...args);
  };
  return {
    get: (...args) => kube.get(...args),
    create: write("create"),
    update: write("update"),
    patch,
  };
}

const read = () => cluster.kube.get(kinds.Deployment, NAME);
const edit = (patch) => cluster.kube.patch(kinds.Deployment, NAME, patch);
const apply = (options = {}, instanceId = "first") =>
  applyDeployment(
    { kube: mutating(cluster.kube), naming: fissionNaming, instanceId },
    { desired: draft(), live: undefined, inputs: "a", ...options },
  );
const imageOf = ({ spec }) => spec.template.spec.containers[0].image;
const BY_HAND = { spec: { template: { spec: { containers: [{ name: "main", image: "hand" }] } } } };

beforeEach(async () => {
  cluster = await startLocalCluster({ clock: new ManualClock(), pods: {} });
  [writes, failConfirmation] = [0, false];
});
afterEach(() => cluster.stop());

describe("applying a Deployment", () => {
  it("writes nothing more, despite defaults, a webhook, a restart and a newer release", async () => {
    await apply();
    writes = 0;
    const result = await apply({ live: await read(), desired: draft("newer-release") }, "second");
    expect([writes, imageOf(result)]).toEqual([0, "v1"]);
    expect(result.metadata.annotations.executorInstanceId).toBe("first");
  });

  it("rewrites the template when the inputs change, and keeps the count", async () => {
    await apply();
    const live = await edit({ spec: { replicas: 3 } });
    const result = await apply({ live, desired: draft("v2"), inputs: "b" });
    expect([imageOf(result), result.spec.replicas]).toEqual(["v2", 3]);
  });

  it("undoes a hand edit, but not a rollout restart", async () => {
    await apply();
    expect(imageOf(await apply({ live: await edit(BY_HAND) }))).toBe("v1");
    const annotations = { "kubectl.kubernetes.io/restartedAt": "now" };
    const live = await edit({ spec: { template: { metadata: { annotations } } } });
    writes = 0;
    await apply({ live });
    expect(writes).toBe(0);
  });

  it("rolls nothing when the cache lags behind any of its writes", async () => {
    const versions = [undefined];
    cluster.store.onWrite(({ object }) => object.metadata.name === "web" && versions.push(object));
    await apply();
    const { spec } = await apply({ live: await read(), desired: draft("v2"), inputs: "b" });
    for (const live of [...versions]) await apply({ live, desired: draft("v2"), inputs: "b" });
    expect((await read()).spec.template).toEqual(spec.template);
  });

  it.each([
    ["undoes a hand edit made", BY_HAND, "v1"],
    ["keeps the template under a newer release", {}, "newer-release"],
  ])("%s after a crash between its two writes", async (_, patch, image) => {
    failConfirmation = true;
    await expect(apply()).rejects.toThrow("crashed");
    failConfirmation = false;
    expect(imageOf(await apply({ live: await edit(patch), desired: draft(image) }))).toBe("v1");
  });

  it("undoes a hand edit after such a crash under a newer release too", async () => {
    failConfirmation = true;
    await expect(apply()).rejects.toThrow("crashed");
    failConfirmation = false;
    expect(imageOf(await apply({ live: await edit(BY_HAND), desired: draft("v2") }))).toBe("v2");
  });

  it("stamps another program's as it stands, and later keeps the labels of its selector", async () => {
    const theirs = draft("theirs");
    theirs.spec.selector.matchLabels = theirs.spec.template.metadata.labels = {
      ...labels,
      team: "a",
    };
    theirs.spec.template.spec.containers[0].env = [{ name: "THEIRS", value: "1" }];
    const live = await cluster.kube.create(kinds.Deployment, theirs);
    const stamped = await apply({ live });
    expect(stamped.spec.template).toEqual(live.spec.template);
    const edited = await apply({ live: stamped, inputs: "b" });
    expect([imageOf(edited), edited.spec.template.metadata.labels.team]).toEqual(["v1", "a"]);
  });

  it("removes a label that the user removed, and keeps one that a tool added", async () => {
    await apply({ desired: draft("v1", { labels: { ...labels, team: "a" } }) });
    const live = await edit({ metadata: { labels: { tool: "x" } } });
    expect((await apply({ live })).metadata.labels).toEqual({ ...labels, tool: "x" });
  });

  it("leaves alone one of the same name that was made for something else", async () => {
    await apply();
    const desired = draft("v2", { labels: { functionUid: "uid-2" } });
    await expect(apply({ desired, inputs: "b" })).rejects.toMatchObject({
      code: "cluster_refused",
    });
    expect(imageOf(await read())).toBe("v1");
  });
});
