import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { IMAGE, TYPES, createWorld, podspec, startWorld } from "./world.js";

describe.each(TYPES)("after a restart, a %s function", (type) => {
  it("is served at once with nothing written, also by a new release, and is reaped when idle", async () => {
    const world = await startWorld();
    await world.deploy(type);
    await world.deploy(type, { name: "asleep" });
    const address = await world.call();
    const pods = world.podUids();
    await world.stop();
    await world.clock.advance(60_000);
    const strategy = { fetcher: { image: "fetcher:next" }, imagePullPolicy: "Always" };
    expect(await world.writesDuring(() => world.start({ strategy }))).toEqual([]);
    expect(world.executor.addresses.tap(address)).toBe(true);
    expect(await world.callsDuring(() => world.call())).toEqual([]);
    expect(world.podUids()).toEqual(pods);
    await world.clock.advance(11_000);
    expect(world.replicas()).toBe(0);
  });

  it("keeps a pod that is briefly unready", async () => {
    const world = await startWorld();
    await world.deploy(type);
    await world.call();
    const [{ metadata }] = world.readyPods();
    await world.stop();
    world.cluster.pods.setReady(metadata, false);
    await world.start();
    const waiting = world.executor.acquire("hello");
    await world.clock.advance(5000);
    world.cluster.pods.setReady(metadata, true);
    await world.clock.runUntil(waiting, 1000);
    expect(world.podUids()).toEqual([metadata.uid]);
  });

  it.each(["Environment", "Function"])(
    "loses nothing to a cache that lacks the %s",
    async (kind) => {
      const world = await startWorld();
      await world.deploy(type, { idletimeout: 600 });
      const address = await world.call();
      const pods = world.podUids();
      await world.stop();
      const list = world.api.list.bind(world.api);
      world.api.list = async (of, options) => ({
        ...(await list(of, options)),
        ...(of.kind === kind && { items: [] }),
      });
      const writes = await world.writesDuring(async () => {
        await world.start();
        await world.clock.advance(130_000);
      });
      expect([writes, await world.call(), world.podUids()]).toEqual([[], address, pods]);
    },
  );

  it("gets new objects with adopt: false", async () => {
    const world = await startWorld();
    await world.deploy(type);
    await world.call();
    const uids = () => world.objects().map(({ metadata }) => metadata.uid);
    const before = uids();
    await world.stop();
    await world.start({ adopt: false });
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
    expect(uids().filter((uid) => !before.includes(uid))).toHaveLength(3);
  });

  it("takes an edit that it missed", async () => {
    const world = await startWorld();
    await world.deploy(type);
    await world.stop();
    await world.edit({ resources: { limits: { memory: "1Gi" } } });
    await world.start();
    expect(world.deployment().spec.template.spec.containers[0].resources.limits).toEqual({
      memory: "1Gi",
    });
  });
});

it("serves at once after a restart, while other functions are slow to reconcile or never ready", async () => {
  const world = await startWorld();
  await world.deploy("container", { idletimeout: 600 });
  const address = await world.call();
  await world.stop();
  world.cluster.pods.failImage("missing");
  for (let index = 0; index < 50; index++) {
    const image = index < 10 ? "missing" : IMAGE;
    const spec = { podspec: podspec({ image }), scales: { MinScale: Number(index < 10) } };
    await world.deploy("container", { name: `fn-${index}`, ...spec });
  }
  world.api.inject({ verb: "create", kind: "Service", delayMs: 1000 });
  const startedAt = world.clock.now();
  await world.start();
  expect([await world.call(), world.clock.now()]).toEqual([address, startedAt]);
});

it("takes up the Deployments of a namespace that comes back, and reaps them", async () => {
  const world = await startWorld();
  await world.deploy("container");
  const address = await world.call();
  const pods = world.podUids();
  await world.clock.runUntil(world.executor.removeNamespace("default"));
  await expect(world.acquire()).rejects.toMatchObject({ code: "namespace_not_served" });
  await world.clock.advance(130_000);
  await world.clock.runUntil(world.executor.addNamespace("default"));
  expect([await world.call(), world.podUids()]).toEqual([address, pods]);
  await world.clock.advance(11_000);
  expect(world.replicas()).toBe(0);
});

