import { createHash, hkdfSync } from "node:crypto";
import { readFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { KubeError, deriveSigningKey, signRequest, verifyRequest } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { parseFetcherArguments, startFetcher } from "@fnexec/node-runtime";
import { strToU8, zipSync } from "fflate";
import { describe, expect, it, onTestFinished } from "vitest";
import { answerOf, answering, linkTo, serve, startRuntime, temporaryRoot } from "./pod.js";

const base64 = (content) => Buffer.from(content).toString("base64");
const built = (deployment) => ({
  Package: { spec: { deployment }, status: { buildstatus: "succeeded" } },
});
const zipped = (files) => built({ literal: base64(zipSync(files)) });
const named = { namespace: "team", name: "thing" };
const FetchReq = { fetchType: 1, package: named, filename: "code" };
const LoadReq = { filepath: "/userfunc/code", functionName: "", envVersion: 3 };

/** `objects` has at most one of each kind. */
async function fetcherWith(objects, options = {}) {
  const root = await temporaryRoot();
  const events: unknown[] = [];
  const kube = {
    async get({ kind }, metadata) {
      if (!objects[kind]) throw new KubeError("not_found", "absent");
      return { metadata, ...objects[kind] };
    },
    create: async (_kind, event) => events.push(event),
  };
  const pod = { namespace: "team", name: "pod-1", uid: "pod-uid" };
  const local = { port: 0, host: "127.0.0.1", runtimeAddress: () => undefined };
  const fetcher = await startFetcher({ kube, pod, root, ...local, ...options });
  onTestFinished(() => fetcher.stop());
  const call = (path: string, body?: object, headers = {}) =>
    answerOf(
      `http://127.0.0.1:${fetcher.port}${path}`,
      body && { method: "POST", body: JSON.stringify(body), headers },
    );
  return { fetcher, root, events, call };
}

it("loads a zip file with its Secret and ConfigMap, at the paths that functions know", async () => {
  const runtime = await startRuntime();
  const code = `import { readFileSync } from "node:fs"; import { readFile } from "node:fs/promises";
    export default async () => ({ status: 200, body:
      readFileSync("/secrets/team/thing/key") + " " + await readFile("/configs/team/thing/key") });`;
  const { call } = await fetcherWith(
    {
      ...zipped({ "lib/real.mjs": strToU8(code), "index.mjs": linkTo("lib/real.mjs") }),
      Secret: { data: { key: base64("hidden") } },
      ConfigMap: { data: { key: "plain" } },
    },
    { root: runtime.root, runtimeAddress: runtime.address },
  );
  const body = { FetchReq: { ...FetchReq, secretList: [named], configMapList: [named] }, LoadReq };
  expect(await call("/specialize", body)).toMatchObject({ status: 200, text: "" });
  expect((await runtime.call()).text).toBe("hidden plain");
  expect(await call("/specialize", body)).toMatchObject({
    status: 400,
    text: "Not a generic container",
  });
});

it("puts an object's files at its mountPath", async () => {
  const { call, root } = await fetcherWith({
    ...built({ literal: base64("x") }),
    Secret: { data: { key: base64("hidden") } },
    ConfigMap: { data: { key: "plain" } },
  });
  const moved = [{ ...named, mountPath: "app/./db/" }];
  const answer = await call("/fetch", { ...FetchReq, secretList: moved, configMapList: moved });
  expect(answer.status).toBe(200);
  expect(await readdir(join(root, "secrets"))).toEqual(["app"]);
  expect(await readFile(join(root, "secrets/app/db/key"), "utf8")).toBe("hidden");
  expect(await readFile(join(root, "configs/app/db/key"), "utf8")).toBe("plain");
});

it.each(["/etc", "..", "a/../..", ".", "a/..", "a\\b", 7])(
  "refuses the mountPath %j, and writes nothing",
  async (mountPath) => {
    const { call, root } = await fetcherWith({ ...built({ literal: base64("x") }), Secret: {} });
    expect(
      await call("/fetch", { ...FetchReq, secretList: [{ ...named, mountPath }] }),
    ).toMatchObject({ status: 400, text: expect.stringContaining("secretList[0].mountPath") });
    expect(await readdir(root)).toEqual([]);
  },
);

it("refuses two objects that would write one file, but not one that is named twice", async () => {
  const { call } = await fetcherWith({
    ...built({ literal: base64("x") }),
    Secret: { data: { key: base64("hidden") } },
  });
  const other = { namespace: "team", name: "other", mountPath: "team/thing" };
  expect((await call("/fetch", { ...FetchReq, secretList: [named, named] })).status).toBe(200);
  expect(await call("/fetch", { ...FetchReq, secretList: [named, other] })).toMatchObject({
    status: 500,
    text: expect.stringContaining("both have the key key"),
  });
});

it.each([
  [{}, "dev-unauthenticated"],
  [
    { FISSION_INTERNAL_AUTH_SECRET: "master" },
    Buffer.from(
      hkdfSync("sha256", "master", "", "fission-internal-v1:stateapi:shop:carts", 32),
    ).toString("hex"),
  ],
])("gives a stateful function its token before its code runs: %j", async (env, token) => {
  const runtime = await startRuntime();
  const code = `const body = require("fs").readFileSync("/userfunc/.fission-state-token", "utf8");
    module.exports = async () => ({ status: 200, body });`;
  const load = { ...LoadReq, stateKeyspace: "carts", FunctionMetadata: { namespace: "shop" } };
  const { fetcher } = await fetcherWith(built({ literal: base64(code) }), {
    env,
    root: runtime.root,
    runtimeAddress: runtime.address,
    specializeOnStartup: { FetchReq, LoadReq: load },
  });
  await fetcher.started;
  const credentials = JSON.parse((await runtime.call()).text);
  expect(credentials).toEqual({ namespace: "shop", keyspace: "carts", token });
});

it("takes only its tenant's key once it has one", async () => {
  const keyFor = (service) => deriveSigningKey("master", service);
  const env = {
    FISSION_INTERNAL_AUTH_SECRET: "master",
    FISSION_FETCHER_KEY: Buffer.from(keyFor("fetcher:team")).toString("hex"),
  };
  const { call } = await fetcherWith(built({ literal: base64("x") }), { env });
  const content = { method: "POST", path: "/fetch", body: JSON.stringify(FetchReq) };
  const statuses = { "fetcher:team": 200, "fetcher:other": 401, fetcher: 401 };
  for (const [service, status] of Object.entries(statuses)) {
    const headers = signRequest(keyFor(service), content);
    expect((await call("/fetch", FetchReq, headers)).status).toBe(status);
  }
});

it("is unready until its start-up load has reached a runtime that starts late", async () => {
  const runtime = await startRuntime();
  const late: { address?: string } = {};
  const args = [
    "-specialize-on-startup",
    "-specialize-request",
    JSON.stringify({ FetchReq, LoadReq }),
    "/userfunc",
  ];
  const { fetcher, call } = await fetcherWith(built({ literal: base64(answering("early")) }), {
    ...parseFetcherArguments(["-secret-dir", "/secrets", ...args]),
    root: runtime.root,
    runtimeAddress: () => late.address,
  });
  expect((await call("/readiness-healthz")).status).toBe(503);
  late.address = runtime.address;
  await fetcher.started;
  expect((await call("/readiness-healthz")).status).toBe(200);
  expect((await runtime.call()).text).toBe("early");
});

it("answers a waiting probe as soon as its start-up load has ended", async () => {
  const runtime = await startRuntime();
  const clock = new ManualClock();
  let mayFetch = () => {};
  const fetching = new Promise<void>((resolve) => (mayFetch = resolve));
  const { Package } = built({ literal: base64(answering("early")) });
  const { call } = await fetcherWith(
    {},
    {
      kube: { get: (_kind, metadata) => fetching.then(() => ({ metadata, ...Package })) },
      specializeOnStartup: { FetchReq, LoadReq },
      root: runtime.root,
      runtimeAddress: runtime.address,
      clock,
    },
  );
  const probe = call("/readiness-healthz");
  await expect.poll(() => clock.pendingTimers).toBe(1);
  mayFetch();
  expect((await probe).status).toBe(200);
});

it("stays alive and unready after a failed start-up load", async () => {
  const { fetcher, call } = await fetcherWith({}, { specializeOnStartup: { FetchReq, LoadReq } });
  await expect(fetcher.started).rejects.toThrow("Package team/thing was not found");
  expect([(await call("/healthz")).status, (await call("/readiness-healthz")).status]).toEqual([
    200, 503,
  ]);
});

it("signs a download from the storage service, checks it, and keeps it packed if asked", async () => {
  const zip = Buffer.from(zipSync({ "index.js": strToU8("") }));
  const storage = await serve(({ url, headers }, response) => {
    const keys = [deriveSigningKey("master", "storagesvc")];
    response
      .writeHead(verifyRequest(keys, { method: "GET", path: url }, headers) ? 200 : 401)
      .end(zip);
  });
  const url = `http://${storage}/v1/archive?id=1`;
  const sum = createHash("sha256").update(zip).digest("hex");
  const env = {
    FISSION_STORAGE_KEY: Buffer.from(deriveSigningKey("master", "storagesvc")).toString("hex"),
  };
  const fetchWith = async (sum: string, env) => {
    const { call, root } = await fetcherWith(built({ url, checksum: { type: "sha256", sum } }), {
      env,
    });
    return { root, ...(await call("/fetch", { ...FetchReq, keeparchive: true })) };
  };
  expect(await readFile(join((await fetchWith(sum, env)).root, "userfunc/code"))).toEqual(zip);
  expect(await fetchWith("00", env)).toMatchObject({
    status: 400,
    text: expect.stringContaining("checksum"),
  });
  expect(await fetchWith(sum, {})).toMatchObject({
    status: 400,
    text: expect.stringContaining("status 401"),
  });
});

describe("refuses, and leaves no file of", () => {
  const big = new Uint8Array(5000);
  it.each([
    [
      "an unbuilt Package",
      { Package: { spec: {}, status: { buildstatus: "pending" } } },
      500,
      /not built/,
    ],
    [
      "a path that leaves the archive",
      zipped({ "../out": strToU8("x") }),
      500,
      /invalid relative path/,
    ],
    ["a link that leaves the archive", zipped({ out: linkTo("../..") }), 500, /leaves the archive/],
    [
      "links that leave it together",
      zipped({ a: linkTo("."), b: linkTo("a/..") }),
      500,
      /leaves the archive/,
    ],
    ["too large an archive", built({ literal: base64(big) }), 400, /limit of 1000 bytes/],
    ["too large contents", zipped({ big }), 500, /limit of 2000 bytes/],
    ["a URL that is not HTTP", built({ url: "file:archive.zip" }), 400, /http or https/],
  ])("%s", async (_, objects, status, cause) => {
    const { call, root } = await fetcherWith(objects, {
      maxArchiveBytes: 1000,
      maxUnpackedBytes: 2000,
    });
    expect(await call("/fetch", FetchReq)).toMatchObject({
      status,
      text: expect.stringMatching(cause),
    });
    expect((await readdir(root, { recursive: true })).filter((it) => it !== "userfunc")).toEqual(
      [],
    );
  });
});

it("answers bad calls with Fission's status codes", async () => {
  const { call } = await fetcherWith(built({ literal: base64("x") }));
  expect((await call("/fetch", { ...FetchReq, filename: "../out" })).status).toBe(400);
  expect((await call("/fetch", { ...FetchReq, secretList: [named] })).status).toBe(404);
  const secretList = Array(1001).fill(named);
  expect((await call("/fetch", { ...FetchReq, secretList })).text).toContain("at most 1000");
  expect((await call("/specialize", {})).status).toBe(400);
  expect((await call("/specialize")).status).toBe(405);
});

it("needs a signature by the current or the old secret, but not for probes or its own runtime", async () => {
  const env = { FISSION_INTERNAL_AUTH_SECRET: "new", FISSION_INTERNAL_AUTH_SECRET_OLD: "old" };
  const { call, events } = await fetcherWith(built({ literal: base64("x") }), { env });
  const content = { method: "POST", path: "/fetch", body: JSON.stringify(FetchReq) };
  for (const [secret, status] of Object.entries({ new: 200, old: 200, wrong: 401 })) {
    const headers = signRequest(deriveSigningKey(secret, "fetcher"), content);
    expect((await call("/fetch", FetchReq, headers)).status).toBe(status);
  }
  expect((await call("/fetch", FetchReq)).status).toBe(401);
  expect((await call("/healthz")).status).toBe(200);
  await call("/wsevent/start");
  await call("/wsevent/end");
  expect(events).toMatchObject([
    { reason: "WsConnectionStarted", metadata: { name: expect.stringMatching(/^pod-1\./) } },
    { reason: "NoActiveConnections", involvedObject: { kind: "Pod", uid: "pod-uid" } },
  ]);
});
