import { join } from "node:path";
import { messageOf } from "@fnexec/core";
import { simulatePods, startControlPlane } from "@fnexec/test-cluster";
import type { ControlPlane, SimulatedPods, SimulationOptions } from "@fnexec/test-cluster";
import type { RateLimits, Sample, Samples } from "../samples.js";
import { ours } from "./contenders.js";
import type { Contender } from "./contenders.js";
import { ExecutorProcess } from "./executor-process.js";
import { Trial } from "./trial.js";

export interface Schedule {
  runs: number;
  /** Set it where upstream takes far longer. Upstream then takes part in only every third run. */
  slowUpstream?: boolean;
  others?: Contender[];
}

/** One control plane with simulated pods, on which the contenders take turns. */
export class Rig {
  readonly cluster: ControlPlane;
  readonly pods: SimulatedPods;
  /** Our executor is the first contender. */
  readonly contenders: readonly Contender[];
  readonly #simulation: SimulationOptions;

  static async start(limits: RateLimits, upstream: Contender[]): Promise<Rig> {
    const cluster = await startControlPlane({ defaultRateLimits: limits === "default" });
    const simulation: SimulationOptions = { addresses: "local" };
    try {
      return new Rig(cluster, await simulatePods(cluster, simulation), simulation, upstream);
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  private constructor(
    cluster: ControlPlane,
    pods: SimulatedPods,
    simulation: SimulationOptions,
    upstream: Contender[],
  ) {
    this.cluster = cluster;
    this.pods = pods;
    this.#simulation = simulation;
    this.contenders = [ours, ...upstream];
  }

  /** Applies to the pods that are scheduled, and the loads that begin, from now on. */
  setPodTimes({ startMs = 0, loadMs = 0 }: { startMs?: number; loadMs?: number }): void {
    Object.assign(this.#simulation, { startMs, loadMs });
  }

  launch(
    contender: Contender,
    namespace: string,
    kubeconfig = this.cluster.kubeconfig,
  ): ExecutorProcess {
    const logFile = join(this.cluster.stateDir, "log", `${contender.name}-${namespace}.log`);
    return new ExecutorProcess(contender, { kubeconfig, namespace, logFile });
  }

  /** Gives each contender a trial in turn, and repeats that. `work` sees the samples so far. */
  async inTurns(
    { runs, slowUpstream, others = [] }: Schedule,
    work: (trial: Trial, soFar: Samples) => Promise<Sample>,
  ): Promise<Samples> {
    const samples: Samples = {};
    for (let run = 0; run < runs; run++) {
      const sitsOut = slowUpstream && run % 3 > 0;
      for (const contender of sitsOut ? [ours] : [...this.contenders, ...others]) {
        const sample = await this.trial(contender, (trial) => work(trial, samples));
        (samples[contender.name] ??= []).push(sample);
      }
    }
    return samples;
  }

  /** Runs `work` in a fresh namespace. A run that breaks gives `{ broken: 1 }`, and says why. */
  async trial(contender: Contender, work: (trial: Trial) => Promise<Sample>): Promise<Sample> {
    this.setPodTimes({});
    const trial = new Trial(this, contender, await this.cluster.createNamespace("bench"));
    try {
      const sample = await work(trial);
      console.error(`  ${contender.name}: ${JSON.stringify(sample, rounded)}`);
      return sample;
    } catch (error) {
      console.error(`  ${contender.name} broke: ${messageOf(error)}\n${trial.logTail()}`);
      return { broken: 1 };
    } finally {
      await trial.end();
    }
  }

  async stop(): Promise<void> {
    await this.pods.stop();
    await this.cluster.stop();
  }
}

function rounded(_key: string, value: unknown): unknown {
  return typeof value === "number" ? Number(value.toPrecision(4)) : value;
}
