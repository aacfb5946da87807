import { fileURLToPath } from "node:url";
import { kinds } from "@fnexec/core";
import { container } from "@fnexec/container";
import { newdeploy } from "@fnexec/newdeploy";
import { describe, expect, it } from "vitest";
import { createWorld } from "./world.ts";

const digest = `sha256:${"a".repeat(64)}`;
const [FIRST, SECOND] = [`registry.test/code:1@${digest}`, `registry.test/code:2@${digest}`];
/** Stands for both images. It has the folder `deployments`. */
const FOLDER = fileURLToPath(new URL("..", import.meta.url));

async function start({ imageVolumes = "full", isOn = true, oci = {} } = {}) {
  const volumeImages = { [FIRST]: FOLDER, [SECOND]: FOLDER };
  const world = await createWorld({ imageVolumes, volumeImages });
  const publish = (image) =>
    world.patch(kinds.Package, "code", {
      spec: { deployment: { oci: { image, digest, ...oci } } },
    });
  const launch = (imageVolumes) =>
    world.start({ types: [newdeploy({ imageVolumes }), container()] });
  await publish("registry.test/code:1");
  await launch(isOn);
  await world.deploy("newdeploy", { idletimeout: 7200 });
  return Object.assign(world, {
    publish,
    launch,
    mounted: () =>
      world.readyPods().map(({ spec }) => spec.volumes.find((it) => it.image)?.image.reference),
    problems: () =>
      world.warnings.map(({ message }) => message).filter((it) => !it.includes("request")),
  });
}

describe("newdeploy with imageVolumes", () => {
  it("mounts an OCI package where the code is loaded from, and follows its updates", async () => {
    const world = await start({ oci: { subPath: "/deployments/" } });
    await world.call();
    const mount = { mountPath: "/userfunc/deployarchive", subPath: "deployments", readOnly: true };
    for (const { volumeMounts } of world.readyPods()[0].spec.containers) {
      expect(volumeMounts).toContainEqual({ name: "oci-package-image", ...mount });
    }
    expect(world.mounted()).toEqual([FIRST]);

    await world.publish("registry.test/code:2");
    await world.edit({ package: { packageref: { resourceversion: "2" } } });
    await world.clock.advance(30_000);
    expect([world.mounted(), world.problems()]).toEqual([[SECOND], []]);
  });

  it.each([
    ["no-runtime", "container runtime lacks them"],
    ["no-api", "the API server drops them"],
    ["no-subpath", "ignores their subPath", { subPath: "deployments" }],
    ["full", "failed as a volume", { digest: `sha256:${"b".repeat(64)}` }],
  ])("answers the first call through the fetcher, given %s: %s", async (imageVolumes, why, oci) => {
    const world = await start({ imageVolumes, oci });
    await world.call();
    expect(world.mounted()).toEqual([undefined]);
    expect(world.problems()).toEqual([expect.stringContaining(why)]);
    expect(world.condition()?.status).not.toBe("False");

    const pods = world.podUids();
    await world.clock.advance(600_000);
    await world.stop();
    await world.launch(true);
    await world.clock.advance(30_000);
    expect(world.podUids()).toEqual(pods);
  });

  it.each([true, false])("restarts nothing when the option stops being %s", async (isOn) => {
    const world = await start({ isOn });
    await world.call();
    const pods = world.podUids();
    await world.stop();
    await world.launch(!isOn);
    await world.clock.advance(30_000);
    expect([world.podUids(), world.mounted()]).toEqual([pods, [isOn ? FIRST : undefined]]);
    await world.edit({ package: { functionName: "other" } });
    await world.clock.advance(30_000);
    expect(world.mounted()).toEqual([isOn ? undefined : FIRST]);
  });

  it("goes to the fetcher when a later pod cannot pull the image", async () => {
    const world = await start();
    await world.call();
    world.cluster.pods.failImage(FIRST);
    await world.scale(2);
    await world.clock.advance(30_000);
    expect(world.mounted()).toEqual([undefined, undefined]);
  });

  it("still fails callers at once when the runtime's own image cannot be pulled", async () => {
    const world = await start();
    world.cluster.pods.failImage("node-env");
    await expect(world.call()).rejects.toMatchObject({ code: "pod_failed" });
  });
});
