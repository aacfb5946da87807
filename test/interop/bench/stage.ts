import { setTimeout as delay } from "node:timers/promises";
import { isPodReady, kinds } from "@fnexec/core";
import type { Deployment, Pod, PodSpec } from "@fnexec/core";
import { until } from "../../../tools/bench/src/rig/until.ts";
import { Functions } from "../fission/functions.ts";
import { IMAGES } from "../fission/images.ts";
import type { Installation } from "../fission/installation.ts";
import { FUNCTION_NAMESPACE as namespace, SYSTEM_NAMESPACE } from "../fission/manifests.ts";
import { PodLog } from "./pod-log.ts";
import { timeCall } from "./timed-calls.ts";

export const POOL_SIZE = 3;
/** With Fission's own pods and CoreDNS, the 30 that a small node can run. */
const MOST_PODS = 25;
/** For the executor and the router to hear of what the benchmark has seen. */
const QUIET_MS = 500;
const BARE_POD_POLL_MS = 20;
const BARE_POD_LIMIT_MS = 60_000;
/** The interop suite's is shorter, and the router would give up on a slow cold start. */
const DEFAULT_TIMEOUT = ["--fntimeout", "60"];

/** Prepares the functions' namespace for each row, under whichever executor runs. */
export class Stage {
  readonly pods: PodLog;
  readonly #fission: Installation;
  readonly #functions: Functions;
  readonly #routerUrl: string;
  #created = 0;

  private constructor(fission: Installation, routerUrl: string) {
    this.pods = new PodLog(fission.node.kube);
    this.#fission = fission;
    this.#functions = new Functions(fission);
    this.#routerUrl = routerUrl;
  }

  static async start(fission: Installation): Promise<Stage> {
    const metadata = { namespace, name: "pods" };
    await fission.apply([
      { apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard: { pods: MOST_PODS } } },
    ]);
    // By its address, so that no DNS lookup is timed.
    const router = { namespace: SYSTEM_NAMESPACE, name: "router" };
    const { spec } = await fission.node.kube.get(kinds.Service, router);
    const stage = new Stage(fission, `http://${spec.clusterIP}`);
    await stage.pods.start();
    await stage.#functions.setSecret("first");
    return stage;
  }

  /** From here on, a wait for a pod may be the quota's doing and not the executor's. */
  get isAtQuota(): boolean {
    return this.pods.present.length >= MOST_PODS;
  }

  urlOf(name: string, workMs = 0): string {
    return `${this.#routerUrl}/${name}?workMs=${workMs}`;
  }

  async createPool(): Promise<void> {
    const flags = ["--image", IMAGES.nodeEnv, "--poolsize", `${POOL_SIZE}`, "--graceperiod", "1"];
    await this.#fission.cli("env", "create", "--name", "node", ...flags);
  }

  deletePool(): Promise<void> {
    return this.#functions.deleteEverything();
  }

  /** Resolves to their names, once they are built and routed. None has been called. */
  async createFunctions(
    count: number,
    type: "poolmgr" | "newdeploy",
    ...flags: string[]
  ): Promise<string[]> {
    const names = Array.from({ length: count }, () => `${type}-${++this.#created}`);
    const all = [...DEFAULT_TIMEOUT, ...flags];
    await Promise.all(
      names.map((name) => this.#functions.create({ name, type, language: "node" }, ...all)),
    );
    await until("the packages are built", async () =>
      (await this.#functions.list(kinds.Package)).every(
        ({ status }) => status?.buildstatus === "succeeded" || status?.buildstatus === "none",
      ),
    );
    for (const name of names) await until(`${name} is routed`, () => this.#isRouted(name));
    return names;
  }

  /** With their pods, which Fission's executor would keep until they fall idle. */
  async deleteFunctions(): Promise<void> {
    const resources = "httptriggers.fission.io,functions.fission.io,packages.fission.io";
    await this.#fission.node.kubectl(["delete", resources, "--all", "-n", namespace]);
    await until("the functions' pods are gone", async () => {
      if (!this.pods.present.some(hasFunction)) return true;
      await this.#fission.node.kubectl(["delete", "pods", "-l", "functionName", "-n", namespace]);
      return false;
    });
  }

  functionDeployments(): Promise<Deployment[]> {
    return this.#functions.list(kinds.Deployment, "executorType=newdeploy");
  }

  /**
   * Creates a pod that no executor knows, and times it until its function answers. It is asked
   * directly, ready or not, from the moment that the watch shows its IP.
   */
  async timeBarePod(spec: PodSpec): Promise<number> {
    const name = `bare-${++this.#created}`;
    const metadata = { namespace, name, labels: { functionName: name } };
    const startedAt = performance.now();
    await this.#fission.node.kube.create(kinds.Pod, { metadata, spec });
    while (performance.now() - startedAt < BARE_POD_LIMIT_MS) {
      const ip = this.pods.present.find((it) => it.metadata.name === name)?.status?.podIP;
      const answer = ip && (await timeCall(`http://${ip}:8888/`).catch(() => undefined));
      if (answer) return answer.firstByteAt - startedAt;
      await delay(BARE_POD_POLL_MS);
    }
    throw new Error(`${name} did not answer`);
  }

  /** Does what the executor's reaper would, without the wait for it. */
  async scaleToZero(): Promise<void> {
    for (const { metadata } of await this.functionDeployments()) {
      await this.#fission.node.kube.patch(kinds.Deployment, metadata, { spec: { replicas: 0 } });
    }
    await until("the functions' pods are gone", () => !this.pods.present.some(hasFunction));
    await until("the functions are at zero", async () =>
      (await this.functionDeployments()).every(({ status }) => !status?.replicas),
    );
  }

  /** Resolves when the pool has just its size, and for a while no pod has been starting or ending. */
  async untilAtRest(): Promise<void> {
    let busyAt = performance.now();
    await until("the pool is at rest", () => {
      const pods = this.pods.present;
      const isFull = pods.filter((pod) => !hasFunction(pod)).length === POOL_SIZE;
      if (!isFull || !pods.every(isPodReady)) busyAt = performance.now();
      return performance.now() - busyAt > QUIET_MS;
    });
  }

  /** The routes take only GET, so the router refuses this request without calling anything. */
  async #isRouted(name: string): Promise<boolean> {
    const response = await fetch(this.urlOf(name), { method: "DELETE" });
    await response.text();
    return response.status === 405;
  }
}

function hasFunction({ metadata }: Pod): boolean {
  return ["functionName", "fnexec/function-name"].some((key) => metadata.labels?.[key]);
}
