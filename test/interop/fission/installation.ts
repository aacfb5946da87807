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

/** The names of the webhook's Deployment, certificate and registrations. */
const WEBHOOK = /^webhook$|webhook-certs$|-webhooks$/;

/** Fission on the test node. The files of the suite share one, and each brings its own executor. */
export class Installation {
  readonly node: TestNode;
  #manifests = fissionManifests();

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
    await fission.#install(fission.#manifests);
    return fission;
  }

  /**
   * Changes the chart's values, as `helm upgrade` does. The executor and the router follow at their
   * next `rollOut`. A file that calls this must call it again at its end, with no values.
   */
  async upgrade(...chartValues: string[]): Promise<void> {
    const before = this.#manifests;
    this.#manifests = fissionManifests(chartValues);
    const kept = new Set(this.#manifests.map(identityOf));
    const dropped = before.filter((it) => !kept.has(identityOf(it)));
    // Each rendering has a new certificate authority, which the running webhook would not know.
    await this.#install(this.#manifests.filter((it) => !WEBHOOK.test(it.metadata.name ?? "")));
    if (dropped.length > 0) await this.node.kubectl(["delete", "-f", "-"], listOf(dropped));
  }

  /** Fission's Deployment of that name, with some variables changed. */
  deployment(name: string, variables: Record<string, string> = {}): Draft<Deployment> {
    const deployment = structuredClone(deploymentIn(this.#manifests, name));
    setVariables(deployment, variables);
    for (const container of deployment.spec.template.spec.containers) {
      // The chart asks for none, and a pod that asks for none starves while others start.
      container.resources = { requests: { cpu: "300m" } };
    }
    return deployment;
  }

  async apply(manifests: (Manifest | Draft<Deployment>)[]): Promise<void> {
    // On the client's side, as Helm 3 does: fields that are no longer listed are removed.
    await this.node.kubectl(["apply", "-f", "-"], listOf(manifests));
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
  cli(...args: string[]): Promise<string> {
    return this.cliIn(FUNCTION_NAMESPACE, ...args);
  }

  async cliIn(namespace: string, ...args: string[]): Promise<string> {
    const env = { KUBECONFIG: this.node.kubeconfig, HOME: this.node.stateDir };
    const scoped = [...args, "--namespace", namespace];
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

  async #install(manifests: Manifest[]): Promise<void> {
    const isLater = ({ kind, metadata: { name } }: Manifest) =>
      kind === "Deployment" && (name === "executor" || name === "router");
    const now = manifests.filter((it) => !isLater(it));
    await this.apply(now);
    for (const { metadata } of now.filter((it) => it.kind === "Deployment")) {
      await this.kubectl("rollout", "status", `deployment/${metadata.name}`, "--timeout=3m");
    }
  }

  async #pods(name: string): Promise<Pod[]> {
    const selector = { namespace: SYSTEM_NAMESPACE, labelSelector: `svc=${name}` };
    return (await this.node.kube.list(kinds.Pod, selector)).items;
  }
}

function identityOf({ kind, metadata }: Manifest): string {
  return JSON.stringify([kind, metadata.namespace, metadata.name]);
}

function listOf(manifests: (Manifest | Draft<Deployment>)[]): string {
  const items = manifests.map((it) => ({
    ...it,
    metadata: { namespace: SYSTEM_NAMESPACE, ...it.metadata },
  }));
  return JSON.stringify({ apiVersion: "v1", kind: "List", items });
}
