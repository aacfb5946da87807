import { isPodReady, kinds, ownNaming } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { poolmgr } from "@fnexec/poolmgr";
import { currentCluster, simulatePods } from "@fnexec/test-cluster";
import { injectFaults } from "@fnexec/testing";
import { expect, onTestFinished } from "vitest";
import { createExecutorAccount } from "./shipped-role.ts";

export const cluster = await currentCluster();
export const account = await createExecutorAccount(cluster);
export const { kube } = cluster;
export const { keys } = ownNaming("fnexec");
export const patiently = { timeout: 60_000, interval: 100 };

export const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort();
export const execution = (fields) => ({ InvokeStrategy: { ExecutionStrategy: fields } });

/** A namespace for one test, in which the executor's account has the shipped Role. */
export async function createTenant({ namespace = "", granted = true } = {}) {
  if (!namespace) {
    namespace = await cluster.createNamespace("tenant");
    onTestFinished(() => cluster.deleteNamespace(namespace));
  }
  if (granted) await account.grant(namespace);
  const named = (name) => ({ namespace, name });
  const list = async (kind, labelSelector = "") =>
    (await kube.list(kind, { namespace, labelSelector })).items.filter(
      ({ metadata }) => !metadata.deletionTimestamp,
    );
  return {
    namespace,
    named,
    /** Leaves out what is being deleted. */
    list,
    unclaimed: async () => (await list(kinds.Pod, `${keys.pooled}=true`)).filter(isPodReady),
    claimed: () => list(kinds.Pod, `${keys.pooled}=false`),
    /** The pods whose load has been written down, for the next instance to adopt. */
    recorded: () => list(kinds.Pod, `${keys.served}=true`),

    /** With a Package of the same name. */
    async addEnvironment(this: void, spec = {}, { name = "node", labels = {} } = {}) {
      const metadata = { ...named(name), labels };
      const deployment = { type: "literal", literal: btoa("simulated pods run no code") };
      await kube.create(kinds.Package, {
        metadata,
        spec: { environment: named(name), deployment },
      });
      const built = { status: { buildstatus: "none" } };
      await kube.patch(kinds.Package, metadata, built, { subresource: "status" });
      const defaults = { version: 3, runtime: { image: "node-env:1" }, poolsize: 2 };
      return kube.create(kinds.Environment, { metadata, spec: { ...defaults, ...spec } });
    },

    /** Resolves to the name by which it is called. */
    async addFunction(this: void, name, spec = {}, { environment = "node", labels = {} } = {}) {
      await kube.create(kinds.Function, {
        metadata: { ...named(name), labels },
        spec: {
          environment: named(environment),
          package: { packageref: named(environment) },
          ...execution({ ExecutorType: "poolmgr" }),
          ...spec,
        },
      });
      return named(name);
    },
  };
}

/** Plays the tenants' pods. The test fails if one is asked to load a second function. */
export async function runPods(tenants, options = {}) {
  const namespaces = tenants.map(({ namespace }) => namespace);
  // A deleted pod serves on for a while, as its drain hook makes a real one do.
  const pods = await simulatePods(cluster, { namespaces, stopMs: 1000, ...options });
  onTestFinished(async () => {
    await pods.stop();
    expect(pods.refusedLoads).toEqual([]);
  });
  return pods;
}

/** Starts an executor on the account's credentials. Default: poolmgr alone. */
export async function startExecutor(tenants, options = {}) {
  const api = injectFaults(account.kube);
  const namespaces = tenants.map(({ namespace }) => namespace);
  const executor = createExecutor({ kube: api, namespaces, types: [poolmgr()], ...options });
  const heard = { warning: [], orphan: [] };
  executor.on("warning", ({ message }) => heard.warning.push(message));
  executor.on("orphan", (orphan) => heard.orphan.push(orphan));
  onTestFinished(() => executor.stop({ drainTimeoutMs: 0 }));
  await executor.start();
  await executor.settled();
  return {
    executor,
    api,
    heard,
    writes: () => api.calls.filter(({ write }) => write),
    /** Resolves to `{ pod, function, functionUid }`. */
    async call(this: void, fn, delayMs = 0) {
      const response = await executor.fetch(fn, `/?delayMs=${delayMs}`);
      const text = await response.text();
      if (!response.ok) throw new Error(`${response.status}: ${text}`);
      return JSON.parse(text);
    },
  };
}

/** A tenant with the Environment `node`, its pods and its executor. */
export async function serveTenant({ environment = {}, simulation = {}, options = {} } = {}) {
  const tenant = await createTenant();
  await tenant.addEnvironment(environment);
  const pods = await runPods([tenant], simulation);
  const start = (changes = {}) =>
    startExecutor([tenant], { network: pods.network, ...options, ...changes });
  return { ...tenant, ...(await start()), pods, start };
}
