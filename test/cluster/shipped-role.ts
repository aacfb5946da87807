import { readFile } from "node:fs/promises";
import { kinds } from "@fnexec/core";
import { connectKube } from "@fnexec/kube";
import type { TestCluster } from "@fnexec/test-cluster";
import { vi } from "vitest";

export const ROLE = "fnexec-executor";
const ROLE_FILE = new URL("../../examples/executor-server/deploy/role.yaml", import.meta.url);

/** A ServiceAccount with no rights but the shipped Role, in the namespaces that it is granted in. */
export async function createExecutorAccount(cluster: TestCluster) {
  const account = { namespace: await cluster.createNamespace("account"), name: "default" };
  const kubeconfig = await cluster.kubeconfigFor(account);
  const kube = await connectKube({ kubeconfig });
  const binding = JSON.stringify({
    apiVersion: kinds.RoleBinding.apiVersion,
    kind: "RoleBinding",
    metadata: { name: ROLE },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: ROLE },
    subjects: [{ kind: "ServiceAccount", ...account }],
  });
  return {
    kube,
    kubeconfig,
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    /** Resolves to the client, when the API server honours the Role there. */
    async grant(this: void, namespace: string) {
      await cluster.apply(`${await readFile(ROLE_FILE, "utf8")}\n---\n${binding}`, namespace);
      await vi.waitFor(() => kube.list(kinds.Pod, { namespace }), { timeout: 60_000 });
      return kube;
    },
  };
}
