import { container } from "@fnexec/container";
import { kinds } from "@fnexec/core";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { describe, expect, it } from "vitest";
import { TYPES, createWorld, execution, named, podspec, startWorld } from "./world.js";

const mainOf = (pod) => pod.spec.containers[0];

/** Calls once a second, and checks that each address leads to a ready pod. */
async function underTraffic(world, seconds) {
  for (let second = 0; second < seconds; second++) {
    expect(world.cluster.pods.behind(await world.call())).not.toEqual([]);
    await world.clock.advance(1000);
  }
}

describe.each(TYPES)("a %s function", (type) => {
  it("rolls to new resources at its present count, under traffic", async () => {
    const world = await startWorld();
    await world.deploy(type);
    await world.call();
    await world.scale(3);
    await world.edit({ resources: { limits: { cpu: "0.5" } } });
    await underTraffic(world, 8);
    expect(world.readyPods().map((pod) => Object.keys(mainOf(pod).resources.limits))).toEqual([
      ["cpu"],
      ["cpu"],
      ["cpu"],
    ]);
  });

  it("takes new scales and a new CPU target without restarting a pod", async () => {
    const world = await startWorld();
    await world.deploy(type);
    await world.call();
    const [pod] = world.podUids();
    await world.edit(execution({ MinScale: 2, MaxScale: 9, TargetCPUPercent: 40 }));
    await world.clock.advance(30_000);
    expect(world.hpa().spec).toMatchObject({
      minReplicas: 2,
      maxReplicas: 9,
      metrics: [{ containerResource: { target: { averageUtilization: 40 } } }],
    });
    expect(world.podUids()).toHaveLength(2);
    expect(world.podUids()).toContain(pod);
    await world.edit(execution({ MinScale: 0 }));
    await world.clock.advance(11_000);
    expect(world.replicas()).toBe(0);
  });

  it.each([
    ["secrets", kinds.Secret],
    ["configmaps", kinds.ConfigMap],
  ])("rolls when the data of its %s changes, and not for a label", async (field, kind) => {
    const world = await startWorld();
    await world.kube.create(kind, { metadata: named("config"), data: { key: "b25l" } });
    await world.deploy(type, { [field]: [named("config")] });
    await world.acquire();
    const before = world.podUids();
    const relabel = () => world.patch(kind, "config", { metadata: { labels: { a: "b" } } });
    expect(await world.writesDuring(relabel)).toEqual([]);
    await world.patch(kind, "config", { data: { key: "dHdv" } });
    await underTraffic(world, 3);
    expect(world.podUids()).not.toEqual(before);
    expect(JSON.stringify(world.objects())).not.toContain("dHdv");
  });

  it("hands over to the other type, keeping its objects for running requests and routers", async () => {
    const world = await startWorld();
    await world.deploy(type, { idletimeout: 600 });
    const running = await world.acquire();
    const other = TYPES.find((it) => it !== type);
    await world.edit(execution({ ExecutorType: other }));
    expect(await world.call()).toContain(other);
    await world.clock.advance(30_000);
    running.release();
    await world.clock.advance(5000);
    expect(world.cluster.pods.behind(running.address)).toHaveLength(1);
    await world.clock.advance(6000);
    const names = world.cluster.store.list(kinds.Deployment).map(({ metadata }) => metadata.name);
    expect(names).toEqual([expect.stringContaining(other)]);
  });

  it("hands over from a pool and back, and cuts no running request short", async () => {
    const pools = poolmgr({ specializer: { async specialize() {} } });
    const world = await startWorld({ types: [pools, newdeploy(), container()] });
    const podAt = ({ address }) => world.cluster.pods.at(address.split(":")[0]);
    await world.deploy("poolmgr", { idletimeout: 600 });
    const onPool = await world.acquire();

    await world.edit(execution({ ExecutorType: type }));
    const onDeployment = await world.acquire();
    await world.clock.advance(30_000);
    expect(podAt(onPool).metadata.deletionTimestamp).toBeUndefined();
    onPool.release();
    await world.clock.advance(120_000);
    expect(podAt(onPool)).toBeUndefined();

    await world.edit(execution({ ExecutorType: "poolmgr" }));
    expect(podAt(await world.acquire())).toBeDefined();
    await world.clock.advance(30_000);
    expect(world.cluster.pods.behind(onDeployment.address)).toHaveLength(1);
    onDeployment.release();
    await world.clock.advance(11_000);
    expect(world.objects()).toEqual([]);
  });

  it("that is created again during a watch gap gets none of the old objects", async () => {
    const world = await startWorld({ ownerReferences: false, finalizer: false });
    await world.deploy(type);
    const before = await world.call();
    const restore = world.api.outage();
    await world.delete(kinds.Function, "hello");
    const { uid } = (await world.deploy(type)).metadata;
    world.cluster.watches.expire();
    restore();
    await world.clock.advance(5000);
    expect(await world.call()).not.toBe(before);
    const owners = [kinds.Service, kinds.Deployment, kinds.HorizontalPodAutoscaler]
      .flatMap((kind) => world.cluster.store.list(kind))
      .map(({ metadata }) => metadata.labels["fnexec/function-uid"]);
    expect(owners).toEqual([uid, uid, uid]);
  });

  it("is removed with its objects, though they are in another namespace and have no owner", async () => {
    const world = await startWorld({ functionNamespace: "functions" });
    await world.deploy(type);
    expect(await world.call()).toMatch(/\.functions$/);
    expect(world.objects().map(({ metadata }) => metadata.ownerReferences)).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    await world.delete(kinds.Function, "hello");
    expect(world.objects()).toEqual([]);
  });
});

