import { messageOf } from "@fnexec/core";
import type { Clock, Container, ContainerState, ContainerStatus, Timer } from "@fnexec/core";
import { timestamp } from "../api/json.js";
import { ContainerLog } from "./container-log.js";
import type { RunningContainer, Sandbox } from "./container-runtime.js";

// As in the kubelet, the first restart is immediate. Later ones wait 10 s, doubling up to 5 minutes,
// and a run that lasts 10 minutes resets the back-off.
const FIRST_BACKOFF_MS = 10_000;
const MAX_BACKOFF_MS = 300_000;
const FORGIVE_AFTER_MS = 600_000;

/** Faults that tests have switched on, by image. */
export interface ImageFaults {
  unpullable: Set<string>;
  crashing: Set<string>;
}

export interface ContainerContext {
  clock: Clock;
  faults: ImageFaults;
  restartPolicy: unknown;
  sandbox(): Sandbox;
  /** Throws when a Secret or ConfigMap is missing. */
  env(container: Container): Record<string, string>;
  /** Why one of the container's image volumes cannot be mounted. */
  mountObstacle(): { reason: string; message: string } | undefined;
  changed(): void;
}

/** Keeps one container running, and knows its status. */
export class ContainerWorker {
  readonly #spec: Container;
  readonly #context: ContainerContext;
  #state: ContainerState = { waiting: { reason: "ContainerCreating" } };
  #lastState: ContainerState = {};
  #ready = false;
  #starts = 0;
  #crashes = 0;
  #stopping = false;
  /** The present run. Reports of an earlier one are ignored. */
  #run: { startedAt: number; handle?: RunningContainer } | undefined;
  #log: ContainerLog | undefined;
  /** The back-off, or the preStop sleep. */
  #timer: Timer | undefined;

  constructor(spec: Container, context: ContainerContext) {
    this.#spec = spec;
    this.#context = context;
  }

  get name(): string {
    return this.#spec.name;
  }

  get running(): boolean {
    return this.#run !== undefined;
  }

  /** The log of the latest run, if it has started. */
  get log(): ContainerLog | undefined {
    return this.#log;
  }

  /** The present run, if there is one. */
  get handle(): RunningContainer | undefined {
    return this.#run?.handle;
  }

  /** Whether it has not started for want of an image, a Secret or a ConfigMap. */
  get blocked(): boolean {
    return /^(ErrImagePull|CreateContainerConfigError)$/.test(this.#state.waiting?.reason ?? "");
  }

  get status(): ContainerStatus {
    return {
      name: this.#spec.name,
      image: this.#spec.image,
      ready: this.#ready,
      started: this.running,
      restartCount: Math.max(0, this.#starts - 1),
      state: this.#state,
      lastState: this.#lastState,
    };
  }

  start(): void {
    if (this.#stopping || this.#run) return;
    const { clock, faults } = this.#context;
    const { image = "" } = this.#spec;
    const sandbox = this.#context.sandbox();
    this.#timer?.cancel();
    if (faults.unpullable.has(image) || !sandbox.hasImage(this.#spec)) {
      const message = `failed to pull image "${image}": the local cluster has no command for it (see its "images" option)`;
      return this.#enter({ waiting: { reason: "ErrImagePull", message } });
    }
    const waiting = this.#context.mountObstacle();
    if (waiting) return this.#enter({ waiting });
    const run: { startedAt: number; handle?: RunningContainer } = { startedAt: clock.now() };
    try {
      const env = this.#context.env(this.#spec);
      this.#run = run;
      this.#starts++;
      const log = (this.#log = new ContainerLog(clock));
      this.#enter({ running: { startedAt: timestamp(run.startedAt) } });
      if (faults.crashing.has(image)) return this.#exited(1);
      run.handle = sandbox.run(this.#spec, env, {
        ready: (ready) => {
          if (this.#run !== run || this.#ready === ready) return;
          this.#ready = ready;
          this.#context.changed();
        },
        printed: (line) => log.append(line),
        exited: (exitCode, message) => {
          if (this.#run === run) this.#exited(exitCode, message);
        },
      });
    } catch (error) {
      if (this.#run === run) {
        this.#run = undefined;
        this.#starts--;
        this.#log?.end();
      }
      this.#enter({ waiting: { reason: "CreateContainerConfigError", message: messageOf(error) } });
    }
  }

  /** Kills it and starts it again, with no back-off. */
  restart(): void {
    this.#crashes = 0;
    if (this.#run) this.#abort();
    else if (this.#starts > 0) this.start();
  }

  /** Acts on a change of the image's faults, or of what it was missing. */
  recheck(): void {
    const crashing = this.#context.faults.crashing.has(this.#spec.image ?? "");
    if (crashing && this.#run) this.#abort();
    else if (this.blocked) this.start();
  }

  /** Runs the preStop sleep, then asks the container to exit. */
  drain(): void {
    this.#stopping = true;
    this.#timer?.cancel();
    const terminate = (): void => this.#run?.handle?.terminate();
    const sleepMs = preStopSeconds(this.#spec) * 1000;
    if (this.#run && sleepMs > 0) this.#timer = this.#context.clock.setTimer(terminate, sleepMs);
    else terminate();
  }

  /** Ends it for good. */
  kill(): void {
    this.#stopping = true;
    this.#timer?.cancel();
    if (this.#run) this.#abort();
  }

  #abort(): void {
    const run = this.#run!;
    run.handle?.kill();
    if (this.#run === run) this.#exited(137);
  }

  #exited(exitCode: number, message?: string): void {
    const { clock, restartPolicy } = this.#context;
    if (clock.now() - this.#run!.startedAt >= FORGIVE_AFTER_MS) this.#crashes = 0;
    this.#run = undefined;
    this.#log?.end();
    this.#timer?.cancel();
    const ended = { terminated: { exitCode, reason: exitCode ? "Error" : "Completed", message } };
    const restarts =
      restartPolicy === "Always" || (restartPolicy === "OnFailure" && exitCode !== 0);
    if (this.#stopping || !restarts) return this.#enter(ended);

    this.#lastState = ended;
    if (this.#crashes++ === 0) return this.start();
    const delayMs = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (this.#crashes - 2));
    const why = `back-off ${delayMs / 1000}s restarting failed container=${this.name}`;
    this.#enter({ waiting: { reason: "CrashLoopBackOff", message: why } });
    this.#timer = clock.setTimer(() => this.start(), delayMs);
  }

  #enter(state: ContainerState): void {
    this.#state = state;
    this.#ready = false;
    this.#context.changed();
  }
}

/** Understands the `sleep` action, and an `exec` of the `sleep` command. */
function preStopSeconds({ lifecycle }: Container): number {
  const exec = lifecycle?.preStop?.exec as { command?: string[] } | undefined;
  const [, slept = 0] = /\bsleep (\d+)$/.exec(exec?.command?.join(" ") ?? "") ?? [];
  return lifecycle?.preStop?.sleep?.seconds ?? Number(slept);
}
