import { ignoring, kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { track } from "../pools/world.ts";
import { createCatalogWorld, deployed, named, POOLED } from "./world.ts";

const READABLE_EVERYWHERE =
  /^(Function.*|Environment|Package|FissionTenant|Pod|Service|Deployment)$/;
/** What `dynamic` never grants. */
const BEYOND_DYNAMIC = {
  when: ({ kind, namespace }) => !namespace && !READABLE_EVERYWHERE.test(kind),
  fail: "forbidden",
};
/** What `dynamic` grants only by a tenant's RoleBinding. */
const unbound = (namespace) => ({
  namespace,
  when: ({ kind }) => !/^(Function.*|Environment|Package)$/.test(kind),
  fail: "forbidden",
});
const NOT_SERVED = { code: "namespace_not_served", retryable: false };
const served = (world) => world.executor.snapshot().namespaces.toSorted();

describe.each(["dynamic", "cluster"])("with tenancy %s", (tenancy) => {
  const faults = tenancy === "dynamic" ? [BEYOND_DYNAMIC] : [];
  async function startWith(spec, options) {
    const world = await createCatalogWorld();
    await world.populate("acme", spec);
    await world.boot({ tenancy, faults, replaceFission: true, ...options });
    return world;
  }

  it.each([
    ["pod", POOLED],
    ["Deployment", deployed()],
  ])("a tenant joins, leaves and joins again, and keeps its %s", async (_, spec) => {
    const world = await startWith(spec);
    await expect(world.acquire("acme/hello")).rejects.toMatchObject(NOT_SERVED);
    expect(world.workloadsIn("acme")).toEqual([]);

    await world.addTenant("acme", "any-name");
    const pod = await world.call("acme/hello");
    await world.clock.advance(5000);
    const objects = world.workloadsIn("acme");

    const isInTenant = (call) => call.namespace === "acme";
    const leave = async () => {
      await world.removeTenant("any-name");
      await world.clock.advance(130_000);
    };
    expect(await world.callsDuring(leave, isInTenant)).toEqual([]);
    expect(world.api.watches.filter(({ call }) => isInTenant(call))).toEqual([]);
    await expect(world.acquire("acme/hello")).rejects.toMatchObject(NOT_SERVED);

    await world.addTenant("acme");
    expect(await world.call("acme/hello")).toBe(pod);
    expect(world.workloadsIn("acme")).toEqual(objects);
    expect(world.warnings).toEqual([]);
  });

  it("a restart adopts a tenant's pods, and those of its versions", async () => {
    const world = await startWith();
    await world.addTenant("acme");
    await world.publish("hello-v1", { fn: named("hello", "acme") });
    const callBoth = async () => [
      await world.call("acme/hello"),
      await world.call("acme/hello:hello-v1"),
    ];
    const pods = await callBoth();
    await world.clock.advance(5000);
    world.crash();
    await world.boot({ tenancy, faults, replaceFission: true });
    expect(await callBoth()).toEqual(pods);
  });

  it("an edit of a tenant's Secret replaces the pods", async () => {
    const world = await startWith({ ...POOLED, secrets: [{ name: "key" }] });
    const metadata = named("key", "acme");
    await world.kube.create(kinds.Secret, { metadata, data: { key: btoa("1") } });
    await world.addTenant("acme");
    const pod = await world.call("acme/hello");
    await world.kube.patch(kinds.Secret, metadata, { data: { key: btoa("2") } });
    await world.clock.advance(2000);
    expect(await world.call("acme/hello")).not.toBe(pod);
  });

  it("a namespace is served while a tenant or the app names it", async () => {
    const world = await startWith();
    await world.addTenant("default");
    await world.addTenant("acme", "first");
    await world.addTenant("acme", "second");
    await world.removeTenant("default");
    await world.removeTenant("first");
    expect(served(world)).toEqual(["acme", "default"]);
    await expect(world.executor.removeNamespace("acme")).rejects.toThrow(
      "a FissionTenant names it",
    );
    await world.executor.addNamespace("acme");
    await world.removeTenant("second");
    expect(served(world)).toEqual(["acme", "default"]);
    await world.executor.removeNamespace("acme");
    expect(served(world)).toEqual(["default"]);
  });

  it.each(["running", "down"])(
    "a Function that is left behind can be deleted while we are %s",
    async (state) => {
      const world = await startWith(POOLED, { finalizer: true });
      const name = named("hello", "acme");
      const finalizers = () => world.store.get(kinds.Function, name)?.metadata.finalizers;
      await world.addTenant("acme");
      await world.removeTenant("acme");
      expect(finalizers()).toEqual(["fission.io/function-cleanup"]);
      await world.kube.patch(kinds.Function, name, {
        metadata: { finalizers: [...finalizers(), "example.com/theirs"] },
      });
      if (state === "down") await world.stop();
      await world.kube.delete(kinds.Function, name);
      if (state === "down") await world.boot({ tenancy, faults, replaceFission: true });
      await world.clock.advance();
      expect(finalizers()).toEqual(["example.com/theirs"]);
    },
  );

  it("more tenants add only the watches that the grants force", async () => {
    const world = await startWith();
    const before = new Set(world.api.watches);
    for (let index = 0; index < 200; index++) await world.addTenant(`tenant-${index}`);
    expect(served(world)).toHaveLength(201);
    const added = world.api.watches.filter((it) => !before.has(it)).map(({ call }) => call.kind);
    expect(added.filter((kind) => READABLE_EVERYWHERE.test(kind))).toEqual([]);
    expect(added.length > 0).toBe(tenancy === "dynamic");
  });

  it("a standby follows the tenants, and serves them when it takes over", async () => {
    const leaderElection = { namespace: "default" };
    const world = await startWith(POOLED, { leaderElection });
    const leader = world.executor;
    await world.boot({ tenancy, faults, replaceFission: true, leaderElection });
    await world.addTenant("acme");
    expect(world.api.calls.filter((it) => it.write && it.kind !== "Lease")).toEqual([]);
    await world.stop(leader);
    await world.clock.advance(5000);
    expect(await world.generationOf("acme/hello")).toBe(1);
  });

  it("a start fails if FissionTenants are not installed", async () => {
    const world = await createCatalogWorld();
    const missing = [{ kind: "FissionTenant", fail: "not_found" }];
    await expect(world.boot({ tenancy, faults: missing })).rejects.toMatchObject({
      code: "missing_crds",
    });
  });
});

describe("a tenant whose grants have not arrived", () => {
  async function startWith(fault, when = "before") {
    const world = await createCatalogWorld();
    const addTenants = async () => {
      for (const namespace of ["late", "prompt"]) {
        await world.populate(namespace);
        await world.addTenant(namespace);
      }
    };
    if (when === "before") await addTenants();
    const [grant] = await world.boot({ tenancy: "dynamic", faults: [fault, BEYOND_DYNAMIC] });
    if (when === "after") await addTenants();
    return Object.assign(world, { grant });
  }

  it.each(["before", "after"])("delays no other, if it comes %s the start", async (when) => {
    const world = await startWith(unbound("late"), when);
    expect(world.startMs).toBe(0);
    expect(await world.generationOf("prompt/hello")).toBe(1);
    await expect(world.acquire("late/hello")).rejects.toMatchObject({
      code: "namespace_not_served",
      retryable: true,
      message: expect.stringMatching(/still joining: .*cannot list/),
    });
    expect(world.warnings).toEqual([]);
    world.grant();
    await world.clock.advance(10_000);
    expect(await world.generationOf("late/hello")).toBe(1);
  });

  it("is reported once, and tried again as soon as its status changes", async () => {
    const world = await startWith(unbound("late"));
    await world.clock.advance(300_000);
    expect(world.warnings).toMatchObject([{ object: "Namespace late" }]);
    world.grant();
    const status = { conditions: [{ type: "Ready", status: "True" }] };
    await world.kube.patch(
      kinds.FissionTenant,
      { name: "late" },
      { status },
      { subresource: "status" },
    );
    await world.clock.advance();
    expect(served(world)).toContain("late");
  });

  it("is no longer tried once it has gone", async () => {
    const world = await startWith(unbound("late"));
    await world.removeTenant("late");
    const isOfLate = (call) => call.namespace === "late";
    expect(await world.callsDuring(() => world.clock.advance(60_000), isOfLate)).toEqual([]);
    await expect(world.acquire("late/hello")).rejects.toMatchObject(NOT_SERVED);
  });

  it("makes only its own callers wait while its first try is slow", async () => {
    const world = await startWith({ namespace: "late", verb: "list", delayMs: 10_000, times: 1 });
    expect(world.startMs).toBe(2000);
    const late = track(world.executor.acquire("late/hello"));
    expect(await world.generationOf("prompt/hello")).toBe(1);
    expect(late).toEqual({ value: undefined, error: undefined });
    await world.clock.advance(10_000);
    expect(late.value).toMatchObject({ kind: "pod" });
  });
});

it.each([
  ["pod", POOLED],
  ["Deployment", deployed()],
])("a tenant's namespace can be deleted, grants first, with a function's %s", async (_, spec) => {
  const world = await createCatalogWorld();
  await world.populate("acme", spec);
  await world.addTenant("acme");
  await world.boot({ tenancy: "dynamic", finalizer: true });
  await world.call("acme/hello");
  world.api.inject(unbound("acme"));
  const { Function, Environment, HorizontalPodAutoscaler, Service, Deployment, Pod } = kinds;
  for (const kind of [Function, Environment, HorizontalPodAutoscaler, Service, Deployment, Pod]) {
    for (const { metadata } of world.store.list(kind)) {
      if (metadata.namespace === "acme") {
        await ignoring(world.kube.delete(kind, metadata), "not_found");
      }
    }
  }
  await world.clock.advance(200_000);
  expect(world.store.list(kinds.Function)).toEqual([]);
});

it("static tenancy ignores FissionTenants", async () => {
  const world = await createCatalogWorld();
  await world.addTenant("acme");
  await world.boot();
  expect(served(world)).toEqual(["default"]);
  expect(world.api.calls.filter(({ namespace }) => !namespace)).toEqual([]);
});

it("warns of a tenant that names no namespace, and refuses tenancy with all namespaces", async () => {
  const world = await createCatalogWorld();
  await world.addTenant("Not A Namespace", "odd");
  await world.boot({ tenancy: "cluster" });
  expect(world.warnings).toMatchObject([{ object: "FissionTenant odd" }]);
  expect(() => world.build({ tenancy: "cluster", namespaces: "all" })).toThrow(
    /tenancy: must be "static"/,
  );
});
