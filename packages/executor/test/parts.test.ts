// Each part of a term is built here alone, from no more than it declares.
import "reflect-metadata";
import { ExecutorError, fissionNaming, kinds, silentLogger } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { ServiceCache } from "@fnexec/fscache";
import { fixedKeepAlive, IdleReaper } from "@fnexec/reaper";
import { EventEmitter } from "eventemitter3";
import { beforeEach, expect, it, vi } from "vitest";
import { ConfigDigests } from "../src/functions/config-digests.ts";
import { FunctionLookup } from "../src/functions/function-lookup.ts";
import { revise } from "../src/functions/revision.ts";
import { TargetRegistry } from "../src/functions/target-registry.ts";
import { ChangeRouter } from "../src/reconcile/change-router.ts";
import { EnvironmentReconciler } from "../src/reconcile/environment-reconciler.ts";
import { FunctionReconciler } from "../src/reconcile/function-reconciler.ts";
import { HandOvers } from "../src/reconcile/hand-overs.ts";
import { Orphans } from "../src/reconcile/orphans.ts";
import { Retirements } from "../src/services/retirements.ts";
import { Services } from "../src/services/services.ts";
import { WarmFloors } from "../src/services/warm-floors.ts";
import { ColdStarter } from "../src/starts/cold-starter.ts";
import { StatusReporter } from "../src/status/status-reporter.ts";
import { StatusWriter } from "../src/status/status-writer.ts";
import { Strategies } from "../src/strategies/strategies.ts";
import { strategyAt } from "./stand-ins.ts";

const identity = { namespace: "default", name: "hello", uid: "u1" };
const fn = { metadata: { ...identity, generation: 1, resourceVersion: "1" }, spec: {} };
const { signal } = new AbortController();
const namespaces = { has: () => true, expand: (namespace) => [namespace], joining: new Map() };
const groups = { of() {} };
const adopted = Promise.resolve();
let clock, events, type, strategies, revision, targets;

beforeEach(() => {
  clock = new ManualClock();
  events = { emit: vi.fn() };
  strategies = new Strategies();
  [[, type]] = strategies.create([strategyAt([1])], (strategy) => ({ strategy }));
  revision = revise(fn, undefined, { strategies, groups });
  targets = { byUid: () => revision, byName: () => revision, fresh: () => revision };
});

it("a refused revision keeps the last good strategy and limits", () => {
  const metadata = { ...fn.metadata, annotations: { "fnexec/executor-type": "other" } };
  expect(revise({ ...fn, metadata }, revision, { strategies, groups })).toMatchObject({
    strategy: revision.strategy,
    limits: revision.limits,
    refusal: { code: "unknown_type" },
  });
});

it("the registry removes a target only after a live read", async () => {
  const catalog = { getFunction: () => undefined, locateFunction: async () => ({ is: "gone" }) };
  const registry = new TargetRegistry({ catalog, strategies, groups, signal });
  registry.observe(fn);
  registry.markStale("u1");
  expect([registry.fresh("default/hello"), registry.byUid("u1").fn]).toEqual([undefined, fn]);
  await registry.read(identity);
  expect([registry.byUid("u1"), registry.byName("default/hello")]).toEqual([undefined, undefined]);
});

it("the lookup serves a known target when the catalog cannot be read", async () => {
  const failing = { ...targets, read: () => Promise.reject(new Error("down")) };
  const lookup = new FunctionLookup({ targets: failing, namespaces, clock });
  const newer = { ...identity, generation: 2 };
  expect([
    lookup.find("default/hello", newer),
    await lookup.resolve("default/hello", newer),
  ]).toEqual([undefined, revision]);
});

it("the digests keep none of a Secret's data, and watch Secrets only once one is named", () => {
  const watches = { get: vi.fn(() => ({ subscribe: () => () => {} })) };
  const config = new ConfigDigests({ watches, namespaces, signal });
  config.watch(fn);
  expect(watches.get).not.toHaveBeenCalled();

  config.watch({ ...fn, spec: { secrets: [{ name: "login" }] } });
  const [kind, { transform }] = watches.get.mock.calls[0];
  const password = Buffer.from("correct horse ".repeat(10_000)).toString("base64");
  const secret = {
    metadata: { name: "login", annotations: { copy: password } },
    data: { password },
  };
  expect(kind).toBe(kinds.Secret);
  expect(JSON.stringify(transform(secret)).length).toBeLessThan(200);
});

it("the status is written when the verdict changes, and not again", async () => {
  const written = [];
  const catalog = { setStatus: async (_fn, it) => void written.push(it.conditions[0].reason) };
  const statusWriter = new StatusWriter({ targets, catalog, events, clock, logger: silentLogger });
  const status = new StatusReporter({ targets, statusWriter, events });
  const failure = new ExecutorError("no", { code: "load_failed", phase: "load" });
  for (const verdict of [failure, failure, undefined, undefined]) {
    status.report(revision, verdict);
    await clock.advance(1000);
  }
  expect(written).toEqual(["LoadFailed", "Available"]);
});

it("the starter hands over a service that comes after its start was given up", async () => {
  const service = await type.getFuncSvc();
  type.getFuncSvc = () => new Promise((resolve) => clock.setTimer(() => resolve(service), 5000));
  const starter = new ColdStarter({
    targets: { ...targets, lifetimeOf: () => signal },
    throttler: { run: (work) => work() },
    assertMayWrite() {},
    events,
    clock,
    signal,
  });
  const onLate = vi.fn();
  const request = { version: revision, unwanted: signal, deadlineAt: clock.now() + 1000 };
  await expect(clock.runUntil(starter.start(request, onLate))).rejects.toThrow("did not start");
  await clock.advance(5000);
  expect(onLate).toHaveBeenCalledWith(service);
});

