import { inspect } from "node:util";
import { KubeError } from "@fnexec/core";
import { checkSuppliedConfig, directSpecializer } from "@fnexec/node-runtime/specializer";
import { expect, it } from "vitest";
import { redact } from "../src/runtime/redact.js";
import { environment, requestFor, secret, startPod } from "./direct-pod.js";
import { serve } from "./pod.js";

const HIDDEN = "hunter2-correct-horse";
const objects = {
  "Secret db": secret({ password: HIDDEN, user: "app" }),
  "Secret binary": secret({ blob: Buffer.from([0xff, 0xfe]), nul: `${HIDDEN}\0` }),
  "Secret loader": secret({ OPTIONS: HIDDEN }),
  "Secret locked": new KubeError("forbidden", "the account cannot get secrets"),
  "ConfigMap site": { data: { title: "Café ☕", user: "web" }, binaryData: { logo: "AP8=" } },
};
const fromSecret = (name, key, more) => ({ secretKeyRef: { name, key, ...more } });
const supplying = (supplied, code = "") =>
  directSpecializer({ source: () => ({ code, ...supplied }) });

it("puts an object's files at its mountPath, with those that `source` supplies for it", async () => {
  const code = `
    const read = (path) => require("fs").readFileSync(path, "utf8");
    const body = ["/secrets/app/db/password", "/secrets/app/db/user", "/configs/web/title"].map(read);
    module.exports = async () => ({ status: 200, body });`;
  const pod = await startPod(supplying({ secrets: { db: { user: "other" } } }, code));
  const spec = {
    secrets: [{ name: "db", mountPath: "app/db/" }],
    configmaps: [{ name: "site", mountPath: "web" }],
  };
  await pod.specialize(requestFor(spec, objects));
  expect(JSON.parse((await pod.call()).text)).toEqual([HIDDEN, "other", "Café ☕"]);
});

it("refuses a mountPath that leaves its root, and warns that it keeps no state", async () => {
  const outside = requestFor({ secrets: [{ name: "db", mountPath: "../etc" }] }, objects);
  await expect(supplying({}).prepare(outside)).rejects.toMatchObject({
    code: "invalid_spec",
    field: "spec.secrets[0].mountPath",
  });
  const warnings = [];
  await supplying({}).prepare({ ...requestFor({ state: {} }), warn: (it) => warnings.push(it) });
  expect(warnings).toEqual([
    expect.stringContaining("no signingKey"),
    expect.stringContaining("spec.state is ignored"),
  ]);
});

it("gives the code its variables and files before it loads", async () => {
  const code = `
    const read = (path, encoding = "utf8") => require("fs").readFileSync(path, encoding);
    const body = {
      env: { ...process.env },
      files: [
        read("/secrets/shop/db/password"),
        read("/secrets/shop/db/user"),
        read("/secrets/shop/own/key", "hex"),
        read("/configs/shop/site/title"),
        read("/configs/shop/site/logo", "hex"),
      ],
    };
    module.exports = async () => ({ status: 200, body });`;
  const supplied = {
    env: { OWN: "own", REPLACED: "by source" },
    secrets: { own: { key: new Uint8Array([1, 2]) }, db: { user: "other" } },
  };
  const pod = await startPod(supplying(supplied, code));
  const spec = {
    env: [
      { name: "LITERAL", value: "pa$$word $(HOME)\n" },
      { name: "EMPTY" },
      { name: "REPLACED", value: "by spec" },
      { name: "DB_user", value: "env wins" },
      { name: "PASSWORD", valueFrom: fromSecret("db", "password") },
      { name: "TITLE", valueFrom: { configMapKeyRef: { name: "site", key: "title" } } },
      { name: "NO_KEY", valueFrom: fromSecret("db", "absent", { optional: true }) },
      { name: "NO_SECRET", valueFrom: fromSecret("absent", "key", { optional: true }) },
    ],
    envFrom: [
      { secretRef: { name: "db" } },
      { configMapRef: { name: "site" } },
      { prefix: "DB_", secretRef: { name: "db" } },
      { configMapRef: { name: "absent", optional: true } },
    ],
    secrets: [{ name: "db" }],
    configmaps: [{ name: "site", namespace: "shop" }],
  };
  await pod.specialize(requestFor(spec, objects));
  expect(JSON.parse((await pod.call()).text)).toEqual({
    env: {
      RUNTIME_ACCEPT_CODE: "true",
      LITERAL: "pa$$word $(HOME)\n",
      EMPTY: "",
      OWN: "own",
      REPLACED: "by source",
      PASSWORD: HIDDEN,
      TITLE: "Café ☕",
      password: HIDDEN,
      user: "web",
      title: "Café ☕",
      DB_password: HIDDEN,
      DB_user: "env wins",
    },
    files: [HIDDEN, "other", "0102", "Café ☕", "00ff"],
  });
});

