import { container } from "@fnexec/container";
import { kinds } from "@fnexec/core";
import { poolmgr } from "@fnexec/poolmgr";
import { createWorld, named } from "../pools/world.ts";

export { named };
export const POOLED = { environment: { name: "node" }, idletimeout: 600 };
export const deployed = (image = "app:1", MinScale = 0) => ({
  InvokeStrategy: { ExecutionStrategy: { ExecutorType: "container", MinScale, MaxScale: 3 } },
  resources: { requests: { cpu: "10m" } },
  podspec: { containers: [{ name: "app", image, ports: [{ containerPort: 8888 }] }] },
  idletimeout: 600,
});
const WORKLOADS = [kinds.Deployment, kinds.Service, kinds.HorizontalPodAutoscaler, kinds.Pod];

/** The pools' world with `container` beside poolmgr, and with Fission's newer custom resources. */
export async function createCatalogWorld() {
  const world = await createWorld({ environment: { poolsize: 1 } });
  const { clock, kube, store, specializer } = world;
  const create = async (kind, object) => {
    const created = await kube.create(kind, object);
    await clock.advance();
    return created;
  };
  return Object.assign(world, {
    /** Starts an executor whose calls meet `faults`. Resolves to the functions that end them. */
    async boot({ faults = [], ...options } = {}) {
      const executor = world.build({ types: [poolmgr({ specializer }), container()], ...options });
      const cures = faults.map((rule) => world.api.inject(rule));
      const startedAt = clock.now();
      await clock.runUntil(executor.start());
      world.startMs = clock.now() - startedAt;
      await clock.advance(1000);
      return cures;
    },
    /** Freezes the function as it is now. */
    publish(name, { fn = named("hello"), ...fields } = {}) {
      const { metadata, spec } = store.get(kinds.Function, fn);
      return create(kinds.FunctionVersion, {
        metadata: named(name, fn.namespace),
        spec: {
          functionName: fn.name,
          functionUID: metadata.uid,
          functionGeneration: metadata.generation,
          snapshot: spec,
          ...fields,
        },
      });
    },
    alias: (name, spec) =>
      create(kinds.FunctionAlias, {
        metadata: named(name),
        spec: { functionName: "hello", ...spec },
      }),
    /** The generation that a call of a pooled function is answered by. */
    async generationOf(id) {
      const pod = await world.call(id);
      return world.loads.findLast((load) => load.pod === pod).generation;
    },
    /** The UIDs of a namespace's objects, apart from unclaimed pods and what is being deleted. */
    workloadsIn: (namespace = "default") =>
      WORKLOADS.flatMap((kind) => store.list(kind))
        .filter(({ metadata }) => metadata.namespace === namespace && !metadata.deletionTimestamp)
        .filter((object) => !world.unclaimed().includes(object))
        .map(({ metadata }) => metadata.uid)
        .sort((a, b) => a.localeCompare(b)),

    /** Gives a namespace the Environment `node` and the function `hello`. */
    async populate(namespace, spec = POOLED) {
      await world.addEnvironment("node", { poolsize: 1 }, { namespace });
      return world.createFunction({ metadata: { namespace }, ...spec });
    },
    addTenant: (namespace, name = namespace) =>
      create(kinds.FissionTenant, { metadata: { name }, spec: { namespace } }),
    async removeTenant(name) {
      await kube.delete(kinds.FissionTenant, { name });
      await clock.advance();
    },
  });
}
