import { kinds } from "@fnexec/core";
import { poolmgr } from "@fnexec/poolmgr";
import { expect, it } from "vitest";
import { hasImageVolumeGate } from "../image-volume-gate.ts";
import { cluster, kube, patiently, serveTenant } from "./tenant.ts";

// Run this with FNEXEC_FEATURE_GATES=ImageVolume=true, and with ImageVolume=false.
const isGateOn = await hasImageVolumeGate(cluster);
const IMAGE = "registry.example/acme/hello:1";

async function serveImage(oci, options = {}) {
  const types = [poolmgr({ imageVolumes: true, ...options })];
  const tenant = await serveTenant({ options: { types } });
  const deployment = { type: "oci", literal: null, oci: { image: IMAGE, ...oci } };
  await kube.patch(kinds.Package, tenant.named("node"), { spec: { deployment } });
  const hello = await tenant.addFunction("hello", { idletimeout: 2 });
  await tenant.executor.settled();
  const imagePools = () => tenant.list(kinds.Deployment, "ociImageHash");
  const servingPod = async () => kube.get(kinds.Pod, tenant.named((await tenant.call(hello)).pod));
  return { ...tenant, imagePools, servingPod };
}

it.runIf(!isGateOn).each(["", "app"])(
  "falls back to the fetcher when the API server drops the volume (subPath %j)",
  async (subPath) => {
    const { servingPod, imagePools, list, heard } = await serveImage({ subPath });
    const { metadata, spec } = await servingPod();
    expect(metadata.labels).not.toHaveProperty("ociImageHash");
    expect(spec.containers).toHaveLength(2);
    expect(heard.warning).toEqual([expect.stringContaining("feature gate ImageVolume")]);
    await expect.poll(imagePools, patiently).toEqual([]);
    await expect.poll(() => list(kinds.Pod, "ociImageHash"), patiently).toEqual([]);
  },
);

it.runIf(isGateOn)("keeps an image pool beside the plain one, and reaps it alone", async () => {
  const tenant = await serveImage({}, { imagePoolIdleMs: 2000 });
  const { servingPod, imagePools, list, heard } = tenant;
  const plainPods = async () =>
    (await list(kinds.Pod, "!ociImageHash")).map(({ metadata }) => metadata.uid);
  await expect.poll(plainPods, patiently).toHaveLength(2);
  const before = await plainPods();

  const { spec } = await servingPod();
  expect(spec.containers).toHaveLength(1);
  expect(spec.volumes.at(-1).image).toEqual({ reference: IMAGE, pullPolicy: "IfNotPresent" });
  expect(await imagePools()).toMatchObject([{ spec: { replicas: 1 } }]);

  await expect.poll(imagePools, patiently).toEqual([]);
  await expect.poll(() => list(kinds.Pod, "ociImageHash"), patiently).toEqual([]);
  // The plain pool's selector matches the image pool's pods, yet it has neither lost nor gained one.
  expect(await plainPods()).toEqual(before);
  expect(heard.warning).toEqual([]);
});

it.runIf(isGateOn)("does not trust a node that starts a pod whose subPath is missing", async () => {
  const { servingPod, list, heard } = await serveImage({ subPath: "app" });
  expect((await servingPod()).metadata.labels).not.toHaveProperty("ociImageHash");
  expect(heard.warning).toEqual([expect.stringContaining("ignores their subPath")]);
  expect((await list(kinds.Pod)).filter(({ metadata }) => !metadata.labels)).toEqual([]);
});
