import { kinds } from "@fnexec/core";
import { MemoryCatalog } from "@fnexec/executor";
import { createWorld } from "../pools/world.ts";

/** A running pool whose functions come from an app's own catalog. */
export async function startApp({ strategy, poolsize = 3, ...options } = {}) {
  const world = await createWorld();
  const catalog = new MemoryCatalog();
  const spec = { version: 3, poolsize, runtime: { image: "node-env" } };
  catalog.putEnvironment({ name: "node", spec });
  const app = Object.assign(world, {
    catalog,
    put: (name, fields = {}, entry = {}) =>
      catalog.putFunction({
        name,
        spec: { environment: { name: "node" }, idletimeout: 10, ...fields },
        ...entry,
      }),
    /** The names of the pods that serve, or would once a slot is free. */
    serving: (filter) =>
      world.executor.services
        .list(filter)
        .filter(({ draining }) => !draining)
        .map(({ pod }) => pod.name),
    /** The generation that a call is answered by. */
    async generationOf(name, callOptions) {
      const pod = await world.call(name, callOptions);
      return world.loads.findLast((load) => load.pod === pod).generation;
    },
    async kill(name) {
      await world.kube.delete(kinds.Pod, { namespace: "default", name }, { gracePeriodSeconds: 0 });
      await world.clock.advance();
    },
    async restart() {
      world.crash();
      await world.start({ catalog, strategy, ...options });
    },
    eventsOf(name) {
      const events = [];
      world.executor.on(name, (event) => events.push(event));
      return events;
    },
  });
  await world.start({ catalog, strategy, ...options });
  return app;
}
