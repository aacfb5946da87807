import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ignoring, kinds } from "@fnexec/core";
import type { Deployment, Draft, Pod } from "@fnexec/core";
import { currentNode } from "@fnexec/test-cluster";
import type { TestNode } from "@fnexec/test-cluster";
import { expect, vi } from "vitest";
import { fissionImages } from "./images.ts";
import { checkInputs, inputs } from "./inputs.ts";
import { FUNCTION_NAMESPACE, SYSTEM_NAMESPACE } from "./manifests.ts";
import { deploymentIn, fissionManifests, setVariables } from "./manifests.ts";
import type { Manifest } from "./manifests.ts";

/** For `expect.poll` and, in hooks, `vi.waitFor`: real pods on a busy machine. */
export const PATIENTLY = { timeout: 120_000, interval: 500 };

/** Fission on the test node. The files of the suite share one, and each brings its own executor. */
export class Installation {
  readonly node: TestNode;

  private constructor(node: TestNode) {
    this.node = node;
  }

  /** Installs all but the executor and the router, unless an earlier file did. */
  static async start(): Promise<Installation> {
    checkInputs();
    const fission = new Installation(await currentNode());
    const { kube, importImage } = fission.node;
    const name = SYSTEM_NAMESPACE;
    if (await ignoring(kube.get(kinds.Namespace, { name }), "not_found")) return fission;

    for (const image of await fissionImages()) await importImage(image);
    await kube.create(kinds.Namespace, { metadata: { name } });
    const manifests = fissionManifests();
    const later = [deploymentIn(manifests, "executor"), deploymentIn(manifests, "router")];
    await fission.apply(manifests.filter((it) => !later.includes(it as Draft<Deployment>)));
    await fission.kubectl(
      "wait",
      "--for=condition=Available",
      "deployments",
      "--all",
      "--timeout=3m",
    );
    return fission;
  }

  /** Fission's Deployment of that name, with some variables changed. */
  static deployment(name: string, variables: Record<string, string> = {}): Draft<Deployment> {
    const deployment = deploymentIn(fissionManifests(), name);
    setVariables(deployment, variables);
    for (const container of deployment.spec.template.spec.containers) {
      // The chart asks for none, and a pod that asks for none starves while others start.
      container.resources = { requests: { cpu: "300m" } };
    }
    return deployment;
  }

  async apply(manifests: (Manifest | Draft<Deployment>)[]): Promise<void> {
    const items = manifests.map((it) => ({
      ...it,
      metadata: { namespace: SYSTEM_NAMESPACE, ...it.metadata },
    }));
    // On the client's side, as Helm 3 does: fields that are no longer listed are removed.
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    await this.node.kubectl(["apply", "-f", "-"], list);
  }

  /** Resolves when only the new pod is left, and its Service leads to it. */
  async rollOut(deployment: Draft<Deployment>): Promise<void> {
    const name = deployment.metadata.name ?? "";
    await this.apply([deployment]);
    await this.kubectl("rollout", "status", `deployment/${name}`, "--timeout=3m");
    await vi.waitFor(async () => expect(await this.#pods(name)).toHaveLength(1), PATIENTLY);
    const probe = () => fetch(`${this.urlOf(name)}/readyz`, { signal: AbortSignal.timeout(2000) });
    await vi.waitFor(async () => expect((await probe()).status).toBe(200), PATIENTLY);
  }

  async remove(name: string): Promise<void> {
    await this.kubectl("delete", "deployment", name, "--ignore-not-found");
    await vi.waitFor(async () => expect(await this.#pods(name)).toEqual([]), PATIENTLY);
  }

  urlOf(service: string): string {
    return `http://${service}.${SYSTEM_NAMESPACE}`;
  }

  /** Runs Fission's CLI. */
  async cli(...args: string[]): Promise<string> {
    const env = { KUBECONFIG: this.node.kubeconfig, HOME: this.node.stateDir };
    const scoped = [...args, "--namespace", FUNCTION_NAMESPACE];
    return (await promisify(execFile)(inputs.cli, scoped, { env })).stdout;
  }

  /** Runs kubectl in Fission's own namespace. */
  kubectl(...args: string[]): Promise<string> {
    return this.node.kubectl(["--namespace", SYSTEM_NAMESPACE, ...args]);
  }

  logsOf(name: string): Promise<string> {
    return this.kubectl("logs", `--selector=svc=${name}`, "--tail=-1");
  }

  /** What to look at after a failure. */
  async describe(): Promise<string> {
    const objects = "pods,deployments,services,hpa,functions.fission.io";
    const tail = (name: string) => this.kubectl("logs", `--selector=svc=${name}`, "--tail=30");
    const listing = this.node.kubectl(["get", objects, "--all-namespaces", "-o", "wide"]);
    return (await Promise.all([listing, tail("executor"), tail("router")])).join("\n");
  }

  async #pods(name: string): Promise<Pod[]> {
    const selector = { namespace: SYSTEM_NAMESPACE, labelSelector: `svc=${name}` };
    return (await this.node.kube.list(kinds.Pod, selector)).items;
  }
}
