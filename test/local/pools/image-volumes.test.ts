import { dirname } from "node:path";
import { ExecutorError, kinds } from "@fnexec/core";
import { withFetcher } from "@fnexec/workloads";
import { describe, expect, it } from "vitest";
import { createWorld, named, times } from "./world.ts";

const IMAGE = "ghcr.io/acme/hello:1";
const OTHER = "ghcr.io/acme/other:1";
const DIGEST = `sha256:${"a".repeat(64)}`;
/** Any folder will do for an image. This one has the subfolder `pools`. */
const FOLDER = dirname(import.meta.dirname);
const MINUTE = 60_000;

const hashOf = ({ metadata }) => metadata.labels.ociImageHash;
const refusal = (text) => new ExecutorError(text, { code: "load_failed", phase: "load" });

/** A world under Fission's names, with the function `hello`, whose Package is an image. */
async function imageWorld({ oci = {}, fn, strategy, environment, ...cluster } = {}) {
  const volumeImages = { [IMAGE]: FOLDER, [OTHER]: FOLDER, [`${IMAGE}@${DIGEST}`]: FOLDER };
  const world = await createWorld({ environment, volumeImages, ...cluster });
  const { kube } = world;
  world.specializer.preparePod = (pod) => withFetcher(pod, {});
  Object.assign(world, {
    reaped: [],
    async run(changes) {
      const options = { imageVolumes: true, ...strategy, ...changes };
      const { executor } = await world.start({ replaceFission: true, strategy: options });
      executor.on("poolReaped", (event) => world.reaped.push(event));
    },
    async addFunction(name, image, fields) {
      await kube.create(kinds.Package, {
        metadata: named(name),
        spec: { deployment: image ? { type: "oci", oci: image } : { literal: "eA==" } },
      });
      const built = { status: { buildstatus: "succeeded" } };
      await kube.patch(kinds.Package, named(name), built, { subresource: "status" });
      await world.deploy({ name, package: { packageref: { name } }, ...fields });
    },
    imagePools: () => world.pools().filter(hashOf),
    isMounted: async (name) => hashOf(world.pod(await world.call(name))) !== undefined,
    messages: () => world.warnings.map(({ message }) => message),
  });
  await world.run();
  await world.addFunction("hello", { image: IMAGE, ...oci }, fn);
  return world;
}

