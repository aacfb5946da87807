import { afterAll, beforeAll, beforeEach, expect, it } from "vitest";
import { Functions, sourceFile } from "./fission/functions.ts";
import { Installation } from "./fission/installation.ts";
import { Registry } from "./fission/registry.ts";
import { Replacement } from "./fission/replacement.ts";
import { firstCall } from "./fission/traffic.ts";

let fission, functions, registry, image, mountsImages;

beforeAll(async () => {
  fission = await Installation.start();
  const address = fission.node.registry;
  registry = new Registry(address);
  await registry.start();
  image = registry.publish(sourceFile("."), "hello.py");
  const replacement = await Replacement.prepare(fission);
  await fission.rollOut(replacement.deployment({ FETCHER_ALLOW_INSECURE_REGISTRIES: address }));
  await fission.rollOut(fission.deployment("router"));
  functions = new Functions(fission);
  await functions.createEnvironments();
  await fission.cli("package", "create", "--name", "code", "--env", "python", "--oci", image);

  const runtime = await fission.kubectl(
    "get",
    "nodes",
    "-o",
    "jsonpath={..containerRuntimeVersion}",
  );
  const hasGate = process.env.FNEXEC_FEATURE_GATES?.includes("ImageVolume=true") ?? false;
  mountsImages = hasGate && !/\/\/(1\.|2\.0\.)/.test(runtime);
  console.log(
    `With ${runtime}, the code should come from ${mountsImages ? "a volume" : "the fetcher"}.`,
  );
});

beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

afterAll(async () => {
  registry.stop();
  await functions.deleteEverything();
  await fission.remove("executor");
});

it.for([
  { name: "pool", flags: [], needsFetcher: false },
  { name: "pool-with-secret", flags: ["--secret", "password"], needsFetcher: true },
  { name: "deployment", flags: ["--executortype", "newdeploy"], needsFetcher: true },
])(
  "mounts an OCI package if the node can, and has the fetcher pull it otherwise: $name",
  async ({ name, flags, needsFetcher }) => {
    const code = ["--pkg", "code", "--entrypoint", "hello.main"];
    await fission.cli("fn", "create", "--name", name, ...code, ...flags);
    await functions.route(name, "--function", name);

    const answer = await firstCall(name);

    const pods = await functions.pods(`functionName=${name}`);
    const { spec } = pods.find((it) => it.metadata.name === answer.pod);
    const mounted = spec.volumes.flatMap((it) => it.image?.reference ?? []);
    expect(mounted).toEqual(mountsImages ? [image] : []);
    expect(spec.containers.some((it) => it.name === "fetcher")).toBe(needsFetcher || !mountsImages);
    expect(registry.pullers.some((it) => !it.startsWith("containerd"))).toBe(!mountsImages);
  },
);
