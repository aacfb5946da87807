import { container } from "@fnexec/container";
import { isPodReady, kinds } from "@fnexec/core";
import { newdeploy } from "@fnexec/newdeploy";
import { injectFaults } from "@fnexec/testing";
import { createBaseWorld, named } from "../base-world.ts";

export { named };
export const TYPES = ["newdeploy", "container"];
export const IMAGE = "node-env";
export const execution = (fields) => ({ InvokeStrategy: { ExecutionStrategy: fields } });
export const podspec = (fields = {}) => ({
  containers: [{ name: "app", image: IMAGE, ports: [{ containerPort: 8888 }], ...fields }],
});

const isNotStatus = ({ subresource }) => subresource !== "status";

/** The base world with both types, the Environment `node` and the built Package `code`. */
export async function createWorld(clusterOptions) {
  const world = await createBaseWorld(clusterOptions);
  const { clock, kube, store, callsDuring } = world;
  const ofFunction = (kind, name) =>
    store
      .list(kind)
      .filter(({ metadata: { labels = {} } }) =>
        [labels["fnexec/function-name"], labels.functionName].includes(name),
      );
  await kube.create(kinds.Environment, {
    metadata: named("node"),
    spec: { version: 3, runtime: { image: IMAGE } },
  });

  const setBuildStatus = (buildstatus) =>
    kube.patch(
      kinds.Package,
      named("code"),
      { status: { buildstatus } },
      { subresource: "status" },
    );
  await kube.create(kinds.Package, { metadata: named("code"), spec: {} });
  await setBuildStatus("succeeded");

  return Object.assign(world, {
    /** One for all executors, so that faults and the record of calls outlast a restart. */
    api: injectFaults(kube, { clock }),
    /** Of the Package `code`. */
    setBuildStatus,

    async start({ strategy = {}, ...options } = {}) {
      const { fetcher: _, ...common } = strategy;
      const types = [newdeploy(strategy), container(common)];
      await clock.runUntil(world.addExecutor({ types, ...options }).start());
      await clock.advance();
    },

    /** The same spec runs under either type. */
    deploy: (type, { scales = {}, ...fields } = {}) =>
      world.createFunction({
        environment: named("node"),
        package: { packageref: { ...named("code"), resourceversion: "1" } },
        podspec: podspec(),
        ...execution({ ExecutorType: type, MinScale: 0, MaxScale: 5, ...scales }),
        ...fields,
      }),

    /** Acquires and releases, and returns the address. */
    async call(name = "hello") {
      const lease = await world.acquire(name);
      lease.release();
      await clock.advance();
      return lease.address;
    },

    deployment: (name = "hello") => ofFunction(kinds.Deployment, name)[0],
    service: (name = "hello") => ofFunction(kinds.Service, name)[0],
    hpa: (name = "hello") => ofFunction(kinds.HorizontalPodAutoscaler, name)[0],
    objects: (name = "hello") =>
      [world.service(name), world.deployment(name), world.hpa(name)].filter(Boolean),
    replicas: (name = "hello") => world.deployment(name).spec.replicas,
    readyPods: (name = "hello") => ofFunction(kinds.Pod, name).filter(isPodReady),
    podUids: () =>
      world
        .readyPods()
        .map(({ metadata }) => metadata.uid)
        .sort(),
    /** As an HPA or a person would. */
    scale: (replicas) =>
      world.patch(kinds.Deployment, world.deployment().metadata.name, { spec: { replicas } }),
    /** These two leave out the writes of a Function's status. */
    callsDuring: (work) => callsDuring(work, isNotStatus),
    writesDuring: (work) => callsDuring(work, (call) => call.write && isNotStatus(call)),
  });
}

export async function startWorld(options, clusterOptions) {
  const world = await createWorld(clusterOptions);
  await world.start(options);
  return world;
}
