import { setMaxListeners } from "node:events";
import { abortable } from "@fnexec/core";
import type { ExecutorError } from "@fnexec/core";
import { withinDeadline } from "@fnexec/core/internal";
import { fenceWrites } from "../cluster/fenced-kube.js";
import type { ExecutorParts } from "../executor-wiring.js";
import type { Parts } from "../support/parts.js";
import { wireTerm } from "./term-wiring.js";
import type { TermParts } from "./term-wiring.js";

/** How long a stop waits for work in progress, and then for each strategy. The Lease waits too. */
const STOP_STEP_MS = 2500;

/**
 * Starts and stops the parts of one term of leadership, in order. The next term starts from the
 * cluster alone, exactly as after a restart. Constructing one asks for its watches and starts nothing.
 */
export class Term {
  readonly parts: TermParts;
  readonly #ending = new AbortController();
  #markAdopted!: () => void;
  #adoption: Promise<void> | undefined;
  #stopping: Promise<void> | undefined;
  #hasEnded = false;

  constructor(executor: Parts<ExecutorParts>) {
    const { cluster, assertMayWrite } = executor.resolve();
    const { signal } = this.#ending;
    const letters = Array.from({ length: 8 }, () => Math.floor(Math.random() * 36).toString(36));
    setMaxListeners(0, signal);
    this.parts = wireTerm(executor, {
      instanceId: letters.join(""),
      signal,
      adopted: new Promise((resolve) => (this.#markAdopted = resolve)),
      kube: fenceWrites(cluster, () => {
        if (this.#hasEnded) throw signal.reason;
        assertMayWrite();
      }),
    });
  }

  /** Resolves when requests can be served. Functions go on being reconciled in the background. */
  async start(): Promise<void> {
    const { environments, sweeper, stamps, signal } = this.parts;
    this.#adoption = this.#adopt();
    await abortable(this.#adoption, signal);
    this.#markAdopted();
    await environments.queue.work.whenIdle(signal);
    sweeper.start();
    stamps.start();
  }

  async addNamespace(namespace: string): Promise<void> {
    if (this.#adoption) await this.parts.changes.load(namespace);
  }

  async removeNamespace(namespace: string): Promise<void> {
    this.parts.environments.reconcileAll();
    await this.parts.targets.removeNamespace(namespace);
  }

  async settled(signal?: AbortSignal): Promise<void> {
    const all = [this.parts.changes.activity, ...this.#workers()];
    while (!all.every(({ idle }) => idle)) for (const it of all) await it.whenIdle(signal);
  }

  /** Rejects the waiters with `reason`, ends all work, and leaves the pods running. */
  stop(reason: ExecutorError): Promise<void> {
    return (this.#stopping ??= this.#stop(reason));
  }

  #workers() {
    const { environments, functions, retirements, sweeper, statusWriter } = this.parts;
    return [
      environments.queue.work,
      functions.queue.work,
      retirements.queue,
      sweeper,
      statusWriter.queue,
    ];
  }

  async #adopt(): Promise<void> {
    const { settings, orphans, changes, instances, signal } = this.parts;
    await Promise.resolve();
    if (!settings.adopt) await orphans.removeEarlierInstances();
    signal.throwIfAborted();
    await changes.start();
    signal.throwIfAborted();
    orphans.watchForCollection();
    this.parts.expiries.start();
    for (const [, type] of instances) await type.start?.();
    if (settings.adopt) for (const [, type] of instances) await type.adoptExistingResources?.();
  }

  async #stop(reason: ExecutorError): Promise<void> {
    const { services, expiries, starter, instances, events, clock } = this.parts;
    const deadline = { clock, afterMs: STOP_STEP_MS, reason: () => new Error("it took too long") };
    const stopStep = (what: string, stop: () => unknown): Promise<unknown> =>
      withinDeadline(stop, deadline).catch((error: unknown) =>
        events.emit("warning", { message: `${what} failed to stop`, error }),
      );
    services.stop(reason);
    expiries.stop();
    this.#ending.abort(reason);
    const stopped = [...this.#workers().map((it) => it.stop()), starter.activity.whenIdle()];
    this.#markAdopted();
    await stopStep("work in progress", () => Promise.allSettled([...stopped, this.#adoption]));
    const started = this.#adoption ? instances.toReversed() : [];
    for (const [name, type] of started) await stopStep(name, () => type.stop?.());
    this.#hasEnded = true;
  }
}