it("a retirement is retried until it succeeds", async () => {
  type.retire = vi.fn().mockRejectedValueOnce(new Error("later")).mockResolvedValue();
  new Retirements({ strategies, events, clock }).add(await type.getFuncSvc(), "used", identity);
  await clock.advance(60_000);
  expect(type.retire).toHaveBeenCalledTimes(2);
});

it("the services of a target that another executor serves are not retired", async () => {
  const retirements = { add: vi.fn() };
  const services = new Services({
    createCache: (options) => new ServiceCache(options),
    createReaper: (options) => new IdleReaper(options),
    network: { resolve: (endpoint) => endpoint },
    keepAlive: fixedKeepAlive(),
    settings: { provisioning: {} },
    targets,
    strategies,
    retirements,
    events,
    clock,
    signal,
  });
  services.add("u1", await type.getFuncSvc(), 1);
  expect(services.cache.ofFunction("u1")).toHaveLength(1);
  services.remove("u1", new Error("moved"), undefined);
  expect([services.cache.functions(), retirements.add.mock.calls]).toEqual([[], []]);
});

it("the floors tell a strategy once which of its pods are kept warm", async () => {
  type.keepWarm = vi.fn();
  const service = await type.getFuncSvc();
  const pods = ["old", "new"].map((id) => ({ service: { ...service, id } }));
  const floors = new WarmFloors({
    targets: { ...targets, on() {} },
    services: { on() {}, cache: { setFloor() {}, floor: () => 1, ofFunction: () => pods } },
    settings: { provisioning: {} },
    strategies,
    clock,
    signal,
  });
  floors.apply(revision);
  floors.apply(revision);
  expect(type.keepWarm.mock.calls.map(([{ id }, isKept]) => [id, isKept])).toEqual([
    ["old", true],
    ["new", false],
  ]);
});

it("a hand-over waits for the old strategy's last service", async () => {
  const old = { deleteFunction: vi.fn() };
  const running = [{ service: { strategy: "old" } }];
  const handOvers = new HandOvers({
    targets: { ...targets, read: async () => {} },
    strategies: { get: () => old },
    services: { cache: { ofFunction: () => running } },
  });
  handOvers.note("u1", "old");
  await handOvers.finish(identity, signal);
  expect(old.deleteFunction).not.toHaveBeenCalled();
  running.pop();
  await handOvers.finish(identity, signal);
  expect(old.deleteFunction).toHaveBeenCalledOnce();
});

it("the function reconciler deletes a function's objects before it lifts the finalizer", async () => {
  const steps = [];
  type.deleteFunction = async () => void steps.push("delete");
  const functions = new FunctionReconciler({
    catalog: { getFunction() {}, setFinalizer: async () => void steps.push("finalizer") },
    targets: { byUid() {}, byName() {}, fresh() {} },
    naming: fissionNaming,
    strategies,
    namespaces,
    adopted,
    events,
    clock,
  });
  functions.noteDeparture(fn, "gone");
  functions.queue.add(identity);
  await functions.queue.work.whenIdle();
  expect(steps).toEqual(["delete", "finalizer"]);
});

it("the Environment reconciler trusts a live read over the cache", async () => {
  type.deleteEnvironment = vi.fn();
  const catalog = { getEnvironment: () => fn, locateEnvironment: async () => ({ is: "gone" }) };
  const environments = new EnvironmentReconciler({ catalog, strategies, adopted, events, clock });
  environments.track(fn);
  environments.queue.verify(identity);
  await environments.queue.work.whenIdle();
  expect(type.deleteEnvironment).toHaveBeenCalledWith(identity, expect.anything());
});

it("a Secret's edit ends the back-off of the functions that name it", () => {
  const emitter = (members) => Object.assign(new EventEmitter(), members);
  const parts = {
    targets: emitter(targets),
    config: emitter({ watch: () => ["Secret default/login"] }),
    services: emitter({ define() {}, cache: { endBackoff: vi.fn() } }),
    environments: emitter(),
    status: { edited() {} },
    functions: { queue: { add() {} } },
    signal,
  };
  expect(new ChangeRouter(parts).activity.idle).toBe(true);
  parts.targets.emit("revised", revision);
  parts.config.emit("changed", "Secret default/other");
  parts.config.emit("changed", "Secret default/login");
  expect(parts.services.cache.endBackoff.mock.calls).toEqual([["u1"]]);
});

it.for([
  ["gone", "Function default/hello is gone"],
  ["anothers", undefined],
])("an object whose function is %s is an orphan: %s", async ([is, reason]) => {
  const labels = {
    executorType: "poolmgr",
    functionName: "hello",
    functionNamespace: "default",
    functionUid: "u1",
  };
  const orphans = new Orphans({
    instances: [["poolmgr", { owns: [kinds.Pod] }]],
    watches: { get: () => ({ list: () => [{ metadata: { labels } }] }) },
    targets: { byUid() {}, read: async () => ({ is }) },
    services: { cache: { ofObject: () => [], ofFunction: () => [] } },
    naming: fissionNaming,
    strategies,
    namespaces,
  });
  const [candidate] = orphans.candidates();
  expect(await candidate.confirm(signal)).toBe(reason);
});
