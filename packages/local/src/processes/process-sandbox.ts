import { rm } from "node:fs/promises";
import { join } from "node:path";
import { fissionNaming, keyOf, kinds, messageOf, ownNaming } from "@fnexec/core";
import type { Container, KubeClient, Logger, Pod } from "@fnexec/core";
import type { StoreView } from "../api/api-store.js";
import type { ContainerReport, RunningContainer, Sandbox } from "../node/container-runtime.js";
import type { ImageVolumes } from "../node/image-volumes.js";
import { ContainerCommands } from "./container-commands.js";
import { reservePort } from "./port-reservation.js";
import type { PortReservation } from "./port-reservation.js";
import { RUNTIME_PORT, probedPort, programOf } from "./programs.js";
import type { ImageMap } from "./programs.js";
import { runProgram, settingOf } from "./run-program.js";
import type { ProgramContext } from "./run-program.js";
import { containerRoot, mountVolumes } from "./volumes.js";
import type { Watchdog } from "./watchdog.js";

const LABEL_KEYS = [ownNaming("any").keys, fissionNaming.keys];

export interface SandboxContext {
  store: StoreView;
  kube: KubeClient;
  images: ImageMap;
  imageVolumes: ImageVolumes;
  logger: Logger;
  watchdog: Watchdog;
  folder: string;
}

/** One pod's loopback ports, folder and processes. */
export class ProcessSandbox implements Sandbox {
  /** Resolves after `close`, once the ports, the folder and the processes are gone. */
  readonly removed: Promise<void>;
  readonly #pod: Pod;
  readonly #context: SandboxContext;
  readonly #folder: string;
  readonly #reservations: PortReservation[] = [];
  readonly #ports = new Map<number, number>();
  /** The latest run of each container. The next run waits for it to end, as both use one port. */
  readonly #runs = new Map<string, Promise<void>>();
  #onClose!: () => void;
  #closed = false;

  constructor(pod: Pod, context: SandboxContext, opened: (error?: unknown) => void) {
    this.#pod = pod;
    this.#context = context;
    this.#folder = join(context.folder, pod.metadata.uid);
    const report = (error?: unknown): void => {
      if (!this.#closed) opened(error);
    };
    const reserving = this.#reservePorts().then(report, report);
    const closing = new Promise<void>((resolve) => (this.#onClose = resolve));
    this.removed = Promise.all([reserving, closing]).then(() => this.#remove());
  }

  hasImage(container: Container): boolean {
    return programOf(this.#pod, container, this.#context.images) !== undefined;
  }

  hostPort(port: number): number | undefined {
    return this.#ports.get(port);
  }

  run(
    container: Container,
    env: Record<string, string>,
    report: ContainerReport,
  ): RunningContainer {
    const { images, kube, watchdog } = this.#context;
    const pod = this.#pod;
    const root = mountVolumes(this.#context, pod, container, this.#folder);
    const logger = this.#loggerOf(container);
    const [terminate, kill] = [new AbortController(), new AbortController()];
    const program = programOf(pod, container, images)!;
    const context: ProgramContext = {
      pod,
      container,
      env,
      root,
      commandRuntimeRoot: this.#commandRuntimeRoot(),
      kube,
      logger,
      watchdog,
      ports: this.#ports,
      terminate: terminate.signal,
      kill: kill.signal,
      ready: (ready) => report.ready(ready),
      printed: (line) => report.printed(line),
    };
    const commands = new ContainerCommands(watchdog);
    const run = async (previous: Promise<void> | undefined): Promise<void> => {
      await previous;
      if (terminate.signal.aborted || kill.signal.aborted) return report.exited(0);
      const { exitCode, message } = await runProgram(program, context).catch((error: unknown) => ({
        exitCode: 128,
        message: messageOf(error),
      }));
      if (!terminate.signal.aborted && !kill.signal.aborted) {
        logger.warn({ exitCode, reason: message }, "the container exited");
      }
      report.exited(exitCode, message);
    };
    const running = run(this.#runs.get(container.name)).finally(() => commands.killAll());
    this.#runs.set(container.name, running);
    return {
      terminate: () => terminate.abort(),
      kill: () => kill.abort(),
      exec: (options) => commands.run(settingOf(program, context), options),
    };
  }

  close(): void {
    this.#closed = true;
    this.#onClose();
  }

  #commandRuntimeRoot(): string | undefined {
    const container = this.#pod.spec.containers.find((it) => {
      const program = programOf(this.#pod, it, this.#context.images);
      return program?.type === "command" && program.port === RUNTIME_PORT;
    });
    return container && containerRoot(this.#folder, container);
  }

  async #reservePorts(): Promise<void> {
    const wanted = this.#pod.spec.containers.flatMap((container) => [
      programOf(this.#pod, container, this.#context.images)?.port,
      probedPort(container),
      ...(container.ports ?? []).map((it) => it.containerPort),
    ]);
    for (const port of new Set(wanted)) {
      if (port === undefined) continue;
      const reservation = await reservePort();
      this.#reservations.push(reservation);
      this.#ports.set(port, reservation.port);
    }
  }

  async #remove(): Promise<void> {
    await Promise.all(this.#runs.values());
    for (const reservation of this.#reservations) reservation.release();
    await rm(this.#folder, { recursive: true, force: true }).catch((err: unknown) =>
      this.#context.logger.warn({ err }, "a pod's folder could not be removed"),
    );
  }

  /** A pool's pod gets its function's labels after it starts, so they are read for every line. */
  #loggerOf({ name: container }: Container): Logger {
    const { store, logger } = this.#context;
    const { metadata } = this.#pod;
    let name: string | undefined;
    const at = (level: keyof Logger) => (fields: object, message: string) => {
      const labels = store.get(kinds.Pod, metadata)?.metadata.labels ?? {};
      const keys = LABEL_KEYS.find((it) => labels[it.functionName]);
      if (keys) {
        name = keyOf({
          namespace: labels[keys.functionNamespace],
          name: labels[keys.functionName]!,
        });
      }
      logger[level]({ pod: keyOf(metadata), container, function: name, ...fields }, message);
    };
    return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  }
}