describe("an edit", () => {
  it("moves a function to another Environment, though selectors are immutable", async () => {
    const world = await startWorld();
    await world.kube.create(kinds.Environment, {
      metadata: named("python"),
      spec: { version: 2, runtime: { image: "python-env" } },
    });
    await world.deploy("newdeploy", { metadata: { labels: { team: "a" } } });
    await world.call();
    await world.patch(kinds.Function, "hello", {
      metadata: { labels: { team: "b" } },
      spec: { environment: named("python") },
    });
    await underTraffic(world, 3);
    expect(world.readyPods()).toMatchObject([
      { metadata: { labels: { team: "b" } }, spec: { containers: [{ image: "python-env" }, {}] } },
    ]);
    expect(world.hpa().spec.metrics[0].containerResource.container).toBe("python");
  });

  it("of the Environment rolls its functions, unless it is of the pool size", async () => {
    const world = await startWorld();
    await world.deploy("newdeploy");
    await world.call();
    const edit = (spec) => world.patch(kinds.Environment, "node", { spec });
    expect(await world.writesDuring(() => edit({ poolsize: 7 }))).toEqual([]);
    await edit({ runtime: { image: "node-env:2" } });
    await underTraffic(world, 3);
    expect(world.readyPods().map((pod) => mainOf(pod).image)).toEqual(["node-env:2"]);
  });

  it("of the port keeps old and new pods reachable while it rolls", async () => {
    const world = await startWorld();
    await world.deploy("container", { scales: { MinScale: 1 } });
    await world.call();
    await world.edit({ podspec: podspec({ ports: [{ containerPort: 3000 }] }) });
    expect(world.service().spec.ports[0].targetPort).toBe(
      mainOf(world.readyPods()[0]).ports[0].name,
    );
    await world.clock.advance(100_000);
    expect(world.service().spec.ports[0].targetPort).toBe(3000);
  });

  it("that undoes a change of type under a running request serves the next at once", async () => {
    const world = await startWorld();
    await world.deploy("container");
    const running = await world.acquire();
    await world.edit(execution({ ExecutorType: "newdeploy" }));
    await world.edit(execution({ ExecutorType: "container" }));
    expect(await world.call()).toBe(running.address);
    await world.clock.advance(60_000);
    expect(world.replicas()).toBe(1);
    running.release();
    await world.clock.advance(11_000);
    expect(world.replicas()).toBe(0);
  });

  it("of the type during a wake moves the caller to the new type", async () => {
    const world = await startWorld({}, { pods: { startMs: 5000 } });
    await world.deploy("container");
    const waking = world.executor.acquire("hello");
    await world.clock.advance(1000);
    await world.edit(execution({ ExecutorType: "newdeploy" }));
    expect((await world.clock.runUntil(waking, 6000)).address).toContain("newdeploy");
  });

  it("that undoes a change of type in time keeps the pods", async () => {
    const world = await startWorld();
    await world.deploy("container", { idletimeout: 600 });
    const address = await world.call();
    const pods = world.podUids();
    await world.edit(execution({ ExecutorType: "newdeploy" }));
    await world.edit(execution({ ExecutorType: "container" }));
    await world.clock.advance(30_000);
    expect([await world.call(), world.podUids()]).toEqual([address, pods]);
  });
});

it("keeps serving, reaping and waking a function whose Environment is deleted, with a warning", async () => {
  const world = await startWorld();
  await world.deploy("newdeploy");
  await world.call();
  await world.delete(kinds.Environment, "node");
  await underTraffic(world, 2);
  expect(world.warnings).toContainEqual(
    expect.objectContaining({ object: "Function default/hello" }),
  );
  await world.clock.advance(11_000);
  expect(world.replicas()).toBe(0);
  await underTraffic(world, 1);
});

it("removes the objects of a function that was deleted while no executor ran", async () => {
  const world = await createWorld();
  const options = { ownerReferences: false, finalizer: false };
  await world.start(options);
  await world.deploy("container");
  await world.stop();
  await world.delete(kinds.Function, "hello");
  expect(world.objects()).toHaveLength(3);
  await world.start(options);
  await world.clock.advance(60_000);
  expect(world.objects()).toEqual([]);
});
