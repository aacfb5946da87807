import { systemClock } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import type { ControlPlane, PodHistory, SimulatedLoad, SimulatedPods } from "@fnexec/test-cluster";
import { POOL_SIZE, createEnvironment, createFunctions } from "../resources.js";
import type { FunctionSet } from "../resources.js";
import { startApiProxy } from "./api-proxy.js";
import type { ApiProxy } from "./api-proxy.js";
import type { Contender } from "./contenders.js";
import type { ExecutorProcess } from "./executor-process.js";
import { Router } from "./router.js";
import { until } from "./until.js";

/** The part of the rig that a trial uses. */
export interface TrialRig {
  readonly cluster: ControlPlane;
  readonly pods: SimulatedPods;
  setPodTimes(times: { startMs?: number; loadMs?: number }): void;
  launch(contender: Contender, namespace: string, kubeconfig?: string): ExecutorProcess;
}

export interface Stage {
  executor: ExecutorProcess;
  router: Router;
  functions: FunctionResource[];
}

/** What a trial deletes when it ends. Owners come first, so that they replace nothing. */
const WORKLOADS = [
  "/apis/autoscaling/v2/namespaces/%/horizontalpodautoscalers",
  "/apis/apps/v1/namespaces/%/deployments",
  "/apis/apps/v1/namespaces/%/replicasets",
  "/api/v1/namespaces/%/services",
  "/api/v1/namespaces/%/pods",
];

/** One run of one contender, in a namespace of its own. */
export class Trial {
  readonly rig: TrialRig;
  readonly contender: Contender;
  readonly namespace: string;
  #proxy: ApiProxy | undefined;
  #stage: Stage | undefined;
  readonly #beside: ExecutorProcess[] = [];

  constructor(rig: TrialRig, contender: Contender, namespace: string) {
    this.rig = rig;
    this.contender = contender;
    this.namespace = namespace;
  }

  /** Every pod that was scheduled in the namespace, also those that are gone. */
  get pods(): PodHistory[] {
    return this.rig.pods.history.filter(({ namespace }) => namespace === this.namespace);
  }

  get livePods(): PodHistory[] {
    return this.pods.filter(({ deletedAt }) => deletedAt === undefined);
  }

  get loads(): SimulatedLoad[] {
    return this.rig.pods.loads.filter(({ namespace }) => namespace === this.namespace);
  }

  /** Call it before `begin`: the executor then reaches the API server through the proxy. */
  async useProxy(): Promise<ApiProxy> {
    return (this.#proxy = await startApiProxy(this.rig.cluster));
  }

  /** Creates the functions, starts the executor, and waits until it is ready. */
  async begin(set: FunctionSet): Promise<Stage> {
    const { kube } = this.rig.cluster;
    await createEnvironment(kube, this.namespace);
    const functions = await createFunctions(kube, this.namespace, set);
    const executor = this.rig.launch(this.contender, this.namespace, this.#proxy?.kubeconfig);
    const router = new Router(executor.port, this.rig.pods.network);
    this.#stage = { executor, router, functions };
    await executor.whenReady();
    return this.#stage;
  }

  /** Starts another program in the trial's namespace, and waits until it is ready. */
  async launchBeside(contender: Contender): Promise<ExecutorProcess> {
    const program = this.rig.launch(contender, this.namespace);
    this.#beside.push(program);
    await program.whenReady();
    return program;
  }

  /** Resolves to the number of unloaded pods, once the pool is full and none came for `quietMs`. */
  async poolAtRest(quietMs = 500): Promise<number> {
    let spare = 0;
    await until("the pool is full", () => {
      const loaded = new Set(this.loads.map(({ podUid }) => podUid));
      const pods = this.livePods;
      const quietSince = systemClock.now() - quietMs;
      spare = pods.filter(({ uid }) => !loaded.has(uid)).length;
      return spare >= POOL_SIZE && pods.every(({ readyAt = Infinity }) => readyAt < quietSince);
    });
    return spare;
  }

  logTail(): string {
    return [this.#stage?.executor, ...this.#beside].map((it) => it?.logTail()).join("\n");
  }

  /** Leaves the control plane quiet for the next trial. */
  async end(): Promise<void> {
    this.#stage?.router.close();
    for (const program of this.#beside) await program.kill();
    await this.#stage?.executor.kill();
    this.#proxy?.stop();
    for (const path of WORKLOADS) {
      await this.rig.cluster.kubectl(["delete", "--raw", path.replace("%", this.namespace)]);
    }
    await until("the pods of the last trial are gone", () => {
      const quietSince = systemClock.now() - 300;
      return this.pods.every(({ deletedAt = Infinity }) => deletedAt < quietSince);
    });
  }
}
