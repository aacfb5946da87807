import { kinds } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { fetcherSpecializer, poolmgr } from "@fnexec/poolmgr";
import { currentNode } from "@fnexec/test-cluster";
import { expect, it, onTestFinished } from "vitest";
import { hasImageVolumeGate } from "../image-volume-gate.ts";

// What is mounted depends on the node's containerd, and on FNEXEC_FEATURE_GATES=ImageVolume=true.
const node = await currentNode();
const { kube, images } = node;
const isGateOn = await hasImageVolumeGate(node);
const field = "jsonpath={.items[0].status.nodeInfo.containerRuntimeVersion}";
const [major, minor] = (await node.kubectl(["get", "nodes", "-o", field]))
  .match(/\d+/g)
  .map(Number);
const mountsSince = (leastMinor) => isGateOn && (major > 2 || (major === 2 && minor >= leastMinor));

const answering = (source) => `module.exports = async () => ({
  status: 200,
  body: { source: "${source}", pod: require("os").hostname() },
});`;
const image = await node.importImage({
  name: "package",
  files: { "/hello.js": { text: answering("root") }, "/app/hello.js": { text: answering("app") } },
});

/** Our fetcher pulls no images, so where it would, it loads the Package `pulled` instead. */
function pullingSpecializer(host) {
  const specializer = fetcherSpecializer(host, { fetcher: { image: images.fetcher } });
  return {
    ...specializer,
    specialize(request) {
      if (request.pod.metadata.labels.ociImageHash) return specializer.specialize(request);
      const spec = { ...request.fn.spec, package: { packageref: { name: "pulled" } } };
      return specializer.specialize({ ...request, fn: { ...request.fn, spec } });
    },
  };
}

/** Calls a function whose Package is `oci`, once. */
async function callOnce(oci, { hasSecret = false } = {}) {
  const namespace = await node.createNamespace("images");
  const named = (name) => ({ namespace, name });
  const environment = named("node");
  await kube.create(kinds.Environment, {
    metadata: environment,
    spec: {
      version: 3,
      runtime: { image: images.nodeEnv },
      poolsize: 1,
      terminationGracePeriod: 0,
    },
  });
  await kube.create(kinds.Secret, { metadata: named("db"), stringData: { key: "value" } });
  const archives = {
    hello: { type: "oci", oci },
    pulled: { type: "literal", literal: btoa(answering("fetcher")) },
  };
  for (const [name, deployment] of Object.entries(archives)) {
    await kube.create(kinds.Package, { metadata: named(name), spec: { environment, deployment } });
    const built = { status: { buildstatus: "none" } };
    await kube.patch(kinds.Package, named(name), built, { subresource: "status" });
  }
  await kube.create(kinds.Function, {
    metadata: named("hello"),
    spec: {
      environment,
      package: { packageref: named("hello"), functionName: "hello" },
      InvokeStrategy: { ExecutionStrategy: { ExecutorType: "poolmgr" } },
      secrets: hasSecret ? [named("db")] : [],
    },
  });

  const types = [poolmgr({ specializer: pullingSpecializer, imageVolumes: true })];
  const executor = createExecutor({ kube, namespaces: [namespace], types });
  const warnings = [];
  executor.on("warning", ({ message }) => warnings.push(message));
  onTestFinished(async () => {
    await executor.stop();
    await node.deleteNamespace(namespace);
  });
  await executor.start();
  const { source, pod } = await (await executor.fetch(named("hello"), "/")).json();
  const { spec } = await kube.get(kinds.Pod, named(pod));
  return { source, containers: spec.containers.length, warnings };
}

function fetchedBecause(cause) {
  const warning = expect.stringMatching(isGateOn ? cause : /feature gate ImageVolume/);
  return { source: "fetcher", containers: 2, warnings: [warning] };
}

it.each([false, true])(
  "serves a whole image, mounted if it can be (Secret: %s)",
  async (hasSecret) => {
    const mounted = { source: "root", containers: hasSecret ? 2 : 1, warnings: [] };
    expect(await callOnce({ image }, { hasSecret })).toEqual(
      mountsSince(1) ? mounted : fetchedBecause(/container runtime lacks them/),
    );
  },
);

it("serves a subPath, and never the image's root in its place", async () => {
  const mounted = { source: "app", containers: 1, warnings: [] };
  const cause = mountsSince(1) ? /ignores their subPath/ : /container runtime lacks them/;
  expect(await callOnce({ image, subPath: "app" })).toEqual(
    mountsSince(2) ? mounted : fetchedBecause(cause),
  );
});

it("falls back to the fetcher for an image that the node cannot pull", async () => {
  expect(await callOnce({ image: `${node.registry}/absent:1` })).toEqual(
    fetchedBecause(/absent:1 failed as a volume.*(ErrImagePull|ImagePullBackOff)/),
  );
});
