import { kinds } from "@fnexec/core";
import { startCatalogWorld } from "./catalog-world.ts";

export const VERSION = "fission.io/function-version";
const UID = "0b7e6a1c-52d4-4c1e-9f43-7d1a2b3c4d5e";

const selects = ({ spec }, { metadata }) =>
  Object.entries(spec.selector).every(([key, value]) => metadata.labels[key] === value);
const ownKeysRemoved = (entries = {}) =>
  Object.fromEntries(
    Object.keys(entries).flatMap((key) => (key.startsWith("fnexec/") ? [[key, null]] : [])),
  );

/** A running world whose executor replaces Fission's, and publishes its pods in EndpointSlices. */
export async function startFissionWorld(options) {
  const strategy = { endpointSlices: true };
  const world = await startCatalogWorld({ replaceFission: true, strategy, ...options });
  const { store, clock, catalog, kube } = world;
  return Object.assign(world, {
    uid: UID,
    putHello: (generation, spec) => world.put("hello", spec, { uid: UID, generation }),
    async publish(name) {
      catalog.putVersion({ function: "hello", name });
      await clock.advance();
    },
    services: () => store.list(kinds.Service),
    /** The names of the pods that each Service selects, by its version or else as `live`. */
    published: () =>
      Object.fromEntries(
        world
          .services()
          .map((service) => [
            service.metadata.labels[VERSION] ?? "live",
            world.pods().flatMap((pod) => (selects(service, pod) ? pod.metadata.name : [])),
          ]),
      ),
    /** Stops the executor, and removes from its objects all that Fission's would not have written. */
    async leaveAsFissionWould() {
      await world.stop();
      for (const kind of [kinds.Deployment, kinds.Service, kinds.Pod]) {
        for (const { metadata, spec } of store.list(kind)) {
          const labels = ownKeysRemoved(metadata.labels);
          const annotations = ownKeysRemoved(metadata.annotations);
          const patch = { metadata: { labels, annotations } };
          if (kind === kinds.Service) {
            labels["fission.io/function-generation"] = null;
            patch.spec = { selector: ownKeysRemoved(spec.selector) };
          }
          await kube.patch(kind, metadata, patch);
        }
      }
    },
    relabel: (pod, labels) => world.patch(kinds.Pod, pod, { metadata: { labels } }),
  });
}
