import { isPodReady, kinds, parseAddress, sleep } from "@fnexec/core";
import { poolmgr } from "@fnexec/poolmgr";
import { injectFaults } from "@fnexec/testing";
import { createBaseWorld, named } from "../base-world.ts";

export { named };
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

/** The base world with poolmgr and the Environment `node`. A load takes `loadMs`. */
export async function createWorld({ environment = {}, ...clusterOptions } = {}) {
  const world = await createBaseWorld(clusterOptions);
  const { clock, cluster, kube, store } = world;
  const createdPods = [];
  store.onWrite(({ type, kind, object }) => {
    if (type === "ADDED" && kind.kind === "Pod") createdPods.push(object.metadata.name);
  });

  Object.assign(world, {
    createdPods,
    loadMs: 100,
    /** Every load that began: `{ pod, reached, function, generation, affinityKey }`. */
    loads: [],
    /** May throw, to fail a load. */
    onLoad: (_load) => {},

    specializer: {
      async specialize({ fn, pod, affinityKey, addressOf, signal }) {
        const load = {
          pod: pod.metadata.name,
          reached: world.podAt(addressOf(8000))?.metadata.name,
          function: fn.metadata.name,
          generation: fn.metadata.generation,
          affinityKey,
        };
        world.loads.push(load);
        await sleep(clock, world.loadMs, signal);
        world.onLoad(load);
      },
    },

    /** Makes an executor with an `api` of its own, and does not start it. */
    build({ strategy = {}, ...options } = {}) {
      world.api = injectFaults(kube, { clock });
      const types = [poolmgr({ specializer: world.specializer, ...strategy })];
      return world.addExecutor({ types, ...options });
    },
    /** Starts an executor, and lets its pools fill. */
    async start(options) {
      await clock.runUntil(world.build(options).start());
      await clock.advance(1000);
      return { executor: world.executor, api: world.api };
    },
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
    deploy: (fields) =>
      world.createFunction({
        environment: { name: "node" },
        package: { packageref: { name: "code" } },
        ...fields,
      }),

    ask: (name = "hello", options) => track(world.executor.acquire(name, options)),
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
    writes: (api = world.api) => api.calls.filter(({ write }) => write),
  });
  await world.addEnvironment("node", environment);
  return world;
}

/** A running world with the function `hello`. */
export async function startWorld({ fn, cluster, environment, ...options } = {}) {
  const world = await createWorld({ environment, ...cluster });
  await world.start(options);
  await world.deploy(fn);
  return world;
}