describe("an image pool", () => {
  it("has Fission's name, hash and pod, and leaves the plain pool as it was", async () => {
    const world = await imageWorld();
    const [plain] = world.pools();
    const pod = world.pod(await world.call());
    await world.clock.advance(2000);

    const { resourceVersion } = world.store.get(kinds.Environment, named("node")).metadata;
    expect(world.imagePools()).toMatchObject([
      {
        metadata: { name: `poolmgr-node-default-763f26c2-${resourceVersion}` },
        spec: { replicas: 1, selector: { matchLabels: { ociImageHash: "763f26c235c85ebd" } } },
      },
    ]);
    expect(hashOf(pod)).toBe("763f26c235c85ebd");
    expect(pod.spec.serviceAccountName).toBe("fission-fetcher");
    expect(pod.spec.containers).toHaveLength(1);
    expect(pod.spec.containers[0].volumeMounts).toContainEqual({
      name: "oci-package-image",
      mountPath: "/userfunc/deployarchive",
      readOnly: true,
    });
    expect(pod.spec.volumes.filter((it) => it.image ?? it.projected)).toEqual([
      { name: "oci-package-image", image: { reference: IMAGE, pullPolicy: "IfNotPresent" } },
    ]);
    expect(world.store.get(kinds.Deployment, plain.metadata)).toEqual(plain);
    expect(world.executor.snapshot().pools).toMatchObject([{ size: 4, waiting: 0 }]);
    expect(world.warnings).toEqual([]);
  });

  it.each([{ secrets: [{ name: "db" }] }, { configmaps: [{ name: "db" }] }, { state: {} }])(
    "keeps the fetcher for a function with %j",
    async (fields) => {
      const world = await imageWorld();
      await world.kube.create(kinds.Secret, { metadata: named("db") });
      await world.kube.create(kinds.ConfigMap, { metadata: named("db") });
      await world.addFunction("needy", { image: IMAGE }, fields);
      const [bare, pod] = [await world.call(), await world.call("needy")].map(world.pod);
      const mounting = pod.spec.containers.filter(({ volumeMounts }) =>
        volumeMounts.some(({ name }) => name === "oci-package-image"),
      );
      expect(mounting.map(({ name }) => name)).toEqual(["node", "fetcher"]);
      expect(hashOf(pod)).not.toBe(hashOf(bare));
    },
  );

  it("pins the digest, mounts the subPath and adds the pull secrets", async () => {
    const world = await imageWorld({
      environment: { imagepullsecret: "own" },
      oci: { digest: DIGEST, subPath: "/pools/", imagePullSecrets: [{ name: "registry" }] },
    });
    const { spec } = world.pod(await world.call());
    expect(spec.volumes.at(-1).image.reference).toBe(`${IMAGE}@${DIGEST}`);
    expect(spec.containers[0].volumeMounts.at(-1).subPath).toBe("pools");
    expect(spec.imagePullSecrets).toEqual([{ name: "own" }, { name: "registry" }]);
    expect(world.pods().filter(({ metadata }) => metadata.name.includes("probe"))).toEqual([]);
  });

  it("is shared by the functions of one image, and gives no pod to any other", async () => {
    const world = await imageWorld();
    await world.addFunction("twin", { image: IMAGE });
    await world.addFunction("other", { image: OTHER });
    await world.addFunction("zipped");
    const hashes = [];
    for (const name of ["hello", "twin", "other"]) {
      hashes.push(hashOf(world.pod(await world.call(name))));
    }
    await world.clock.advance(2000);
    const burst = times(8, () => world.executor.acquire("zipped"));
    await world.clock.runUntil(Promise.all(burst));
    expect(new Set(hashes).size).toBe(2);
    expect(world.imagePools()).toHaveLength(2);
    expect(world.claimed("zipped").map(hashOf)).toEqual(times(8, () => undefined));
  });

  it("follows a new image even while the Package's watch lags", async () => {
    const world = await imageWorld();
    await world.call();
    world.lagWatches(MINUTE, "Package");
    const edit = { spec: { deployment: { oci: { image: OTHER } } } };
    const { metadata } = await world.kube.patch(kinds.Package, named("hello"), edit);
    await world.edit({ package: { packageref: { resourceversion: metadata.resourceVersion } } });
    expect(world.pod(await world.call()).spec.volumes.at(-1).image.reference).toBe(OTHER);
  });

  it.each([
    ["the option is off", { strategy: { imageVolumes: false } }],
    ["the Environment has version 1", { environment: { version: 1 } }],
    ["it keeps archives", { environment: { keeparchive: true } }],
    ["it is infinite", { environment: { allowedFunctionsPerContainer: "infinite" } }],
  ])("is not made if %s", async (_, options) => {
    const world = await imageWorld(options);
    expect(await world.isMounted()).toBe(false);
    expect(world.imagePools()).toEqual([]);
  });

  it("refuses an overlay that takes its volume's name", async () => {
    const podspec = { volumes: [{ name: "oci-package-image", emptyDir: {} }] };
    const world = await imageWorld({ environment: { runtime: { image: "node-env", podspec } } });
    await expect(world.acquire()).rejects.toMatchObject({
      code: "invalid_spec",
      field: "spec.runtime.podspec.volumes",
    });
  });

  it("is rolled by an edit of its Environment, and keeps no warm pod at a poolsize of 0", async () => {
    const world = await imageWorld({ fn: { idletimeout: 3600 } });
    const before = await world.call();
    await world.patch(kinds.Environment, "node", { spec: { runtime: { image: "node-env:2" } } });
    await world.clock.advance(10_000);
    const after = world.pod(await world.call());
    expect([world.pod(before), after.spec.containers[0].image]).toEqual([undefined, "node-env:2"]);
    expect(hashOf(after)).toBeDefined();

    await world.patch(kinds.Environment, "node", { spec: { poolsize: 0 } });
    await world.clock.advance(10_000);
    expect(world.unclaimed()).toEqual([]);
    await world.addFunction("twin", { image: IMAGE });
    expect(await world.isMounted("twin")).toBe(true);
  });

  it.each([
    ["deleted", (world) => world.delete(kinds.Environment, "node")],
    [
      "made unfit",
      (world) => world.patch(kinds.Environment, "node", { spec: { keeparchive: true } }),
    ],
  ])("goes with all its pods when its Environment is %s", async (_, change) => {
    const world = await imageWorld({ fn: { idletimeout: 3600 } });
    await world.call();
    await change(world);
    await world.clock.advance(MINUTE);
    expect([...world.pools(), ...world.pods()].filter(hashOf)).toEqual([]);
  });

  it("is made again when someone deletes its Deployment", async () => {
    const world = await imageWorld();
    await world.call();
    await world.delete(kinds.Deployment, world.imagePools()[0].metadata.name);
    await world.clock.advance(2000);
    expect(world.warm().filter(hashOf)).toHaveLength(1);
  });
});

