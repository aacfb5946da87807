import { defineKind, kinds } from "@fnexec/core";
import { poolmgr } from "@fnexec/poolmgr";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { steadyLoad } from "../steady-load.ts";
import { ROLE } from "./shipped-role.ts";
import { account, cluster, createTenant, keys, kube, namesOf, patiently } from "./tenant.ts";
import { runPods, serveTenant, startExecutor } from "./tenant.ts";

const QUOTA = defineKind("v1", "ResourceQuota");
const imagesOf = (pods) => pods.map(({ spec }) => spec.containers[0].image);

describe("a pool", () => {
  it("gives a cold start one of its pods, relabelled, and refills", async () => {
    const { addFunction, call, unclaimed, recorded, pods, heard } = await serveTenant();
    await expect.poll(unclaimed, patiently).toHaveLength(2);
    const warm = namesOf(await unclaimed());
    const hello = await addFunction("hello");

    const answer = await call(hello);
    expect(warm).toContain(answer.pod);
    expect(await call(hello)).toEqual(answer);

    await vi.waitFor(async () => {
      const [pod] = await recorded();
      expect(pod.metadata).toMatchObject({
        name: answer.pod,
        labels: { [keys.pooled]: "false", [keys.functionUid]: answer.functionUid },
        annotations: { [keys.address]: `${pod.status.podIP}:8888` },
      });
      expect(pod.metadata.ownerReferences).toBeUndefined();
      expect(await unclaimed()).toHaveLength(2);
    }, patiently);
    expect(pods.loads).toHaveLength(1);
    expect(pods.started).toBe(3);
    expect(heard.warning).toEqual([]);
  });

  it("grows for a burst, and afterwards shrinks to its size", async () => {
    const tenant = await serveTenant({ simulation: { startMs: 500 } });
    const { addFunction, executor, claimed, list, pods } = tenant;
    const functions = await Promise.all(
      Array.from({ length: 12 }, (_, index) => addFunction(`burst-${index}`, { idletimeout: 1 })),
    );
    const leases = await Promise.all(functions.map((fn) => executor.acquire(fn)));

    expect(new Set(pods.loads.map(({ pod }) => pod)).size).toBe(12);
    // A reserved pod's claim is written after its caller is answered.
    await expect.poll(claimed, patiently).toHaveLength(12);
    expect(await list(kinds.Pod, "fnexec/extra")).not.toEqual([]);
    await expect.poll(() => list(kinds.Pod, `${keys.pooled}=true`), patiently).toHaveLength(2);
    expect(await claimed()).toHaveLength(12);

    for (const lease of leases) lease.release();
    await expect.poll(() => list(kinds.Pod), patiently).toHaveLength(2);
    expect(await list(kinds.Deployment)).toMatchObject([{ spec: { replicas: 2 } }]);
  });

  it("does not wait for a pod that another instance has reserved", async () => {
    const one = await serveTenant({ environment: { poolsize: 1 } });
    const other = await one.start();
    const functions = [await one.addFunction("a"), await one.addFunction("b")];
    const reservedBy = async () =>
      (await one.unclaimed()).map(({ metadata }) => metadata.annotations["fnexec/reserved-by"]);
    await expect.poll(reservedBy, patiently).toEqual([expect.any(String)]);
    const [holder] = await reservedBy();
    const { executor } = one.executor.snapshot().instanceId === holder ? other : one;

    for (const fn of functions) {
      (await executor.acquire(fn, { signal: AbortSignal.timeout(patiently.timeout) })).release();
    }
    expect(one.pods.loads).toMatchObject([{ function: "a" }, { function: "b" }]);
  });

  it("tells callers of a quota's refusal, and serves them once there is room", async () => {
    const tenant = await createTenant();
    const quota = tenant.named("pods");
    await kube.create(QUOTA, { metadata: quota, spec: { hard: { pods: "1" } } });
    await vi.waitUntil(async () => (await kube.get(QUOTA, quota)).status?.used, patiently);
    await tenant.addEnvironment({ poolsize: 1 });
    const [first, second] = [await tenant.addFunction("a"), await tenant.addFunction("b")];
    const { network } = await runPods([tenant]);
    const { call } = await startExecutor([tenant], { network });
    const served = await call(first);

    await expect(call(second)).rejects.toMatchObject({
      code: "cluster_refused",
      phase: "provision",
      message: expect.stringContaining("exceeded quota: pods"),
    });
    expect(await call(first)).toEqual(served);

    await kube.patch(QUOTA, quota, { spec: { hard: { pods: "5" } } });
    await expect.poll(() => call(second), patiently).toMatchObject({ function: "b" });
  });
});