async function expectRefusal(preparing, code, field) {
  const error = await preparing.then(
    () => "it was accepted",
    (it) => it,
  );
  expect(error).toMatchObject({ code, field, retryable: false });
  expect(inspect(error)).not.toContain(HIDDEN);
}

const variable = (fields) => ({ env: [{ name: "A", ...fields }] });
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

it.each([
  ...["NODE_OPTIONS", "LD_PRELOAD", "FISSION_X", "https_proxy", "RUNTIME_LOAD_KEY", "", 7].map(
    (name) => [variable({ name, value: HIDDEN }), "spec.env[0].name"],
  ),
  [variable({ name: `A=${HIDDEN}` }), "spec.env[0].name"],
  [{ env: [{ name: "A" }, { name: "A" }] }, "spec.env[1].name"],
  [{ env: { A: HIDDEN } }, "spec.env"],
  [{ env: [HIDDEN] }, "spec.env[0]"],
  [{ env: many(1001, (index) => ({ name: `A${index}` })) }, "spec.env"],
  [{ env: many(11, (index) => ({ name: `A${index}`, value: "x".repeat(1e5) })) }, "spec.env[10]"],
  [variable({ value: 5 }), "spec.env[0].value"],
  [variable({ value: `${HIDDEN}\0` }), "spec.env[0].value"],
  [variable({ value: HIDDEN.repeat(10_000) }), "spec.env[0].value"],
  [variable({ value: HIDDEN, valueFrom: fromSecret("db", "user") }), "spec.env[0]"],
  [variable({ valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }), "spec.env[0].valueFrom"],
  [variable({ valueFrom: fromSecret("../db", "k") }), "spec.env[0].valueFrom.secretKeyRef.name"],
  [variable({ valueFrom: fromSecret("db") }), "spec.env[0].valueFrom.secretKeyRef.key"],
  [variable({ valueFrom: fromSecret("binary", "blob") }), "spec.env[0]"],
  [variable({ valueFrom: fromSecret("binary", "nul") }), "spec.env[0]"],
  [{ envFrom: [{}] }, "spec.envFrom[0]"],
  [{ envFrom: [{ prefix: "FISSION_", secretRef: { name: "db" } }] }, "spec.envFrom[0].prefix"],
  [{ envFrom: [{ prefix: "NODE_", secretRef: { name: "loader" } }] }, "spec.envFrom[0]"],
  [{ secrets: [{}] }, "spec.secrets[0].name"],
  [{ secrets: [{ name: "db", namespace: "other" }] }, "spec.secrets[0].namespace"],
  [
    {
      env: many(101, (index) => ({
        name: `A${index}`,
        valueFrom: fromSecret(`s${index}`, "key", { optional: true }),
      })),
    },
    "spec.env[100]",
  ],
])("refuses a bad spec by its field, before it has a pod: %#", (spec, field) =>
  expectRefusal(supplying({}).prepare(requestFor(spec, objects)), "invalid_spec", field),
);

it.each([
  [variable({ valueFrom: fromSecret("absent", "key") }), "missing_dependency", "spec.env[0]"],
  [variable({ valueFrom: fromSecret("db", "constructor") }), "missing_dependency", "spec.env[0]"],
  [{ envFrom: [{ configMapRef: { name: "db" } }] }, "missing_dependency", "spec.envFrom[0]"],
  [{ configmaps: [{ name: "absent" }] }, "missing_dependency", "spec.configmaps[0]"],
  [{ secrets: [{ name: "locked" }] }, "permission_denied", "spec.secrets[0]"],
])("names the field whose object cannot be read: %#", (spec, code, field) =>
  expectRefusal(supplying({}).prepare(requestFor(spec, objects)), code, field),
);

