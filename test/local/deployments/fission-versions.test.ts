import { isPodReady, kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { IMAGE, TYPES, createWorld, named } from "./world.ts";

const VERSION = "fission.io/function-version";
const WRITTEN = [kinds.Deployment, kinds.Service, kinds.HorizontalPodAutoscaler];

async function createFunction(type) {
  const world = await createWorld();
  const { kube, store, clock } = world;
  const { uid } = (await world.deploy(type, { idletimeout: 600 })).metadata;
  const liveName = `${type}-hello-default-${uid.slice(-17)}`;
  const pods = () => store.list(kinds.Pod).filter(isPodReady);
  const versionsOf = (selected) =>
    selected.map(({ metadata }) => metadata.labels[VERSION] ?? "live");
  const selectedBy = ({ matchLabels, matchExpressions = [] }) =>
    pods().filter(
      ({ metadata: { labels } }) =>
        Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
        matchExpressions.every(({ key, operator }) => operator === "DoesNotExist" && !labels[key]),
    );
  const get = (kind, suffix = "") => store.get(kind, named(liveName + suffix));
  return Object.assign(world, {
    uid,
    liveName,
    get,
    pods,
    launch: () => world.start({ replaceFission: true }),
    running: () =>
      pods()
        .map(({ metadata }) => metadata.uid)
        .sort(),
    /** Whose pods the Service, and whose the Deployment's autoscaler, would see. */
    served: (suffix) =>
      versionsOf(selectedBy({ matchLabels: get(kinds.Service, suffix).spec.selector })),
    measured: (suffix) => versionsOf(selectedBy(get(kinds.Deployment, suffix).spec.selector)),
    async publish(sequence) {
      const { metadata, spec } = store.get(kinds.Function, named("hello"));
      await kube.create(kinds.FunctionVersion, {
        metadata: named(`hello-v${sequence}`),
        spec: {
          functionName: "hello",
          functionUID: uid,
          functionGeneration: metadata.generation,
          sequence,
          snapshot: spec,
        },
      });
      await clock.advance();
    },
    /** Makes the objects that Fission's executor gives the function, or one of its versions. */
    async runAsFission(suffix = "") {
      const labels = {
        executorType: type,
        functionName: "hello",
        functionNamespace: "default",
        functionUid: uid,
        ...(suffix && { [VERSION]: `hello${suffix}` }),
      };
      const metadata = { ...named(liveName + suffix), labels };
      const ports = [{ name: "http-env", containerPort: 8888 }];
      const template = {
        metadata: { labels },
        spec: { containers: [{ name: "node", image: IMAGE, ports }] },
      };
      await kube.create(kinds.Service, {
        metadata,
        spec: { selector: labels, ports: [{ name: "http-env", port: 80, targetPort: 8888 }] },
      });
      await kube.create(kinds.Deployment, {
        metadata,
        spec: { replicas: 1, selector: { matchLabels: labels }, template },
      });
      await clock.advance(2000);
    },
  });
}

describe.each(TYPES)("when replacing Fission, a version of a %s function", (type) => {
  it("has Fission's names and labels, and pods that nothing live selects", async () => {
    const world = await createFunction(type);
    await world.launch();
    await world.call();
    const live = world.running();
    await world.publish(1);
    expect(await world.call("hello:hello-v1")).toBe(`${world.liveName}-v1.default`);
    const labels = { functionName: "hello", functionUid: world.uid, [VERSION]: "hello-v1" };
    for (const object of [...WRITTEN.map((kind) => world.get(kind, "-v1")), world.pods()[1]]) {
      expect(object.metadata.labels).toMatchObject(labels);
    }
    expect([world.served(), world.measured()]).toEqual([["live"], ["live"]]);
    expect([world.served("-v1"), world.measured("-v1")]).toEqual([["hello-v1"], ["hello-v1"]]);
    expect(world.running()).toEqual(expect.arrayContaining(live));

    await world.patch(kinds.Deployment, world.liveName, { spec: { replicas: 2 } });
    await world.clock.advance(2000);
    expect(world.served()).toEqual(["live", "live"]);
    const pods = world.running();
    await world.stop();
    await world.launch();
    await world.clock.advance(320_000);
    expect([world.running(), world.served()]).toEqual([pods, ["live", "live"]]);

    await world.delete(kinds.FunctionVersion, "hello-v1");
    expect(WRITTEN.map((kind) => world.store.list(kind).length)).toEqual([1, 1, 1]);
    expect(world.served()).toEqual(["live", "live"]);
  });

  it("is left alone by an edit, after which live pods are served without an executor", async () => {
    const world = await createFunction(type);
    await world.launch();
    await world.publish(1);
    await world.call("hello:hello-v1");
    const pods = world.running();
    await world.edit({ env: [{ name: "EDITED", value: "yes" }] });
    await world.stop();
    await world.patch(kinds.Deployment, world.liveName, { spec: { replicas: 1 } });
    await world.clock.advance(2000);
    expect(world.running()).toEqual(expect.arrayContaining(pods));
    expect([world.served(), world.served("-v1")]).toEqual([["live"], ["hello-v1"]]);
  });

  it("is served while the live spec is refused, and gets none of the live calls", async () => {
    const world = await createFunction(type);
    await world.launch();
    await world.call();
    await world.publish(1);
    await world.edit({ env: [{ name: "LD_PRELOAD", value: "x" }] });
    await world.call("hello:hello-v1");
    expect([world.served(), world.served("-v1")]).toEqual([["live"], ["hello-v1"]]);
  });

  it("is taken over with its pod, which then leaves the live Service", async () => {
    const world = await createFunction(type);
    await world.publish(1);
    await world.runAsFission("-v1");
    await world.runAsFission();
    const pods = world.running();
    expect(world.served()).toEqual(["hello-v1", "live"]);
    await world.launch();
    await world.clock.advance(320_000);
    expect([await world.call(), await world.call("hello:hello-v1")]).toEqual([
      `${world.liveName}.default`,
      `${world.liveName}-v1.default`,
    ]);
    expect([world.running(), world.served(), world.served("-v1")]).toEqual([
      pods,
      ["live"],
      ["hello-v1"],
    ]);

    await world.publish(2);
    await world.call("hello:hello-v2");
    expect(world.measured()).not.toContain("hello-v2");
    expect([world.served(), world.served("-v2")]).toEqual([["live"], ["hello-v2"]]);
    await world.delete(kinds.Function, "hello");
    await world.clock.advance(1000);
    expect(WRITTEN.flatMap((kind) => world.store.list(kind))).toEqual([]);
  });

  it("is not taken for the live function, if only the version has objects", async () => {
    const world = await createFunction(type);
    await world.publish(1);
    await world.runAsFission("-v1");
    await world.launch();
    expect(await world.call()).toBe(`${world.liveName}.default`);
    expect([world.served(), world.measured()]).toEqual([["live"], ["live"]]);
    expect(world.served("-v1")).toEqual(["hello-v1"]);
  });
});
