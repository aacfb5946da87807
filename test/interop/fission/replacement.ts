import { execFile, execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { deriveSigningKey, kinds, signRequest } from "@fnexec/core";
import type { Deployment, Draft } from "@fnexec/core";
import type { TestNode } from "@fnexec/test-cluster";
import { DEPLOY_DIR, SERVER_DIR, importServerImage } from "../../node/server-image.ts";
import { inputs } from "./inputs.ts";
import type { Installation } from "./installation.ts";
import { FUNCTION_NAMESPACE, SYSTEM_NAMESPACE, deploymentIn, parseManifests } from "./manifests.ts";

/** The chart's account if the chart was given, and otherwise one with exactly our Role. */
const ACCOUNT = {
  namespace: SYSTEM_NAMESPACE,
  name: inputs.chart ? "fission-executor" : "fnexec-executor",
};

/** executor-server in the place of Fission's executor. */
export class Replacement {
  readonly #fission: Installation;
  readonly #image: string;

  private constructor(fission: Installation, image: string) {
    this.#fission = fission;
    this.#image = image;
  }

  /** Makes the image and the account. Fission's executor is left as it is. */
  static async prepare(fission: Installation): Promise<Replacement> {
    if (!inputs.chart) {
      await fission.node.apply(
        await readFile(join(DEPLOY_DIR, "role.yaml"), "utf8"),
        FUNCTION_NAMESPACE,
      );
      const apiGroup = "rbac.authorization.k8s.io";
      await fission.apply([
        { apiVersion: "v1", kind: "ServiceAccount", metadata: ACCOUNT },
        {
          apiVersion: `${apiGroup}/v1`,
          kind: "RoleBinding",
          metadata: { namespace: FUNCTION_NAMESPACE, name: ACCOUNT.name },
          roleRef: { apiGroup, kind: "Role", name: "fnexec-executor" },
          subjects: [{ kind: "ServiceAccount", ...ACCOUNT }],
        },
      ]);
    }
    return new Replacement(fission, await serverImage(fission.node));
  }

  /** Fission's executor Deployment, after the shipped post-renderer. */
  deployment(variables: Record<string, string> = {}): Draft<Deployment> {
    const original = this.#fission.deployment("executor", variables);
    delete original.metadata.namespace; // As in the chart.
    const rendered = execFileSync(join(DEPLOY_DIR, "fission/post-render.sh"), [this.#image], {
      input: JSON.stringify(original),
      encoding: "utf8",
    });
    const deployment = deploymentIn(parseManifests(rendered), "executor");
    deployment.spec.template.spec.serviceAccountName = ACCOUNT.name;
    return deployment;
  }

  /** The running executor's state, as JSON. */
  async debugInfo(): Promise<string> {
    return (await this.request({ method: "GET", path: "/v2/debugInfo" })).text();
  }

  /** Calls the running executor as Fission's router does. */
  async request(content: { method: string; path: string; body?: string }): Promise<Response> {
    const name = { namespace: SYSTEM_NAMESPACE, name: "fission-internal-auth" };
    const { data } = await this.#fission.node.kube.get(kinds.Secret, name);
    const headers = signRequest(deriveSigningKey(atob(data?.secret ?? ""), "executor"), content);
    return fetch(this.#fission.urlOf("executor") + content.path, { ...content, headers });
  }

  /** The sum of the running executor's series that have this name, and `label` among their labels. */
  async metric(name: string, label: string): Promise<number> {
    const podIp = ["-l", "svc=executor", "-o", "jsonpath={..podIP}"];
    const address = await this.#fission.kubectl("get", "pods", ...podIp);
    const page = await (await fetch(`http://${address}:8080/metrics`)).text();
    const lines = page.split("\n").filter((it) => it.startsWith(`${name}{`) && it.includes(label));
    return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }

  /** Runs `--plan` from outside the cluster, with the variables of the executor that runs now. */
  async plan(): Promise<string> {
    const listing = await this.#fission.kubectl("set", "env", "deployment/executor", "--list");
    const env = Object.fromEntries(
      [...listing.matchAll(/^(\w+)=(.*)$/gm)].map(([, name = "", value]) => [name, value]),
    );
    const kubeconfig = await this.#fission.node.kubeconfigFor(ACCOUNT);
    const args = ["--kubeconfig", kubeconfig, "--replace-fission", "--plan"];
    const main = join(SERVER_DIR, "dist/main.js");
    return (await promisify(execFile)(process.execPath, [main, ...args], { env })).stdout;
  }
}

/** Packs the image, unless an earlier file of the suite did. */
async function serverImage(node: TestNode): Promise<string> {
  const note = join(node.stateDir, "executor-server.image");
  if (!existsSync(note)) await writeFile(note, await importServerImage(node));
  return readFile(note, "utf8");
}
