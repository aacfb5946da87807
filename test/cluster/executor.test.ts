import { container } from "@fnexec/container";
import { fissionNaming, ignoring, kinds } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { startControlPlane } from "@fnexec/test-cluster";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { steadyLoad } from "../steady-load.ts";
import { account, createTenant, execution, keys, kube, namesOf, patiently } from "./tenant.ts";
import { runPods, serveTenant, startExecutor } from "./tenant.ts";

const OWNED = [kinds.Deployment, kinds.Service, kinds.HorizontalPodAutoscaler, kinds.Pod];
const types = [poolmgr(), newdeploy(), container()];
const deployed = (ExecutorType) => execution({ ExecutorType, MinScale: 1, MaxScale: 2 });
const CONTAINER = {
  ...deployed("container"),
  podspec: { containers: [{ name: "image", image: "app", ports: [{ containerPort: 8888 }] }] },
};

const objectsOf = async ({ list }, selector) =>
  (await Promise.all(OWNED.map((kind) => list(kind, selector)))).flat();
const uidsOf = async (tenant, selector) =>
  (await objectsOf(tenant, selector)).map(({ metadata }) => String(metadata.uid)).sort();
const readyOf = async (fn) =>
  (await kube.get(kinds.Function, fn)).status?.conditions?.find(({ type }) => type === "Ready");

/** A tenant with a function on each strategy. Each has answered, and all of that is written down. */
async function serveAllTypes(options = {}) {
  const tenant = await serveTenant({ options: { types, ...options } });
  const functions = [
    await tenant.addFunction("pooled"),
    await tenant.addFunction("deployed", deployed("newdeploy")),
    await tenant.addFunction("image", CONTAINER),
  ];
  const callAll = ({ call }) => Promise.all(functions.map((fn) => call(fn)));
  const answers = await callAll(tenant);
  await vi.waitFor(async () => {
    expect(await tenant.recorded()).toHaveLength(1);
    expect(await tenant.unclaimed()).toHaveLength(2);
    expect(await tenant.list(kinds.Pod)).toHaveLength(5);
    for (const fn of functions) expect(await readyOf(fn)).toMatchObject({ status: "True" });
  }, patiently);
  return { ...tenant, functions, answers, callAll };
}

describe("a start fails, and says why,", () => {
  it("without permissions", async () => {
    const tenant = await createTenant({ granted: false });
    await expect(startExecutor([tenant])).rejects.toMatchObject({
      code: "permission_denied",
      phase: "startup",
      message: expect.stringMatching(
        `"${account.user}" cannot list resource "\\w+" .* namespace "${tenant.namespace}"`,
      ),
    });
  });

  it("without CRDs, and without an API server", async () => {
    const bare = await startControlPlane({ crds: false });
    onTestFinished(() => bare.stop());
    const start = () => createExecutor({ kube: bare.kube, types, connectTimeoutMs: 500 }).start();
    await expect(start()).rejects.toMatchObject({
      code: "missing_crds",
      message: expect.stringContaining("of fission.io/v1: install their CRDs"),
    });

    await bare.stopApiServer();
    await expect(start()).rejects.toMatchObject({
      code: "cluster_unavailable",
      phase: "startup",
      message: expect.stringContaining(new URL(bare.server).host),
    });
  });
});

