import { backoffMs, isKubeError } from "@fnexec/core";
import type { Condition, ExecutorError } from "@fnexec/core";
import { WorkQueue } from "@fnexec/controller";
import type { Context } from "../context.js";
import type { Binding } from "./binding.js";

/** Keeps the write of good news clear of the request that the cold start was for. */
const SUCCESS_DELAY_MS = 250;
const LONGEST_MESSAGE = 1024;
const LONGEST_PAUSE_MS = 600_000;

/** Tells listeners, snapshots and the `Ready` condition whether each function works. */
export class StatusReporter {
  readonly queue: WorkQueue;
  readonly #context: Context;
  /** Set while writes are forbidden, which need not last: a starting API server forbids them too. */
  #refusal: { count: number; until: number } | undefined;

  constructor(context: Context, bindingOf: (uid: string) => Binding | undefined) {
    this.#context = context;
    this.queue = new WorkQueue({
      process: (uid) => this.#write(bindingOf(uid)),
      concurrency: 2,
      firstRetryMs: 500,
      clock: context.clock,
      onError: (err) => context.logger.debug({ err }, "could not write a function's status"),
    });
  }

  report(binding: Binding, error?: ExecutorError, fromReconcile = false): void {
    const isNews = error?.message !== binding.failure?.error.message;
    binding.failure = error && { error, fromReconcile };
    if (!error) return this.#set(binding, "True", "Available", "The function can take requests");
    if (isNews) this.#context.events.emit("functionFailed", { function: binding.function, error });
    const reason = error.code.replace(/(?:^|_)(\w)/g, (_, letter: string) => letter.toUpperCase());
    this.#set(binding, "False", reason, error.message.slice(0, LONGEST_MESSAGE));
  }

  /** What made the function fail is mended, but it has not been started since. */
  clear(binding: Binding): void {
    binding.failure = undefined;
    this.#set(
      binding,
      "Unknown",
      "NotStarted",
      "The function has not been started since it changed",
    );
  }

  #set(binding: Binding, status: Condition["status"], reason: string, message: string): void {
    binding.condition = {
      type: "Ready",
      status,
      reason,
      message,
      observedGeneration: binding.generation,
    };
    if (!this.#context.catalog.setCondition || !needsWrite(binding)) return;
    this.queue.addAfter(binding.function.uid, status === "True" ? SUCCESS_DELAY_MS : 0);
  }

  /** The function changed, perhaps by a write of ours that the cache had yet to show. */
  recheck(binding: Binding): void {
    const { status } = readyConditionOf(binding) ?? {};
    if (binding.condition?.observedGeneration === binding.generation) {
      // Slowly, in case another writer disagrees.
      if (needsWrite(binding)) this.queue.addAfter(binding.function.uid, 5000);
    } else if (
      status === "False" &&
      readyConditionOf(binding)?.observedGeneration !== binding.generation
    ) {
      this.clear(binding);
    }
  }

  async #write(binding: Binding | undefined): Promise<void> {
    if (!binding?.condition || !needsWrite(binding)) return;
    const { catalog, clock, events } = this.#context;
    const pauseMs = (this.#refusal?.until ?? 0) - clock.now();
    if (pauseMs > 0) return this.queue.addAfter(binding.function.uid, pauseMs);
    const current = readyConditionOf(binding);
    const unchangedSince =
      current?.status === binding.condition.status ? current.lastTransitionTime : undefined;
    const lastTransitionTime =
      unchangedSince ?? new Date(clock.now()).toISOString().replace(/\.\d+/, "");
    try {
      await catalog.setCondition?.(binding.fn, { ...binding.condition, lastTransitionTime });
      this.#refusal = undefined;
    } catch (error) {
      if (!isKubeError(error, "forbidden", "invalid")) throw error;
      if (error.code === "forbidden") {
        const count = (this.#refusal?.count ?? 0) + 1;
        this.#refusal = { count, until: clock.now() + backoffMs(count, 5000, LONGEST_PAUSE_MS) };
        this.queue.add(binding.function.uid);
        if (count > 1) return;
      }
      events.emit("warning", {
        message: "may not write status",
        object: binding.description,
        error,
      });
    }
  }
}

function readyConditionOf({ fn }: Binding): Condition | undefined {
  return fn.status?.conditions?.find(({ type }) => type === "Ready");
}

function needsWrite(binding: Binding): boolean {
  const [wanted, current] = [binding.condition, readyConditionOf(binding)];
  return (
    wanted?.status !== current?.status ||
    wanted?.reason !== current?.reason ||
    wanted?.observedGeneration !== current?.observedGeneration ||
    (wanted?.status === "False" && wanted.message !== current?.message)
  );
}
