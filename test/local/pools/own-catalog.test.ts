import { container } from "@fnexec/container";
import { MemoryCatalog } from "@fnexec/executor";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { describe, expect, it } from "vitest";
import { createWorld } from "./world.ts";

const ENVIRONMENT = { version: 3, poolsize: 1, runtime: { image: "node-env" } };
const FUNCTION = { environment: { name: "node" }, package: { packageref: { name: "code" } } };

/** A world whose executor reads a catalog with the Environment `node` and the function `hello`. */
async function worldWithCatalog(catalog = new MemoryCatalog()) {
  const world = await createWorld();
  catalog.putEnvironment({ name: "node", spec: ENVIRONMENT });
  catalog.putFunction({ name: "hello", spec: FUNCTION });
  const types = [poolmgr({ specializer: world.specializer }), newdeploy(), container()];
  return { world, catalog, start: () => world.start({ catalog, types }) };
}

describe.each(["poolmgr", "newdeploy", "container"])("a malformed %s function", (type) => {
  it.each([
    [null, "spec."],
    [undefined, "spec."],
    ["{}", "spec."],
    [{ ...FUNCTION, secrets: "s" }, "spec.secrets"],
    [{ ...FUNCTION, secrets: [null] }, "spec.secrets[0]"],
    [{ ...FUNCTION, configmaps: { name: "c" } }, "spec.configmaps"],
    [{ ...FUNCTION, configmaps: [{ name: 1 }] }, "spec.configmaps[0].name"],
    [{ ...FUNCTION, environment: "node" }, "spec.environment"],
    [{ ...FUNCTION, InvokeStrategy: "newdeploy" }, "spec.InvokeStrategy"],
    [{ ...FUNCTION, InvokeStrategy: { ExecutionStrategy: { hpaMetrics: {} } } }, "hpaMetrics"],
  ])("with the spec %j is refused, and stops nothing else", async (spec, field) => {
    const { world, catalog, start } = await worldWithCatalog();
    catalog.putFunction({ name: "bad", annotations: { "fnexec/executor-type": type }, spec });
    await start();
    await world.call("hello");
    await expect(world.acquire("bad")).rejects.toMatchObject({
      code: "invalid_spec",
      field: expect.stringContaining(field),
    });
  });
});

it.each([
  null,
  undefined,
  { ...ENVIRONMENT, runtime: "node-env" },
  { ...ENVIRONMENT, runtime: { image: 1 } },
  { ...ENVIRONMENT, runtime: { image: "x", podspec: "p" } },
  { ...ENVIRONMENT, runtime: { image: "x", container: { env: [null] } } },
  { ...ENVIRONMENT, runtime: { image: "x", podspec: { imagePullSecrets: [null] } } },
])("an Environment with the spec %j is refused, and stops nothing else", async (spec) => {
  const { world, catalog, start } = await worldWithCatalog();
  catalog.putEnvironment({ name: "bad", spec });
  catalog.putFunction({ name: "user", spec: { environment: { name: "bad" } } });
  await start();
  await world.call("hello");
  await expect(world.acquire("user")).rejects.toMatchObject({
    code: "invalid_spec",
    object: "Environment default/bad",
  });
});

it("survives specs that are lost while their pods run, also across a restart", async () => {
  const { world, catalog, start } = await worldWithCatalog();
  catalog.putEnvironment({ name: "other", spec: ENVIRONMENT });
  catalog.putFunction({ name: "bad", spec: { environment: { name: "other" } } });
  await start();
  await world.call("bad");
  catalog.putEnvironment({ name: "other", spec: null });
  catalog.putFunction({ name: "bad", spec: null });
  await world.stop();
  await start();
  await world.call("hello");
  await expect(world.acquire("bad")).rejects.toMatchObject({ code: "invalid_spec" });
});

it("passes over what an app's catalog lists without metadata", async () => {
  const { world, catalog, start } = await worldWithCatalog();
  const [functions, environments] = [catalog.listFunctions(), catalog.listEnvironments()];
  catalog.listFunctions = () => [null, {}, ...functions];
  catalog.listEnvironments = () => [null, {}, ...environments];
  await start();
  await expect(world.call("hello")).resolves.toBeTypeOf("string");
});

it("orders the generations of an app's catalog as numbers, though they come as text", async () => {
  const { world, catalog, start } = await worldWithCatalog();
  let notify;
  catalog.subscribe = (listener) => ((notify = listener), () => {});
  const put = (generation) => {
    const current = catalog.putFunction({ name: "hello", generation, spec: FUNCTION });
    current.metadata.generation = String(generation);
    notify?.({ kind: "Function", current });
  };
  put(9);
  await start();
  await world.call();
  put(10);
  await world.call();
  expect(world.loads.map(({ generation }) => generation)).toEqual([9, 10]);
});

it("serves a function that is renamed and keeps its UID", async () => {
  const { world, catalog, start } = await worldWithCatalog();
  catalog.putFunction({ name: "old", uid: "1", spec: FUNCTION });
  await start();
  await world.call("old");
  catalog.deleteFunction("old");
  catalog.putFunction({ name: "new", uid: "1", spec: FUNCTION });
  await world.clock.advance(1000);
  await world.call("new");
  await expect(world.acquire("old")).rejects.toMatchObject({ code: "unknown_function" });
});

it("names `sizing` when it makes no sizer", async () => {
  const { world, catalog } = await worldWithCatalog();
  await world.start({ catalog, strategy: { sizing: () => () => 1 } });
  await expect(world.acquire()).rejects.toMatchObject({ code: "invalid_options", field: "sizing" });
});
