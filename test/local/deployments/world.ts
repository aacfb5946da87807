import { container } from "@fnexec/container";
import { isPodReady, kinds } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { newdeploy } from "@fnexec/newdeploy";
import { injectFaults } from "@fnexec/testing";
import { onTestFinished } from "vitest";

export const TYPES = ["newdeploy", "container"];
export const IMAGE = "node-env";
export const named = (name) => ({ namespace: "default", name });
export const execution = (fields) => ({ InvokeStrategy: { ExecutionStrategy: fields } });
export const podspec = (fields = {}) => ({
  containers: [{ name: "app", image: IMAGE, ports: [{ containerPort: 8888 }], ...fields }],
});

/** The real executor on the embedded cluster, with the Environment `node` and pods that take 1 s. */
export async function createWorld({ pods = {}, ...clusterOptions } = {}) {
  const clock = new ManualClock();
  const cluster = await startLocalCluster({
    clock,
    pods: { startMs: 1000, ...pods },
    ...clusterOptions,
  });
  const { kube, store } = cluster;
  const api = injectFaults(kube, { clock });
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

  const build = (buildstatus) =>
    kube.patch(
      kinds.Package,
      named("code"),
      { status: { buildstatus } },
      { subresource: "status" },
    );
  await kube.create(kinds.Package, { metadata: named("code"), spec: {} });
  await build("succeeded");

  const world = {
    clock,
    cluster,
    kube,
    /** What the executor talks to. */
    api,
    executor: undefined,
    warnings: [],
    /** Sets the status of the Package `code`. */
    build,

    async start({ strategy = {}, ...options } = {}) {
      const types = [newdeploy(strategy), container(strategy)];
      world.executor = createExecutor({ kube: api, clock, types, ...options });
      world.executor.on("warning", (warning) => world.warnings.push(warning));
      await clock.runUntil(world.executor.start());
      await clock.advance();
    },
    stop: () => clock.runUntil(world.executor?.stop({ drainTimeoutMs: 0 }) ?? Promise.resolve()),

    /** The same spec runs under either type. */
    async deploy(type, { name = "hello", scales = {}, metadata = {}, ...spec } = {}) {
      const fn = await kube.create(kinds.Function, {
        metadata: { ...named(name), ...metadata },
        spec: {
          environment: named("node"),
          package: { packageref: { ...named("code"), resourceversion: "1" } },
          podspec: podspec(),
          idletimeout: 10,
          ...execution({ ExecutorType: type, MinScale: 0, MaxScale: 5, ...scales }),
          ...spec,
        },
      });
      await clock.advance();
      return fn;
    },
    async patch(kind, name, patch) {
      await kube.patch(kind, named(name), patch);
      await clock.advance();
    },
    edit: (spec) => world.patch(kinds.Function, "hello", { spec }),
    async delete(kind, name) {
      await kube.delete(kind, named(name));
      await clock.advance();
    },

    acquire: (name = "hello") => clock.runUntil(world.executor.acquire(`default/${name}`)),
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
    condition: (name = "hello") =>
      store
        .get(kinds.Function, named(name))
        .status?.conditions?.find(({ type }) => type === "Ready"),
    /** As an HPA or a person would. */
    scale: (replicas) =>
      world.patch(kinds.Deployment, world.deployment().metadata.name, { spec: { replicas } }),
    lagWatches(lagMs, kind) {
      for (const watch of api.watches) if (!kind || watch.call.kind === kind) watch.lagMs = lagMs;
    },
    /** The executor's calls during `work`, as `verb Kind`, apart from watches and Function status. */
    async callsDuring(work) {
      const from = api.calls.length;
      await work();
      const calls = api.calls
        .slice(from)
        .filter((it) => it.verb !== "watch" && it.subresource !== "status");
      return calls.map(({ verb, kind }) => `${verb} ${kind}`);
    },
    writesDuring: async (work) =>
      (await world.callsDuring(work)).filter((it) => !/^(get|list) /.test(it)),
  };
  onTestFinished(async () => {
    await world.stop();
    await cluster.stop();
  });
  return world;
}

export async function startWorld(options, clusterOptions) {
  const world = await createWorld(clusterOptions);
  await world.start(options);
  return world;
}
