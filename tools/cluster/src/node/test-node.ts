import { resolve } from "node:path";
import { sendCommand } from "../commands.js";
import { currentCluster } from "../test-cluster.js";
import type { TestCluster } from "../test-cluster.js";
import { REGISTRY } from "./configuration.js";
import { imageReference } from "./images.js";
import type { ImageSpec } from "./images.js";
import { IMAGES } from "./standard-images.js";

/** A cluster whose pods are real. Pod IPs and Service names can be dialled as they are. */
export interface TestNode extends TestCluster {
  images: typeof IMAGES;
  /** The `host:port` at which a test may run a registry. The node pulls from it over plain HTTP. */
  registry: string;
  /** Packs an image, gives it to the node, and resolves to its reference for a pod spec. */
  importImage(this: void, spec: ImageSpec): Promise<string>;
  /** Sends SIGKILL, as the kernel does when memory runs out. Takes a `containerID`. */
  killContainer(this: void, containerId: string): Promise<void>;
}

/** The node that `npm run test:node` or `test:interop` started. */
export async function currentNode(): Promise<TestNode> {
  const cluster = await currentCluster();
  if (!cluster.hasNode) throw new Error("This cluster has no node. Use npm run test:node.");
  return {
    ...cluster,
    images: IMAGES,
    registry: REGISTRY,
    killContainer: (id) =>
      sendCommand(cluster.stateDir, "killContainer", id.replace("containerd://", "")),
    async importImage(spec) {
      // The image is packed by a process with another working directory, so paths are made absolute.
      const json = JSON.stringify(spec, (key, value: unknown) =>
        key.startsWith("/") && typeof value === "string" ? resolve(value) : value,
      );
      await sendCommand(cluster.stateDir, "importImage", json);
      return imageReference(spec.name);
    },
  };
}
