import { isPodReady, kinds, parseAddress, sleep } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { injectFaults } from "@fnexec/testing";
import { onTestFinished } from "vitest";

export const named = (name, namespace = "default") => ({ namespace, name });
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const label = (object, own, fissions) =>
  object.metadata.labels?.[own] ?? object.metadata.labels?.[fissions];

/** Shows how a promise stands without waiting for it. */
export function track(promise) {
  const outcome = { value: undefined, error: undefined };
  promise.then(
    (value) => (outcome.value = value),
    (error) => (outcome.error = error),
  );
  return outcome;
}

/**
 * The real executor and poolmgr on the embedded cluster, with the Environment `node`. Pods take 1 s
 * to start, and a load takes `loadMs`.
 */
export async function createWorld({ environment = {}, pods = {}, ...clusterOptions } = {}) {
  const clock = new ManualClock();
  const cluster = await startLocalCluster({
    clock,
    pods: { startMs: 1000, ...pods },
    ...clusterOptions,
  });
  const { kube, store } = cluster;
  const executors = [];
  const createdPods = [];
  store.onWrite(({ type, kind, object }) => {
    if (type === "ADDED" && (kind.kind ?? kind) === "Pod") createdPods.push(object.metadata.name);
  });

  const world = {
    clock,
    cluster,
    kube,
    store,
    createdPods,
    executor: undefined,
    /** What the latest executor talks to. */
    api: undefined,
    warnings: [],
    loadMs: 100,
    /** Every load that began: `{ pod, function, generation, reached }`. */
    loads: [],
    /** May throw, to fail a load. */
    onLoad: (_load) => {},

    specializer: {
      async specialize({ fn, pod, affinityKey, addressOf, signal }) {
        const { host } = parseAddress(addressOf(8000));
        const reached = cluster.pods.at(host) ?? cluster.pods.behind(host)[0];
        const load = {
          pod: pod.metadata.name,
          reached: reached?.metadata.name,
          function: fn.metadata.name,
          generation: fn.metadata.generation,
          affinityKey,
        };
        world.loads.push(load);
        await sleep(clock, world.loadMs, signal);
        world.onLoad(load);
      },
    },

    build({ strategy = {}, ...options } = {}) {
      const api = injectFaults(kube, { clock });
      const types = [poolmgr({ specializer: world.specializer, ...strategy })];
      const executor = createExecutor({ kube: api, clock, types, ...options });
      executor.on("warning", (warning) => world.warnings.push(warning));
      executors.push(executor);
      return Object.assign(world, { api, executor }).executor;
    },
    /** Starts an executor, and lets its pools fill. */
    async start(options) {
      await clock.runUntil(world.build(options).start());
      await clock.advance(1000);
      return { executor: world.executor, api: world.api };
    },
    stop: (executor = world.executor) => clock.runUntil(executor.stop({ drainTimeoutMs: 0 })),
    /** Nothing that the executor does from now on reaches the cluster. */
    crash: () => world.api.outage("mute"),

    addEnvironment: (name, spec = {}, metadata = {}) =>
      kube.create(kinds.Environment, {
        metadata: { ...named(name), ...metadata },
        spec: {
          version: 3,
          poolsize: 3,
          terminationGracePeriod: 0,
          runtime: { image: "node-env" },
          ...spec,
        },
      }),
    async deploy({ name = "hello", metadata = {}, ...spec } = {}) {
      const fn = await kube.create(kinds.Function, {
        metadata: { ...named(name), ...metadata },
        spec: {
          environment: { name: "node" },
          package: { packageref: { name: "code" } },
          idletimeout: 10,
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
    edit: (spec, name = "hello") => world.patch(kinds.Function, name, { spec }),
    async delete(kind, name) {
      await kube.delete(kind, named(name));
      await clock.advance();
    },

    ask: (name = "hello", options) => track(world.executor.acquire(name, options)),
    acquire: (name = "hello", options) => clock.runUntil(world.executor.acquire(name, options)),
    /** Acquires and releases, and returns the name of the pod. */
    async call(name = "hello", options) {
      const lease = await world.acquire(name, options);
      const pod = world.podAt(lease.address);
      lease.release();
      await clock.advance();
      return pod.metadata.name;
    },
    /** A request that holds its slot for `durationMs`. */
    async request(durationMs, name = "hello") {
      const lease = await world.executor.acquire(name);
      const pod = world.podAt(lease.address).metadata;
      await sleep(clock, durationMs);
      const survived = store.get(kinds.Pod, pod)?.metadata.uid === pod.uid;
      lease.release();
      if (!survived) throw new Error(`${pod.name} was deleted under a request`);
      return pod.name;
    },

    podAt(address) {
      const { host } = parseAddress(address);
      return cluster.pods.at(host) ?? cluster.pods.behind(host)[0];
    },
    pod: (name) => store.get(kinds.Pod, named(name)),
    pods: () => store.list(kinds.Pod).filter(({ metadata }) => !metadata.deletionTimestamp),
    claimed: (name = "hello") =>
      world.pods().filter((pod) => label(pod, "fnexec/function-name", "functionName") === name),
    claimedNames: (name) => world.claimed(name).map(({ metadata }) => metadata.name),
    unclaimed: () =>
      world.pods().filter((pod) => label(pod, "fnexec/pooled", "managed") === "true"),
    warm: () => world.unclaimed().filter(isPodReady),
    pools: () => store.list(kinds.Deployment),
    state: (name = "hello") => world.executor.snapshot().functions.find((fn) => fn.name === name),
    condition: (name = "hello") =>
      store
        .get(kinds.Function, named(name))
        .status?.conditions?.find(({ type }) => type === "Ready"),
    lagWatches(lagMs, kind) {
      for (const watch of world.api.watches) {
        if (!kind || watch.call.kind === kind) watch.lagMs = lagMs;
      }
    },
    /** The latest executor's calls during `work`, as `verb Kind`, apart from watches. */
    async callsDuring(work) {
      const { calls } = world.api;
      const from = calls.length;
      await work();
      return calls
        .slice(from)
        .filter(({ verb }) => verb !== "watch")
        .map(({ verb, kind }) => `${verb} ${kind}`);
    },
    writes: (api = world.api) =>
      api.calls.filter(({ verb }) => !["get", "list", "watch"].includes(verb)),
  };
  await world.addEnvironment("node", environment);
  onTestFinished(async () => {
    for (const executor of executors) await world.stop(executor);
    await cluster.stop();
  });
  return world;
}

/** A running world with the function `hello`. */
export async function startWorld({ fn, cluster, environment, ...options } = {}) {
  const world = await createWorld({ environment, ...cluster });
  await world.start(options);
  await world.deploy(fn);
  return world;
}
