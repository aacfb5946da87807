import { isPodReady, kinds } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { directSpecializer } from "@fnexec/node-runtime/specializer";
import { poolmgr } from "@fnexec/poolmgr";
import { currentNode } from "@fnexec/test-cluster";
import { expect, it, onTestFinished, vi } from "vitest";

const node = await currentNode();
const { kube, images } = node;
const patiently = { timeout: 90_000, interval: 250 };
const TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const GREETER = `module.exports = async ({ request }) => ({
  status: 200,
  body: { greeting: "Hello, " + request.query.name, pod: require("os").hostname() },
});`;

/** An executor with one Environment, whose pool has two pods, and the function `hello`. */
async function deploy({
  code = GREETER,
  image = images.nodeEnv,
  spec = {},
  secrets = {},
  options = {},
} = {}) {
  const namespace = await node.createNamespace("poolmgr");
  const environment = { namespace, name: "node" };
  const metadata = { namespace, name: "hello" };
  await kube.create(kinds.Environment, {
    metadata: environment,
    spec: { version: 3, runtime: { image }, poolsize: 2, terminationGracePeriod: 0 },
  });
  for (const [name, stringData] of Object.entries(secrets)) {
    await kube.create(kinds.Secret, { metadata: { namespace, name }, stringData });
  }
  const deployment = { type: "literal", literal: Buffer.from(code).toString("base64") };
  await kube.create(kinds.Package, { metadata, spec: { environment, deployment } });
  await kube.patch(
    kinds.Package,
    metadata,
    { status: { buildstatus: "none" } },
    { subresource: "status" },
  );
  await kube.create(kinds.Function, {
    metadata,
    spec: {
      environment,
      package: { packageref: metadata },
      InvokeStrategy: { ExecutionStrategy: { ExecutorType: "poolmgr" } },
      secrets: "database" in secrets ? [{ namespace, name: "database" }] : [],
      ...spec,
    },
  });

  const executor = createExecutor({
    kube,
    namespaces: [namespace],
    types: [poolmgr({ fetcher: { image: images.fetcher }, ...options })],
  });
  onTestFinished(async () => {
    await executor.stop();
    await node.deleteNamespace(namespace);
  });
  await executor.start();
  return {
    namespace,
    pods: async () => (await kube.list(kinds.Pod, { namespace })).items,
    call: async () => (await executor.fetch(metadata, "/?name=Mars")).json(),
  };
}

it("serves a function from a real pod, reaps it when idle, and refills the pool", async () => {
  const { pods, call } = await deploy({ spec: { idletimeout: 5 } });
  const readyNames = async () => (await pods()).filter(isPodReady).map((it) => it.metadata.name);
  await expect.poll(async () => (await readyNames()).length, patiently).toBeGreaterThanOrEqual(2);
  const warm = await readyNames();

  const first = await call();
  expect(first.greeting).toBe("Hello, Mars");
  expect(warm).toContain(first.pod);
  expect(await call()).toEqual(first);

  await vi.waitFor(async () => {
    expect((await pods()).map((it) => it.metadata.name)).not.toContain(first.pod);
    expect((await readyNames()).length).toBeGreaterThanOrEqual(2);
  }, patiently);
  const later = await call();
  expect(later.greeting).toBe("Hello, Mars");
  expect(later.pod).not.toBe(first.pod);
});

it("gives a function its Secret, but not the fetcher's token or key", async () => {
  const code = `const fs = require("fs");
    module.exports = async () => ({ status: 200, body: {
      pod: require("os").hostname(),
      secret: fs.readFileSync("/secrets/" + fs.readdirSync("/secrets")[0] + "/database/password", "utf8"),
      hasToken: fs.existsSync("${TOKEN}"),
      hasKey: "FISSION_INTERNAL_AUTH_SECRET" in process.env,
    } });`;
  const secrets = {
    database: { password: "hidden" },
    "fission-internal-auth": { secret: "master" },
  };
  const { namespace, call } = await deploy({ code, secrets, options: { authSecret: "master" } });

  const seen = await call();
  expect(seen).toMatchObject({ secret: "hidden", hasToken: false, hasKey: false });
  const inFetcher = ["-n", namespace, "exec", seen.pod, "-c", "fetcher", "--", "sh", "-c"];
  const check = `test -s ${TOKEN} && echo "$FISSION_INTERNAL_AUTH_SECRET"`;
  expect(await node.kubectl([...inFetcher, check])).toBe("master\n");
});

it("fails with Kubernetes' reason, not at the deadline, when the image cannot be pulled", async () => {
  const { call } = await deploy({ image: "test.invalid/absent:1" });
  await expect(call()).rejects.toMatchObject({
    code: "pod_failed",
    message: expect.stringMatching(/ErrImagePull|ImagePullBackOff/),
  });
});

it("tells the caller why code does not load", async () => {
  const { call } = await deploy({ code: "const = 1;" });
  await expect(call()).rejects.toMatchObject({
    code: "load_failed",
    message: expect.stringContaining("SyntaxError"),
  });
});

it("loads code into a pod that has no fetcher", async () => {
  const specializer = directSpecializer({ source: () => ({ code: GREETER }) });
  const { pods, call } = await deploy({
    code: "unused",
    options: { specializer, fetcher: undefined },
  });
  const answer = await call();
  expect(answer.greeting).toBe("Hello, Mars");
  const pod = (await pods()).find((it) => it.metadata.name === answer.pod);
  expect(pod.spec.containers.map((it) => it.image)).toEqual([images.nodeEnv]);
});
