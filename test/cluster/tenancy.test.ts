import { container } from "@fnexec/container";
import { kinds } from "@fnexec/core";
import { poolmgr } from "@fnexec/poolmgr";
import { expect, it, onTestFinished, vi } from "vitest";
import { ROLE } from "./shipped-role.ts";
import { account, cluster, createTenant, kube, namesOf, patiently } from "./tenant.ts";
import { runPods, startExecutor } from "./tenant.ts";

const READ = ["get", "list", "watch"];
const FISSION_KINDS = [
  "functions",
  "environments",
  "packages",
  "functionversions",
  "functionaliases",
];

/** Gives the account what Fission's chart grants cluster-wide in `dynamic`, of what we use. */
async function grantClusterWide(name) {
  const apiGroup = "rbac.authorization.k8s.io";
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
  const rules = [
    { apiGroups: ["fission.io"], resources: [...FISSION_KINDS, "fissiontenants"], verbs: READ },
    { apiGroups: ["fission.io"], resources: ["functions", "functions/status"], verbs: ["patch"] },
    { apiGroups: [""], resources: ["pods", "services"], verbs: READ },
    { apiGroups: ["apps"], resources: ["deployments"], verbs: READ },
  ];
  const roleRef = { apiGroup, kind: "ClusterRole", name };
  const subjects = [{ apiGroup, kind: "User", name: account.user }];
  await cluster.apply(JSON.stringify({ ...common, kind: "ClusterRole", rules }));
  await cluster.apply(JSON.stringify({ ...common, kind: "ClusterRoleBinding", roleRef, subjects }));
  onTestFinished(() => cluster.kubectl(["delete", "clusterrole,clusterrolebinding", name]));
  await vi.waitFor(() => account.kube.list(kinds.FissionTenant, {}), patiently);
}

async function enable({ namespace }) {
  await kube.create(kinds.FissionTenant, { metadata: { name: namespace }, spec: { namespace } });
}
const disable = ({ namespace }) => kube.delete(kinds.FissionTenant, { name: namespace });

it("tenants join and leave within the grants of the mode `dynamic`", async () => {
  const [prompt, late] = [await createTenant(), await createTenant({ granted: false })];
  await grantClusterWide(prompt.namespace);
  for (const tenant of [prompt, late]) {
    // Fission's tenant controller makes this account.
    await kube.create(kinds.ServiceAccount, { metadata: tenant.named("fission-fetcher") });
    await tenant.addEnvironment({ poolsize: 1 });
    await kube.create(kinds.Secret, { metadata: tenant.named("key"), data: { key: btoa("1") } });
    await tenant.addFunction("hello", { secrets: [tenant.named("key")] });
    await enable(tenant);
  }
  onTestFinished(() => disable(prompt));
  const { network } = await runPods([prompt, late]);
  const types = [poolmgr(), container()];
  const options = { tenancy: "dynamic", finalizer: true, types, network };
  const { executor, call, heard } = await startExecutor([], options);
  const fn = late.named("hello");
  const whenServed = (isServed) =>
    vi.waitUntil(
      () => executor.snapshot().namespaces.includes(late.namespace) === isServed,
      patiently,
    );

  await call(prompt.named("hello"));
  await expect(call(fn)).rejects.toMatchObject({
    code: "namespace_not_served",
    retryable: true,
    message: expect.stringContaining("cannot list resource"),
  });

  await account.grant(late.namespace);
  await whenServed(true);
  const first = await call(fn);
  await kube.patch(kinds.Secret, late.named("key"), { data: { key: btoa("2") } });
  await vi.waitFor(async () => expect((await call(fn)).pod).not.toBe(first.pod), patiently);
  const { pod } = await call(fn);
  await vi.waitFor(async () => expect(namesOf(await late.recorded())).toEqual([pod]), patiently);

  await disable(late);
  await whenServed(false);
  await enable(late);
  await whenServed(true);
  await executor.settled();
  expect((await call(fn)).pod).toBe(pod);

  // Fission removes a tenant's grants before the tenant itself.
  await kube.delete(kinds.RoleBinding, late.named(ROLE));
  await disable(late);
  await whenServed(false);
  expect(namesOf(await late.claimed())).toContain(pod);
  expect((await kube.get(kinds.Function, fn)).metadata.finalizers).toHaveLength(1);
  await kube.delete(kinds.Function, fn);
  const functions = async () =>
    (await kube.list(kinds.Function, { namespace: late.namespace })).items;
  await vi.waitFor(async () => expect(await functions()).toEqual([]), patiently);
  await kube.delete(kinds.Function, prompt.named("hello"));
  await vi.waitFor(async () => expect(await prompt.claimed()).toEqual([]), patiently);
  expect(heard.warning.filter((it) => !it.includes("cannot join yet"))).toEqual([]);
});
