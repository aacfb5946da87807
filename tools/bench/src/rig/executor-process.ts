import { spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import type { Contender } from "./contenders.js";
import { until } from "./until.js";

export interface LaunchOptions {
  kubeconfig: string;
  namespace: string;
  logFile: string;
}

/** Every contender gets the values of Fission's chart. Adoption is on, and there is no signing secret. */
const SETTINGS = {
  FINALIZER_ENABLED: "true",
  ENABLE_FUNCTION_SERVICES: "true",
  ADOPT_EXISTING_RESOURCES: "true",
  SERVICEACCOUNT_CHECK_ENABLED: "false",
  FETCHER_IMAGE: "test.invalid/fetcher:1",
  KUBE_CLIENT_QPS: "200",
  KUBE_CLIENT_BURST: "500",
  FETCHER_MINCPU: "10m",
  FETCHER_MINMEM: "16Mi",
};
/** The unit of CPU time in /proc, whatever the kernel's own tick. */
const TICK_MS = 10;

/** The network is private, so every port is free. The control plane takes higher ones. */
let lastPort = 10_000;

/** A running contender. */
export class ExecutorProcess {
  readonly port = ++lastPort;
  /** Only a router listens here. */
  readonly internalPort = ++lastPort;
  readonly #startedAt = performance.now();
  readonly #child: ChildProcess;
  readonly #logFile: string;

  constructor(contender: Contender, { kubeconfig, namespace, logFile }: LaunchOptions) {
    this.#logFile = logFile;
    const env = {
      ...SETTINGS,
      ...contender.env,
      PATH: process.env.PATH,
      KUBECONFIG: kubeconfig,
      FISSION_DEFAULT_NAMESPACE: namespace,
      FISSION_RESOURCE_NAMESPACES: namespace,
      METRICS_ADDR: String(++lastPort),
    };
    const log = openSync(logFile, "w");
    // The kernel kills the contender when this process ends, for whatever reason.
    const program = contender.command(this.port, kubeconfig, this.internalPort);
    const command = ["--pdeathsig", "KILL", ...program];
    this.#child = spawn("setpriv", command, { env, stdio: ["ignore", log, log] });
    closeSync(log);
  }

  /** Resolves to the time from the start of the process until `/readyz` answers 200. */
  async whenReady(): Promise<number> {
    await until("the executor is ready", async () => {
      if (this.#hasEnded) throw new Error("the executor ended");
      const response = await fetch(`http://127.0.0.1:${this.port}/readyz`).catch(() => undefined);
      await response?.arrayBuffer();
      return response?.ok ?? false;
    });
    return performance.now() - this.#startedAt;
  }

  /** User and system time of all its threads. */
  cpuMs(): number {
    const stat = readFileSync(`/proc/${this.#child.pid}/stat`, "utf8");
    const [user, system] = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .slice(11, 13);
    return (Number(user) + Number(system)) * TICK_MS;
  }

  residentMiB(): number {
    const status = readFileSync(`/proc/${this.#child.pid}/status`, "utf8");
    return Number(/VmRSS:\s*(\d+)/.exec(status)?.[1]) / 1024;
  }

  logTail(): string {
    return readFileSync(this.#logFile, "utf8").slice(-1500);
  }

  async kill(): Promise<void> {
    if (this.#hasEnded) return;
    this.#child.kill("SIGKILL");
    await once(this.#child, "exit");
  }

  get #hasEnded(): boolean {
    return this.#child.exitCode !== null || this.#child.signalCode !== null;
  }
}
