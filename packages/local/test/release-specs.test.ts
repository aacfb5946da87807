import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { applySpecs, loadSpecs } from "../src/index.js";
import { HELLO, named, project, simulated } from "./fixtures.js";

const poll = <T>(read: () => T) => expect.poll(read, { timeout: 20_000, interval: 10 });

const CODE = "exports.v = 1;";
const DIGEST = `sha256:${createHash("sha256").update(CODE).digest("hex")}`;
const VERSION = `kind: ArchiveUploadSpec
name: v1
include: [v1.js]
---
kind: Package
metadata: { name: v1 }
spec: { deployment: { url: "archive://v1" } }
---
kind: FunctionVersion
metadata: { name: hello-v1 }
spec:
  functionName: hello
  snapshot:
    environment: { name: node }
    package: { packageref: { name: v1 } }
`;
const alias = (fields: string) => `kind: FunctionAlias
metadata: { name: prod }
spec: { functionName: hello, ${fields} }
`;
const RELEASED = {
  ...HELLO,
  "v1.js": CODE,
  "specs/v1.yaml": VERSION,
  "specs/prod.yaml": alias("version: hello-v1"),
};

async function watching() {
  const folder = project(RELEASED);
  const { cluster } = await simulated({ specs: folder.specs, watch: true });
  const version = () => cluster.store.get(kinds.FunctionVersion, named("hello-v1"));
  return {
    ...folder,
    cluster,
    version,
    errors: () => cluster.specErrors.map((it) => it.message).join("\n"),
    code: () => {
      const pkg = cluster.store.get(kinds.Package, version()!.spec.snapshot.package!.packageref);
      return Buffer.from(pkg!.spec.deployment!.literal!, "base64").toString();
    },
  };
}

describe("a version in a spec folder", () => {
  it("is published for the Function on the cluster", async () => {
    const { cluster, version, code, errors } = await watching();
    const { uid } = cluster.store.get(kinds.Function, named("hello"))!.metadata;
    expect(version()).toMatchObject({
      metadata: { ownerReferences: [{ kind: "Function", uid }] },
      spec: { functionUID: uid, functionGeneration: 1, sequence: 1, packageDigest: DIGEST },
    });
    expect([code(), errors()]).toEqual([CODE, ""]);
  });

  it.each([
    ["v1.js", "exports.v = 2;"],
    ["specs/v1.yaml", `${VERSION}    concurrency: 3\n`],
  ])("stays frozen when %s is edited, and says so until the edit is undone", async (file, text) => {
    const { save, version, code, errors } = await watching();
    const before = version();
    save(file, text);
    await poll(errors).toMatch(/v1.yaml:9: hello-v1 is published .* cannot change/);
    expect([version(), code()]).toEqual([before, CODE]);
    save(file, RELEASED[file]);
    await poll(errors).toBe("");
  });

  it("stays while the last good alias names it, and then goes with its copy of the code", async () => {
    const { root, cluster, version, code, errors } = await watching();
    rmSync(join(root, "specs/v1.yaml"));
    await poll(errors).toContain('spec.version: "hello-v1" is not a version of hello');
    expect(code()).toBe(CODE);
    rmSync(join(root, "specs/prod.yaml"));
    await poll(() => cluster.store.list(kinds.Package).map((it) => it.metadata.name)).toEqual([
      "hello",
    ]);
    expect([version(), cluster.store.list(kinds.FunctionAlias)]).toEqual([undefined, []]);
  });

  it("is published again for a Function that was removed and restored", async () => {
    const { root, save, cluster, version, code } = await watching();
    rmSync(join(root, "specs/function.yaml"));
    await poll(version).toBeUndefined();
    save("specs/function.yaml", HELLO["specs/function.yaml"]);
    await poll(() => cluster.store.list(kinds.FunctionAlias)).toHaveLength(1);
    const { uid } = cluster.store.get(kinds.Function, named("hello"))!.metadata;
    expect([version()!.spec.functionUID, code()]).toEqual([uid, CODE]);
  });

  it("can be applied again unchanged, but not with other code", async () => {
    const { kube } = await simulated();
    const { specs, save } = project(RELEASED);
    for (const _ of [1, 2]) await applySpecs(kube, await loadSpecs(specs));
    save("v1.js", "exports.v = 2;");
    await expect(applySpecs(kube, await loadSpecs(specs))).rejects.toThrow("cannot change");
  });

  it("gets a notice if it shares the live Function's Package", async () => {
    const shared = VERSION.replace("packageref: { name: v1 }", "packageref: { name: hello }");
    const { notices } = await loadSpecs(project({ ...RELEASED, "specs/v1.yaml": shared }).specs);
    expect(notices.map((it) => it.reason)).toEqual([expect.stringContaining("of its own")]);
  });
});

it("resolves an alias that names a digest", async () => {
  const files = { ...RELEASED, "specs/prod.yaml": alias(`packageDigest: "${DIGEST}"`) };
  const { objects } = await loadSpecs(project(files).specs);
  expect(objects.at(-1)!.object.status).toEqual({ resolvedVersion: "hello-v1" });
});

it.each([
  ["prod", alias("weight: 90"), "spec.version: is required"],
  ["prod", alias("version: hello-v1, weight: 90"), "spec.weight: needs a secondaryVersion"],
  ["prod", alias("version: hello-v1, secondaryVersion: v2"), "which has hello-v1"],
  ["prod", alias("packageDigest: sha256:0"), "is the digest of no version's code"],
  ["prod", alias("version: hello-v1").replace("prod", "hello-v1"), "also the name of a version"],
  ["v1", `${VERSION}  packageDigest: sha256:0\n`, `which is ${DIGEST}`],
  ["v1", VERSION.replace("ref: { name: v1", "ref: { name: v2"), "Package default/v2 is not loaded"],
  ["v1", VERSION.replace(/ {2}snapshot.*/s, ""), "spec.snapshot: is required"],
  ["v1", VERSION.replace("hello-v1", "v".repeat(64)), "limit of 63 characters"],
])("refuses a faulty %s.yaml (%#)", async (file, text, message) => {
  const { specs } = project({ ...RELEASED, [`specs/${file}.yaml`]: text });
  await expect(loadSpecs(specs)).rejects.toThrow(message);
});

it("loads a tenant, which has no namespace of its own", async () => {
  const tenant = "kind: FissionTenant\nmetadata: { name: blue }\nspec: { namespace: team }\n";
  const { cluster } = await simulated({ specs: project({ "specs/tenant.yaml": tenant }).specs });
  expect(cluster.store.get(kinds.FissionTenant, { name: "blue" })?.spec.namespace).toBe("team");
});
