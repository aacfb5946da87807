import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate } from "node:timers/promises";
import { deriveSigningKey, isPodReady, kinds, verifyRequest } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { expect, it, onTestFinished } from "vitest";

const named = (name) => ({ namespace: "default", name });

/** One server stands in for every pod's fetcher, and gives `replies` in turn; then the last. */
async function setUp(
  replies,
  { version = 3, buildstatus = "succeeded", oci, fn, tenancy, ...options } = {},
) {
  const calls = [];
  const server = createServer((request, response) => {
    void request.toArray().then((chunks) => {
      const [status, text] = replies[Math.min(calls.length, replies.length - 1)];
      calls.push({
        path: request.url,
        headers: request.headers,
        body: Buffer.concat(chunks).toString(),
      });
      return status ? response.writeHead(status).end(text) : request.socket.destroy();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const cluster = await startLocalCluster({
    pods: {},
    volumeImages: { "acme/code:1": import.meta.dirname },
  });
  const { kube } = cluster;
  await kube.create(kinds.Environment, {
    metadata: named("node"),
    spec: { version, poolsize: 3, runtime: { image: "node-env" } },
  });
  await kube.create(kinds.Function, {
    metadata: named("hello"),
    spec: { environment: { name: "node" }, package: { packageref: { name: "code" } }, ...fn },
  });
  if (buildstatus) {
    await kube.create(kinds.Package, { metadata: named("code"), spec: { deployment: { oci } } });
    await kube.patch(
      kinds.Package,
      named("code"),
      { status: { buildstatus } },
      { subresource: "status" },
    );
  }
  const dialled = new Set();
  const ports = [];
  const resolve = ({ host, port }) => {
    dialled.add(host);
    ports.push(port);
    return { host: "127.0.0.1", port: server.address().port };
  };
  const executor = createExecutor({
    kube,
    tenancy,
    network: { resolve },
    types: [poolmgr(options)],
  });
  await executor.start();
  onTestFinished(async () => {
    await executor.stop({ drainTimeoutMs: 0 });
    await cluster.stop();
    server.close();
  });
  return { executor, calls, dialled, ports, cluster };
}

it.each([
  [1, "/userfunc/user"],
  [2, "/userfunc/deployarchive"],
  [3, "/userfunc/deployarchive"],
])("sends a signed load for an Environment of version %i", async (version, filepath) => {
  const { executor, calls } = await setUp([[200]], { version, authSecret: "master" });
  await executor.acquire("hello", { requestId: "request-7" });
  const [{ headers, body }] = calls;
  expect(JSON.parse(body)).toMatchObject({
    FetchReq: { package: named("code") },
    LoadReq: { filepath, envVersion: version },
  });
  expect(
    verifyRequest(
      [deriveSigningKey("master", "fetcher")],
      { method: "POST", path: "/specialize", body },
      headers,
    ),
  ).toBe(true);
  expect(headers["x-fission-request-id"]).toBe("request-7");
});

it.each([
  ["dynamic", true, "fetcher:default"],
  ["dynamic", false, "fetcher"],
  ["static", true, "fetcher"],
])("under %s tenancy, signs for a pod (annotated: %s) as %s", async (tenancy, isAnnotated, key) => {
  const { executor, calls, cluster } = await setUp([[200]], { tenancy, authSecret: "master" });
  await cluster.kube.create(kinds.Secret, {
    metadata: named("fission-internal-auth-keys"),
    stringData: { fetcherKey: "00" },
  });
  const scheme = "fission.io/auth-key-scheme";
  await expect.poll(() => cluster.store.list(kinds.Pod).filter(isPodReady).length).toBe(3);
  for (const { metadata } of cluster.store.list(kinds.Pod)) {
    expect(metadata.annotations[scheme]).toBe(tenancy === "static" ? undefined : "namespace");
    const annotations = { [scheme]: isAnnotated ? "namespace" : null };
    await cluster.kube.patch(kinds.Pod, metadata, { metadata: { annotations } });
  }
  await setImmediate();
  await executor.acquire("hello");
  const [{ headers, body }] = calls;
  const content = { method: "POST", path: "/specialize", body };
  expect(verifyRequest([deriveSigningKey("master", key)], content, headers)).toBe(true);
});

const mounted = { imageVolumes: true, authSecret: "master", oci: { image: "acme/code:1" } };

it("sends the load of a mounted image straight to the runtime, unsigned", async () => {
  const { executor, calls, ports } = await setUp([[202]], mounted);
  await executor.acquire("hello");
  const [{ path, headers, body }] = calls;
  expect([ports[0], path]).toEqual([8888, "/v2/specialize"]);
  expect(JSON.parse(body)).toMatchObject({ filepath: "/userfunc/deployarchive", envVersion: 3 });
  expect(headers).not.toHaveProperty("x-fission-auth-signature");
});

it("has the fetcher load a mounted image whose function keeps state", async () => {
  const { executor, calls } = await setUp([[200]], { ...mounted, fn: { state: {} } });
  await executor.acquire("hello");
  expect(calls).toMatchObject([{ path: "/specialize" }]);
  expect(JSON.parse(calls[0].body).LoadReq.stateKeyspace).toBe("hello");
});

it("turns to the fetcher when the runtime finds nothing mounted", async () => {
  const { executor, calls } = await setUp([[500, "no such file"], [200]], mounted);
  await executor.acquire("hello");
  expect(calls.map(({ path }) => path)).toEqual(["/v2/specialize", "/specialize"]);
});

it.each([
  ["a proxy with no route yet", [503], 1],
  ["a passing fault", [500, "error getting package information: i/o timeout"], 2],
  ["a runtime that dies", [500, 'error specializing function pod: Post "http://x": EOF'], 2],
  ["a connection that is cut", [0], 2],
])("gets over %s", async (_, reply, pods) => {
  const { executor, dialled } = await setUp([reply, [200]]);
  await executor.acquire("hello");
  expect(dialled.size).toBe(pods);
});

it.each([
  [400, "failed to verify checksum", "checksum"],
  [401, "", "authentication secret"],
  [
    500,
    "error specializing function pod: Internal error - {}",
    "kubectl logs -n default fnexec-poolmgr-",
  ],
  [503, "error specializing function pod: Internal error - <html>", "-c node)"],
  [500, "user code load error: SyntaxError: Unexpected token", "SyntaxError"],
])("spends one pod on a %i, and reports its cause", async (status, text, cause) => {
  const { executor, calls } = await setUp([[status, text]]);
  await expect(executor.acquire("hello")).rejects.toMatchObject({
    code: "load_failed",
    retryable: false,
    message: expect.stringContaining(cause),
  });
  expect(calls).toHaveLength(1);
});

it.each([
  ["pending", 'is not built: its buildstatus is "pending"'],
  ["", "does not exist"],
])("spends no pod on a Package whose status is %j", async (buildstatus, reason) => {
  const { executor, dialled } = await setUp([[200]], { buildstatus });
  await expect(executor.acquire("hello")).rejects.toThrow(`Package default/code ${reason}`);
  expect(dialled.size).toBe(0);
});

it("refuses bad options by name", () => {
  expect(() => poolmgr({ maxExtraPods: 0 })).toThrow(
    "poolmgr: maxExtraPods: must be a number of at least 1",
  );
});