it.each([
  [{ env: { NODE_OPTIONS: HIDDEN } }, "env.NODE_OPTIONS"],
  [{ env: { [`A=${HIDDEN}`]: "" } }, 'env["A=…"]'],
  [{ env: { A: undefined } }, "env.A"],
  [{ env: [{ name: "A", value: [HIDDEN] }] }, "env[0].value"],
  [{ env: many(11, (index) => ({ name: `A${index}`, value: "x".repeat(1e5) })) }, "env"],
  [{ env: HIDDEN }, "env"],
  [{ secrets: { db: HIDDEN } }, "secrets.db"],
  [{ secrets: { db: { "../key": HIDDEN } } }, 'secrets.db["../key"]'],
  [{ configmaps: { "..": { key: HIDDEN } } }, 'configmaps[".."]'],
  [{ secrets: { db: { key: { HIDDEN } } } }, "secrets.db.key"],
  [{ secrets: { db: { a: Buffer.alloc(5e6), b: Buffer.alloc(5e6) } } }, "secrets.db"],
])("refuses what `source` supplies by its field, also when asked ahead: %#", (supplied, field) => {
  expect(() => checkSuppliedConfig(supplied)).toThrow(expect.objectContaining({ field }));
  const preparing = supplying(supplied).prepare(requestFor());
  return expectRefusal(preparing, "invalid_spec", `source().${field}`);
});

it.each([
  [variable({ value: HIDDEN }), {}, "spec.env"],
  [{ secrets: [{ name: "db" }] }, {}, "spec.secrets"],
  [{}, { env: { A: HIDDEN } }, "source().env"],
])("keeps variables and files out of shared pods: %#", (spec, supplied, field) => {
  const shared = { spec: { allowedFunctionsPerContainer: "infinite" } };
  const request = { ...requestFor(spec, objects), environment: shared };
  return expectRefusal(supplying(supplied).prepare(request), "invalid_spec", field);
});

it.each([
  `throw new Error("cannot connect with " + process.env.KEY)`,
  `JSON.parse(process.env.KEY)`,
  `new URL(require("fs").readFileSync("/secrets/shop/db/token", "utf8").trim())`,
])("shows no value in the error or the log of a load that fails at %s", async (code) => {
  const supplied = { env: { KEY: HIDDEN }, secrets: { db: { token: "swordfish\n" } } };
  const pod = await startPod(supplying(supplied, code));
  const error = await pod.specialize().catch((it) => it);
  expect(error).toMatchObject({ code: "load_failed", message: expect.stringContaining("Error") });
  await expect.poll(pod.stderr).toContain("[redacted]");
  expect(inspect(error) + pod.stderr()).not.toMatch(/hunter2|swordfish/);
});

it.each([
  ["line 12 of 1", ["1"], "line 12 of [redacted]"],
  ["pin=x4711x", ["4711"], "pin=x[redacted]x"],
  ['{"a":"a\\"b\\nc"}', ['a"b\nc'], '{"a":"[redacted]"}'],
  ["db://u:p%40ss@host", ["p@ss"], "db://u:[redacted]@host"],
  ["nothing here", ["", " ", "\ud800"], "nothing here"],
])("redacts %j", (text, values, expected) => {
  expect(redact(text, values)).toBe(expected);
});

it.each([
  ["refuses the call", (response) => response.writeHead(400).end("filepath is missing")],
  ["accepts any call", (response) => response.writeHead(202).end()],
  ["repeats the call", (response) => response.writeHead(500).end(HIDDEN)],
])("says that a runtime which %s is too old for variables", async (_, answer) => {
  const address = await serve((request, response) =>
    request.resume().on("end", () => answer(response)),
  );
  const request = { ...requestFor(variable({ value: HIDDEN })), addressOf: () => address };
  const error = await supplying({})
    .specialize(request)
    .catch((it) => it);
  expect(error).toMatchObject({ code: "load_failed", retryable: false });
  expect(error.message).toContain("node-env has a runtime that is too old for variables");
  expect(inspect(error)).not.toContain(HIDDEN);
});

it("leaves a path to the Environment's own volume", () => {
  const volumeMounts = [{ name: "own", mountPath: "/secrets" }];
  const spec = { runtime: { podspec: { containers: [{ name: "node", volumeMounts }] } } };
  const pod = supplying({}).preparePod(
    { containers: [{ name: "node" }] },
    { ...environment, spec },
  );
  expect(pod.containers[0].volumeMounts.map((it) => it.mountPath)).toEqual([
    "/userfunc",
    "/configs",
  ]);
});