describe("reaping", () => {
  it("deletes an idle image pool, which the next cold start makes again", async () => {
    const world = await imageWorld();
    await world.call();
    await world.clock.advance(4.5 * MINUTE);
    expect(world.imagePools()).toHaveLength(1);
    await world.clock.advance(2 * MINUTE);
    expect([...world.pools(), ...world.pods()].filter(hashOf)).toEqual([]);
    expect(world.pools()).toHaveLength(1);
    expect(world.reaped).toEqual([{ strategy: "poolmgr", environment: named("node") }]);
    expect(await world.isMounted()).toBe(true);
  });

  it("spares a pool while one of its pods is claimed", async () => {
    const world = await imageWorld({
      fn: { idletimeout: 600 },
      strategy: { imagePoolIdleMs: 2000 },
    });
    await world.call();
    await world.clock.advance(9 * MINUTE);
    expect(world.imagePools()).toHaveLength(1);
    await world.clock.advance(2 * MINUTE);
    expect(world.imagePools()).toEqual([]);
  });

  it("reports a deletion that fails, and tries again", async () => {
    const world = await imageWorld();
    await world.call();
    world.api.inject({ verb: "delete", kind: "Deployment", fail: "server_error", times: 1 });
    await world.clock.advance(7 * MINUTE);
    expect(world.reaped.map((it) => it.error?.code)).toEqual(["server_error", undefined]);
    expect(world.imagePools()).toEqual([]);
  });
});