describe("a restart", () => {
  it("adopts everything, writes only to reserve a pool pod, and is then silent", async () => {
    const tenant = await serveAllTypes({ finalizer: true });
    const { executor, start, answers, callAll, pods, unclaimed } = tenant;
    const [before, loads] = [await uidsOf(tenant), pods.loads.length];
    await executor.stop();

    const { api, writes, heard, ...next } = await start({ sweep: { intervalMs: 200 } });
    expect(await callAll(next)).toEqual(answers);
    const isReserved = ({ metadata }) => metadata.annotations["fnexec/reserved-by"];
    const reserved = await vi.waitUntil(
      async () => (await unclaimed()).find(isReserved),
      patiently,
    );
    await next.executor.settled();
    expect(writes()).toMatchObject([{ verb: "patch", kind: "Pod", name: reserved.metadata.name }]);

    // Warm calls go on for many sweeps, and for longer than any write of ours is put off.
    const callsMade = api.calls.length;
    for (let round = 0; round < 6; round++) await next.call(tenant.functions[0], 1000);
    expect(api.calls.slice(callsMade).filter(({ verb }) => verb !== "watch")).toEqual([]);
    expect(await uidsOf(tenant)).toEqual(before);
    expect(pods.loads).toHaveLength(loads);
    expect(heard.warning).toEqual([]);
  });

  it("with adopt: false replaces every object", async () => {
    const tenant = await serveAllTypes();
    const before = await uidsOf(tenant);
    await tenant.executor.stop();

    const next = await tenant.start({ adopt: false });
    const survivors = async () => (await uidsOf(tenant)).filter((uid) => before.includes(uid));
    await expect.poll(survivors, patiently).toEqual([]);
    const answers = await tenant.callAll(next);
    expect(answers.map((it) => it.function)).toEqual(tenant.answers.map((it) => it.function));
    for (const { pod } of tenant.answers) expect(answers.map((it) => it.pod)).not.toContain(pod);
    await expect.poll(() => uidsOf(tenant), patiently).toHaveLength(before.length);
  });

  it("sweeps what was deleted meanwhile, and in a dry run only reports it", async () => {
    const tenant = await serveAllTypes({ ownerReferences: false });
    await tenant.executor.stop();
    for (const fn of tenant.functions) await kube.delete(kinds.Function, fn);
    await kube.delete(kinds.Environment, tenant.named("node"));
    const before = await uidsOf(tenant);

    const dry = await tenant.start({ sweep: { dryRun: true } });
    const reported = dry.heard.orphan.map(({ name }) => name);
    expect(reported).toEqual(expect.arrayContaining(namesOf(await tenant.list(kinds.Deployment))));
    expect(reported).toContain(tenant.answers[0].pod);
    for (const orphan of dry.heard.orphan) {
      expect(orphan).toMatchObject({ dryRun: true, reason: expect.stringMatching(/is gone$/) });
    }
    await dry.executor.stop();
    expect(dry.writes()).toEqual([]);
    expect(await uidsOf(tenant)).toEqual(before);

    await tenant.start();
    await expect.poll(() => uidsOf(tenant), patiently).toEqual([]);
  });
});

it("hands the lead over while a request is still running, and lets that request end", async () => {
  const tenant = await createTenant();
  const { network } = await runPods([tenant]);
  await tenant.addEnvironment();
  const hello = await tenant.addFunction("hello", { requestsPerPod: 2 });
  const options = { network, leaderElection: { namespace: tenant.namespace } };
  const leader = await startExecutor([tenant], options);
  await expect.poll(() => leader.executor.state, patiently).toBe("ready");
  const standby = await startExecutor([tenant], options);
  const answer = await leader.call(hello);
  await expect.poll(tenant.recorded, patiently).toHaveLength(1);
  await expect(standby.call(hello)).rejects.toMatchObject({ code: "not_leader" });
  expect(standby.writes()).toEqual([]);

  const running = await leader.executor.acquire(hello);
  const stopped = leader.executor.stop({ drainTimeoutMs: 2 * patiently.timeout });
  onTestFinished(() => running.release());
  await expect.poll(() => standby.executor.state, patiently).toBe("ready");
  expect(await standby.call(hello)).toEqual(answer);
  expect(leader.executor.state).toBe("stopping");

  running.release();
  await stopped;
  expect(leader.heard.warning).toEqual([]);
});

describe("a Function's", () => {
  it("Ready condition follows whether it starts, and leaves other conditions alone", async () => {
    const { addFunction, named, call } = await serveTenant();
    const hello = await addFunction("hello", { package: { packageref: named("absent") } });
    const theirs = { type: "Theirs", status: "True", reason: "Kept", message: "not ours" };
    const conditions = [{ ...theirs, lastTransitionTime: "2025-01-01T00:00:00Z" }];
    await kube.patch(kinds.Function, hello, { status: { conditions } }, { subresource: "status" });

    await expect(call(hello)).rejects.toMatchObject({ code: "missing_dependency" });
    await expect
      .poll(() => readyOf(hello), patiently)
      .toMatchObject({
        status: "False",
        reason: "MissingDependency",
        message: expect.stringContaining("absent does not exist"),
        observedGeneration: 1,
      });

    const spec = { package: { packageref: named("node") } };
    await call((await kube.patch(kinds.Function, hello, { spec })).metadata);
    await expect
      .poll(() => readyOf(hello), patiently)
      .toMatchObject({ status: "True", observedGeneration: 2 });
    expect((await kube.get(kinds.Function, hello)).status.conditions).toContainEqual(conditions[0]);
  });

  it("finalizer holds it until its objects are deleted, but not for a drain", async () => {
    const tenant = await serveAllTypes({ finalizer: true, ownerReferences: false });
    const [pooled, deployment, kept] = tenant.functions;
    const find = (fn) => ignoring(kube.get(kinds.Function, fn), "not_found");
    const leftOf = ({ name }) => uidsOf(tenant, `${keys.functionName}=${name}`);

    const running = await tenant.executor.acquire(pooled);
    await kube.delete(kinds.Function, pooled);
    await expect.poll(() => find(pooled), patiently).toBeUndefined();
    expect(await leftOf(pooled)).toHaveLength(1);
    running.release();
    await expect.poll(() => leftOf(pooled), patiently).toEqual([]);

    await tenant.executor.stop();
    await kube.delete(kinds.Function, deployment);
    expect((await find(deployment)).metadata.finalizers).toEqual(["fnexec.dev/fnexec"]);
    // With the option off, those that an earlier instance added are honoured, and then stripped.
    await tenant.start({ finalizer: false });
    await expect.poll(() => find(deployment), patiently).toBeUndefined();
    expect(await tenant.list(kinds.Deployment, `${keys.functionName}=deployed`)).toEqual([]);
    await expect
      .poll(async () => (await find(kept)).metadata.finalizers ?? [], patiently)
      .toEqual([]);
  });
});