describe("drift", () => {
  const containers = [{ name: "app", image: "by-hand" }];
  const specs = (world) =>
    world.objects().map(({ spec }) => ({ ...spec, clusterIP: 0, clusterIPs: 0 }));

  it.each([
    ["Service", { spec: { selector: { app: "other" } } }],
    ["Service", { spec: { ports: [{ port: 81 }] } }],
    ["Service", { metadata: { labels: null } }],
    ["Deployment", { spec: { template: { spec: { containers } } } }],
    ["Deployment", { spec: { replicas: 0 } }],
    ["Deployment", { metadata: { labels: null } }],
    ["HorizontalPodAutoscaler", { spec: { maxReplicas: 99 } }],
    ["Service", "deleted"],
    ["Deployment", "deleted"],
    ["HorizontalPodAutoscaler", "deleted"],
  ])("is repaired: %s %j", async (kind, change) => {
    const world = await startWorld();
    await world.deploy("container", { scales: { MinScale: 1 } });
    await world.call();
    const before = specs(world);
    const { name } = world.deployment().metadata;
    if (change === "deleted") await world.delete(kinds[kind], name);
    else await world.patch(kinds[kind], name, change);
    await world.clock.advance(5000);
    expect(specs(world)).toEqual(before);
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(1);
    expect(await world.callsDuring(() => world.clock.advance(600_000))).toEqual([]);
  });

  it("is repaired when a scale-down reads it before the watch shows it", async () => {
    const world = await startWorld();
    await world.deploy("container");
    await world.call();
    world.lagWatches(5000);
    await world.clock.advance(9000);
    const { name } = world.deployment().metadata;
    await world.patch(kinds.Deployment, name, { spec: { template: { spec: { containers } } } });
    await world.clock.advance(8000);
    expect(world.deployment().spec).toMatchObject({
      replicas: 0,
      template: { spec: { containers: [{ image: IMAGE }] } },
    });
  });

  it("is repaired when the watch saw neither the creation nor the deletion", async () => {
    const world = await startWorld();
    world.api.watches.find(({ call }) => call.kind === "Deployment").silence();
    await world.deploy("container");
    await world.delete(kinds.Deployment, world.deployment().metadata.name);
    await world.clock.advance(11_000);
    expect(world.objects()).toHaveLength(3);
  });
});

describe("taking over from Fission's executor", () => {
  /** A function with the objects that Fission's executor gives it. */
  async function fissionWorld(loadedVersion) {
    const world = await createWorld();
    const fn = await world.deploy("newdeploy", {
      metadata: { labels: { team: "a" } },
      idletimeout: 600,
    });
    const { uid } = fn.metadata;
    const labels = {
      executorType: "newdeploy",
      environmentName: "node",
      environmentNamespace: "default",
      environmentUid: world.cluster.store.list(kinds.Environment)[0].metadata.uid,
      functionName: "hello",
      functionNamespace: "default",
      functionUid: uid,
      team: "a",
    };
    const name = `newdeploy-hello-default-${uid.slice(-17)}`;
    const metadata = {
      namespace: "default",
      name,
      labels,
      annotations: { executorInstanceId: "abcd1234" },
    };
    const load = { FetchReq: { package: { name: "code", resourceVersion: loadedVersion } } };
    const containers = [
      {
        name: "fetcher",
        image: "fetcher",
        command: ["/fetcher", "-specialize-request", JSON.stringify(load)],
      },
      { name: "node", image: IMAGE, ports: [{ name: "http-env", containerPort: 8888 }] },
    ];
    await world.kube.create(kinds.Service, {
      metadata,
      spec: { selector: labels, ports: [{ name: "http-env", port: 80, targetPort: 8888 }] },
    });
    await world.kube.create(kinds.Deployment, {
      metadata,
      spec: {
        replicas: 2,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers } },
      },
    });
    await world.clock.advance(2000);
    return world;
  }

  it("restarts no pod, keeps the address, and can still roll after a label is edited", async () => {
    const world = await fissionWorld("1");
    const [pods, { metadata }] = [world.podUids(), world.deployment()];
    await world.start({ replaceFission: true });
    await world.clock.advance(30_000);
    expect([await world.call(), world.podUids()]).toEqual([`${metadata.name}.default`, pods]);
    expect(world.service().metadata.labels["fission.io/managed-by"]).toBe("fission");
    expect(world.hpa().spec.metrics[0].containerResource.container).toBe("node");

    await world.patch(kinds.Function, "hello", {
      metadata: { labels: { team: "b" } },
      spec: { package: { functionName: "other" } },
    });
    await world.clock.advance(5000);
    expect(world.deployment().metadata.uid).toBe(metadata.uid);
    expect(world.podUids().filter((uid) => !pods.includes(uid))).toHaveLength(2);
    expect(world.cluster.pods.behind(await world.call())).toHaveLength(2);
  });

  it("rolls a Deployment that loads an earlier version of the code", async () => {
    const world = await fissionWorld("0");
    const pods = world.podUids();
    await world.start({ replaceFission: true });
    await world.clock.advance(5000);
    expect(world.podUids().filter((uid) => !pods.includes(uid))).toHaveLength(2);
  });

  it("does not happen unless asked for", async () => {
    const world = await fissionWorld("1");
    const theirs = world.objects();
    await world.start();
    await world.clock.advance(600_000);
    for (const object of theirs) {
      expect(world.cluster.store.get(kinds[object.kind], object.metadata)).toEqual(object);
    }
  });
});