describe("after a restart", () => {
  const oci = { subPath: "/pools", imagePullSecrets: [{ name: "registry" }] };
  const options = { oci, fn: { idletimeout: 600 }, environment: { imagepullsecret: "own" } };

  it("adopts the pool and its pods unchanged, and reaps it in the end", async () => {
    const world = await imageWorld(options);
    const pod = await world.call();
    await world.clock.advance(2000);
    const names = () => world.pods().map(({ metadata }) => metadata.name);
    const before = names();
    await world.stop();
    await world.run();
    expect(await world.call()).toBe(pod);
    expect(names()).toEqual(before);
    await world.clock.advance(12 * MINUTE);
    expect(world.imagePools()).toEqual([]);
  });

  it("brings the pool up to an edit that it missed", async () => {
    const world = await imageWorld(options);
    await world.call();
    await world.stop();
    await world.patch(kinds.Environment, "node", { spec: { imagepullsecret: "new" } });
    await world.run();
    expect(world.imagePools().map(({ spec }) => spec.template.spec.imagePullSecrets)).toEqual([
      [{ name: "new" }, { name: "registry" }],
    ]);
  });

  it("claims the warm pod of a pool that Fission made", async () => {
    const world = await imageWorld();
    await world.stop();
    const labels = {
      ...world.pools()[0].spec.selector.matchLabels,
      ociImageHash: "763f26c235c85ebd",
    };
    const mount = { name: "oci-package-image", mountPath: "/userfunc/deployarchive" };
    const spec = {
      containers: [{ name: "node", image: "node-env", volumeMounts: [mount] }],
      volumes: [{ name: mount.name, image: { reference: IMAGE } }],
    };
    await world.kube.create(kinds.Deployment, {
      metadata: { ...named("poolmgr-node-default-763f26c2-1"), labels },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    await world.clock.advance(2000);
    const [warm] = world.warm().filter(hashOf);
    await world.run();
    expect(await world.call()).toBe(warm.metadata.name);
    expect(world.imagePools()).toMatchObject([{ spec: { template: { spec } } }]);
  });

  it("deletes the pool if the option is now off, and keeps its serving pod", async () => {
    const world = await imageWorld(options);
    const pod = await world.call();
    await world.clock.advance(2000);
    await world.stop();
    await world.run({ imageVolumes: false });
    expect(await world.call()).toBe(pod);
    expect(world.imagePools()).toEqual([]);
  });
});

describe("falling back to the fetcher", () => {
  /** Calls a function that must be served by the plain pool, and returns how long that took. */
  async function fallBack(world, name = "hello") {
    const startedAt = world.clock.now();
    expect(await world.isMounted(name)).toBe(false);
    return world.clock.now() - startedAt;
  }

  it.each([
    ["no-api", 100, "feature gate ImageVolume"],
    ["no-runtime", 1100, "container runtime lacks them"],
  ])(
    "finds out once that a cluster with %s mounts nothing",
    async (imageVolumes, mostMs, cause) => {
      const world = await imageWorld({ imageVolumes });
      await world.addFunction("other", { image: OTHER });
      expect(await fallBack(world)).toBeLessThanOrEqual(mostMs);
      const calls = await world.callsDuring(() => fallBack(world, "other"));
      await world.clock.advance(5000);
      expect(calls).not.toContain("create Deployment");
      expect([...world.pools(), ...world.pods()].filter(hashOf)).toEqual([]);
      expect(world.messages()).toEqual([expect.stringContaining(cause)]);
    },
  );

  it("serves every start of a burst", async () => {
    const world = await imageWorld({ imageVolumes: "no-runtime" });
    const burst = times(10, () => world.executor.acquire("hello"));
    await world.clock.runUntil(Promise.all(burst));
    await world.clock.advance(5000);
    expect(world.claimed()).toHaveLength(10);
    expect(world.pods().filter(hashOf)).toEqual([]);
    expect(world.warnings).toHaveLength(1);
  });

  it("loads nothing from a node that ignores subPath, but mounts whole images there", async () => {
    const world = await imageWorld({ imageVolumes: "no-subpath", oci: { subPath: "pools" } });
    await world.addFunction("other", { image: OTHER, subPath: "/" });
    await fallBack(world);
    expect(world.loads).toHaveLength(1);
    expect(await world.isMounted("other")).toBe(true);
    expect(world.messages()).toEqual([expect.stringContaining("ignores their subPath")]);
  });

  it.each(["", "pools"])(
    "blames only an image that cannot be pulled, and tries it again later (subPath %j)",
    async (subPath) => {
      const world = await imageWorld({ oci: { subPath } });
      await world.addFunction("other", { image: OTHER, subPath });
      world.cluster.pods.failImage(IMAGE);
      expect(await fallBack(world)).toBeLessThanOrEqual(1100);
      expect(await world.isMounted("other")).toBe(true);

      await world.clock.advance(MINUTE);
      expect(await fallBack(world)).toBe(100);
      await world.clock.advance(5 * MINUTE);
      expect(await fallBack(world)).toBeGreaterThan(1000);
      world.cluster.pods.failImage(IMAGE, false);
      await world.clock.advance(6 * MINUTE);
      await fallBack(world);
      await world.clock.advance(5 * MINUTE);
      expect(await world.isMounted()).toBe(true);
      expect(world.messages()).toEqual([expect.stringMatching(/hello:1 .*ErrImagePull/)]);
    },
  );

  it("waits only 30 s for a pull that hangs", async () => {
    const startMs = (pod) => (hashOf(pod) ? 60 * MINUTE : 1000);
    const world = await imageWorld({ pods: { startMs } });
    expect(await fallBack(world)).toBe(30_100);
    await world.clock.advance(MINUTE);
    expect(await fallBack(world)).toBe(100);
    expect(world.messages()).toEqual([expect.stringContaining("no pod was ready within 30 s")]);
  });

  it("goes on when a policy refuses the pool", async () => {
    const world = await imageWorld();
    world.api.inject({ verb: "create", kind: "Deployment", fail: "forbidden" });
    await fallBack(world);
    expect(world.messages()).toEqual([expect.stringContaining("failed as a volume")]);
  });

  it("blames the mount for a failed load only if the fetcher's load succeeds", async () => {
    const world = await imageWorld();
    world.onLoad = ({ pod }) => {
      throw refusal(hashOf(world.pod(pod)) ? "empty folder" : "registry is down");
    };
    await expect(world.acquire()).rejects.toThrow(/registry is down.*image volume: empty folder/);
    expect(world.imagePools()).toHaveLength(1);
    expect(world.messages().join()).not.toContain("failed as a volume");

    await world.clock.advance(MINUTE);
    world.onLoad = ({ pod }) => {
      if (hashOf(world.pod(pod))) throw refusal("empty folder");
    };
    await fallBack(world);
    expect(world.imagePools()).toEqual([]);
    expect(world.messages().at(-1)).toMatch(/failed as a volume.*empty folder/);
  });

  it("holds nothing against an image whose pod died during its load", async () => {
    const world = await imageWorld();
    world.onLoad = ({ pod }) => {
      if (world.loads.length === 1) world.cluster.pods.kill(named(pod));
      if (world.loads.length === 1) throw new Error("connection reset");
    };
    await world.call();
    await world.clock.advance(MINUTE);
    expect(await world.isMounted()).toBe(true);
  });
});