describe("under load", () => {
  async function serveUnderLoad() {
    const tenant = await serveTenant();
    const hello = await tenant.addFunction("hello", { requestsPerPod: 3 });
    const first = await tenant.call(hello);
    const load = steadyLoad([20, 50, 300].map((delayMs) => () => tenant.call(hello, delayMs)));
    return { ...tenant, hello, first, load };
  }

  it("an edit of a Function replaces its pod, and fails no request", async () => {
    const { hello, first, load, claimed } = await serveUnderLoad();
    for (const functionTimeout of [61, 62, 63]) {
      const { metadata } = await kube.patch(kinds.Function, hello, { spec: { functionTimeout } });
      const labels = { [keys.functionGeneration]: String(metadata.generation) };
      await expect.poll(claimed, patiently).toMatchObject([{ metadata: { labels } }]);
    }
    await expect.poll(() => load.answers.at(-1)?.pod, patiently).toBe(namesOf(await claimed())[0]);
    expect(await load.stop()).toEqual([]);
    expect(load.answers.at(-1).pod).not.toBe(first.pod);
  });

  it("an edit of an Environment replaces all of its pods, and fails no request", async () => {
    const { named, load, list, claimed } = await serveUnderLoad();
    const [before] = await list(kinds.Deployment);
    const spec = { runtime: { image: "node-env:2" }, poolsize: 3 };
    await kube.patch(kinds.Environment, named("node"), { spec });

    const images = async () => imagesOf(await list(kinds.Pod));
    await expect.poll(images, patiently).toEqual(Array(4).fill("node-env:2"));
    await vi.waitFor(
      async () => expect(namesOf(await claimed())).toEqual([load.answers.at(-1).pod]),
      patiently,
    );
    expect(await load.stop()).toEqual([]);
    expect(await list(kinds.Deployment)).toMatchObject([
      { metadata: { uid: before.metadata.uid } },
    ]);
  });

  it.each([
    { kind: "Function", name: "hello", code: "unknown_function", podsLeft: 2 },
    { kind: "Environment", name: "node", code: "unknown_environment", podsLeft: 0 },
  ])("a deleted $kind lets running requests end, and refuses new ones", async (deleted) => {
    const { named, hello, first, load, list, claimed, executor } = await serveUnderLoad();
    const running = await executor.acquire(hello);
    const holder = executor
      .snapshot()
      .functions[0].services.find(({ address }) => address === running.address);
    await kube.delete(kinds[deleted.kind], named(deleted.name));

    await vi.waitUntil(() => load.failures.length > 0, patiently);
    expect(new Set((await load.stop()).map(({ code }) => code))).toEqual(new Set([deleted.code]));
    await executor.settled();
    await expect.poll(async () => namesOf(await claimed()), patiently).toEqual([holder.name]);
    const response = await fetch(`http://${running.address}/`);
    expect(await response.json()).toEqual({ ...first, pod: holder.name });

    running.release();
    await expect.poll(claimed, patiently).toEqual([]);
    await expect.poll(() => list(kinds.Pod), patiently).toHaveLength(deleted.podsLeft);
  });
});

it("loads an infinite Environment's functions into one pod, which an edit replaces", async () => {
  const environment = { allowedFunctionsPerContainer: "infinite" };
  const { addFunction, call, list, pods, executor, start } = await serveTenant({ environment });
  const functions = await Promise.all(["a", "b", "c"].map((name) => addFunction(name)));
  const podNames = async () => namesOf(await list(kinds.Pod));

  const answers = await Promise.all(functions.map((fn) => call(fn)));
  const { pod } = answers[0];
  expect(answers).toMatchObject(functions.map(({ name }) => ({ pod, function: name })));
  await expect.poll(podNames, patiently).toEqual([pod]);

  const load = steadyLoad(functions.map((fn) => () => call(fn, 20)));
  await kube.patch(kinds.Function, functions[0], { spec: { functionTimeout: 61 } });
  await expect.poll(podNames, patiently).toEqual([expect.not.stringMatching(pod)]);
  expect(await load.stop()).toEqual([]);

  const replaced = await Promise.all(functions.map((fn) => call(fn)));
  const loads = pods.loads.length;
  await executor.stop();
  const next = await start();
  expect(await Promise.all(functions.map((fn) => next.call(fn)))).toEqual(replaced);
  expect(pods.loads).toHaveLength(loads);
});