it("shares a namespace with another executor and with Fission, and touches nothing of theirs", async () => {
  const tenant = await createTenant();
  const { network } = await runPods([tenant]);
  const start = (team, options) =>
    startExecutor([tenant], { network, types, labelSelector: `team=${team}`, ...options });
  async function serveTeam(team, options) {
    const where = { environment: team, labels: { team } };
    await tenant.addEnvironment({ poolsize: 1 }, { name: team, ...where });
    const pooled = await tenant.addFunction(`${team}-pooled`, {}, where);
    const other = await tenant.addFunction(`${team}-deployed`, deployed("newdeploy"), where);
    const { call, ...started } = await start(team, options);
    const callBoth = () => Promise.all([call(pooled), call(other)]);
    return { ...started, call, pooled, other, callBoth, answers: await callBoth() };
  }
  const [red, blue, fission] = await Promise.all([
    serveTeam("red", { name: "red" }),
    serveTeam("blue", { name: "blue" }),
    serveTeam("fission", { replaceFission: true }),
  ]);
  const selectors = ["fnexec/executor=red", "fnexec/executor=blue", fissionNaming.selector];
  // Two Deployments, a Service, an HPA, and three pods.
  for (const selector of selectors) {
    await expect.poll(() => uidsOf(tenant, selector), patiently).toHaveLength(7);
  }
  await fission.executor.stop();
  await expect(red.call(blue.pooled)).rejects.toMatchObject({ code: "unknown_function" });
  const theirs = async () =>
    (await Promise.all(selectors.slice(1).map((it) => objectsOf(tenant, it)))).flat();
  const before = await theirs();

  // All that an executor does to be rid of objects.
  await red.executor.stop();
  const again = await start("red", { name: "red", adopt: false, sweep: { intervalMs: 100 } });
  for (const fn of [red.pooled, red.other]) await kube.delete(kinds.Function, fn);
  await kube.delete(kinds.Environment, tenant.named("red"));
  await expect.poll(() => uidsOf(tenant, selectors[0]), patiently).toEqual([]);

  const written = [...red.writes(), ...again.writes()].map(({ name }) => name);
  expect(namesOf(before).filter((name) => written.includes(name))).toEqual([]);
  expect(namesOf(await theirs())).toEqual(namesOf(before));
  expect(await blue.callBoth()).toEqual(blue.answers);
});

it("serves a namespace that is added, leaves one that is removed as it is, and disturbs no other", async () => {
  const [first, second] = [await createTenant(), await createTenant({ granted: false })];
  const pods = await runPods([first, second]);
  for (const tenant of [first, second]) await tenant.addEnvironment({ poolsize: 1 });
  const steady = await first.addFunction("steady");
  const added = [
    await second.addFunction("pooled"),
    await second.addFunction("deployed", deployed("newdeploy")),
  ];
  const options = { network: pods.network, types, sweep: { intervalMs: 100 } };
  const { executor, call } = await startExecutor([first], options);
  const load = steadyLoad([() => call(steady, 20)]);
  const callAdded = () => Promise.all(added.map((fn) => call(fn)));
  const notServed = { code: "namespace_not_served" };

  await expect(executor.addNamespace(second.namespace)).rejects.toMatchObject({
    code: "permission_denied",
  });
  await expect(callAdded()).rejects.toMatchObject(notServed);

  await account.grant(second.namespace);
  await executor.addNamespace(second.namespace);
  const answers = await callAdded();
  await expect.poll(second.recorded, patiently).toHaveLength(1);
  await expect.poll(() => uidsOf(second), patiently).toHaveLength(7);
  const before = await uidsOf(second);

  await executor.removeNamespace(second.namespace);
  await expect(callAdded()).rejects.toMatchObject(notServed);
  await executor.settled();
  expect(executor.snapshot().pools).toMatchObject([{ environment: first.named("node") }]);

  await executor.addNamespace(second.namespace);
  expect(await callAdded()).toEqual(answers);
  await executor.settled();
  expect(await uidsOf(second)).toEqual(before);
  expect(await load.stop()).toEqual([]);
  expect(new Set(load.answers.map(({ pod }) => pod)).size).toBe(1);
});