it("reaches each pod through a Service of its own, which goes with the pod", async () => {
  const options = { types: [poolmgr({ servicePerPod: true })] };
  const { addFunction, executor, list, claimed, namespace, pods } = await serveTenant({ options });
  const hello = await addFunction("hello", { idletimeout: 1 });
  const leases = await Promise.all([executor.acquire(hello), executor.acquire(hello)]);

  const services = await list(kinds.Service);
  const selected = [];
  for (const { metadata, spec } of services) {
    const selector = new URLSearchParams(spec.selector).toString();
    const [pod, ...others] = await list(kinds.Pod, decodeURIComponent(selector));
    expect(others).toEqual([]);
    const { port } = pods.network.resolve({ host: `${metadata.name}.${namespace}`, port: 8888 });
    expect(leases.map(({ address }) => address)).toContain(`127.0.0.1:${port}`);
    const answer = await (await fetch(`http://127.0.0.1:${port}/`)).json();
    expect(answer).toMatchObject({ pod: pod.metadata.name, function: "hello" });
    selected.push(pod);
  }
  expect(selected).toHaveLength(2);
  expect(namesOf(selected)).toEqual(namesOf(await claimed()));

  for (const lease of leases) lease.release();
  await expect.poll(() => list(kinds.Service), patiently).toEqual([]);
});

describe("the fetcher's account", () => {
  const may = (home, namespace, resource) =>
    cluster.kubectl([
      ...["auth", "can-i", "get", resource, `--namespace=${namespace}`],
      `--as=system:serviceaccount:${home}:fission-fetcher`,
    ]);

  it("is created where it is missing, with access to Packages and Secrets", async () => {
    const { namespace, unclaimed } = await serveTenant({ environment: { poolsize: 1 } });
    await expect
      .poll(unclaimed, patiently)
      .toMatchObject([{ spec: { serviceAccountName: "fission-fetcher" } }]);
    expect(await may(namespace, namespace, "packages.fission.io")).toBe("yes\n");
    expect(await may(namespace, namespace, "secrets")).toBe("yes\n");
  });

  it("is asked for by name where the executor may not create it", async () => {
    const tenant = await createTenant();
    const { namespace } = tenant;
    const role = await kube.get(kinds.Role, tenant.named(ROLE));
    const rules = role.rules.filter(({ resources }) => !resources.includes("roles"));
    await kube.patch(kinds.Role, role.metadata, { rules });
    await tenant.addEnvironment();
    const hello = await tenant.addFunction("hello");
    const { network } = await runPods([tenant]);
    const { call } = await startExecutor([tenant], { network });

    await expect(call(hello)).rejects.toMatchObject({
      code: "permission_denied",
      reason:
        `ServiceAccount ${namespace}/fission-fetcher must exist, with a Role and RoleBinding in ` +
        `namespace ${namespace} that let it get packages, get secrets, get configmaps, get ` +
        "serviceaccounts, get pods, create events, and the executor may not see to that: " +
        `create Role ${namespace}/fnexec-fetcher: ` +
        `roles.rbac.authorization.k8s.io is forbidden: User "${account.user}" cannot create ` +
        `resource "roles" in API group "rbac.authorization.k8s.io" in the namespace "${namespace}"`,
    });
    expect(await tenant.list(kinds.Deployment)).toEqual([]);

    await account.grant(namespace);
    await expect.poll(() => call(hello), patiently).toMatchObject({ function: "hello" });
  });

  it("reads from `default` when that is mapped to a function namespace", async () => {
    const [source, home] = [await createTenant({ namespace: "default" }), await createTenant()];
    const everything = "functions.fission.io,environments.fission.io,packages.fission.io";
    onTestFinished(async () => {
      await cluster.kubectl([
        "-n",
        "default",
        "delete",
        `${everything},roles,rolebindings`,
        "--all",
      ]);
    });
    await source.addEnvironment();
    const hello = await source.addFunction("hello");
    const { network } = await runPods([home]);
    const { call } = await startExecutor([source], { network, functionNamespace: home.namespace });

    const { pod } = await call("hello");
    await expect.poll(async () => namesOf(await home.claimed()), patiently).toEqual([pod]);
    expect(await source.list(kinds.Pod)).toEqual([]);
    expect(await may(home.namespace, "default", "packages.fission.io")).toBe("yes\n");
    // Kubernetes would take an owner in another namespace for gone, and collect the pool.
    const [pool] = await home.list(kinds.Deployment);
    expect(pool.metadata.ownerReferences).toBeUndefined();

    await kube.delete(kinds.Function, hello);
    await kube.delete(kinds.Environment, source.named("node"));
    await expect.poll(() => home.list(kinds.Deployment), patiently).toEqual([]);
    await expect.poll(() => home.list(kinds.Pod), patiently).toEqual([]);
  });
});
