import { backoffMs, describeObject, isKubeError } from "@fnexec/core";
import type { Clock, Condition, FunctionResource, Logger } from "@fnexec/core";
import { WorkQueue } from "@fnexec/controller";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import type { Emitter } from "../events/event-bus.js";
import type { TargetRegistry } from "../functions/target-registry.js";

const LONGEST_PAUSE_MS = 600_000;

type Status = NonNullable<FunctionResource["status"]>;

/** One condition of a function's status, with the fields that go with it. */
export interface StatusUpdate {
  condition: Omit<Condition, "lastTransitionTime">;
  fields?: Omit<Status, "conditions">;
  /** Asked with the newest copy of the function before each attempt. Default: it may be written. */
  mayReplace?(fn: FunctionResource): boolean;
}

interface PendingUpdate extends StatusUpdate {
  dueAt: number;
}

interface WriterParts {
  targets: Pick<TargetRegistry, "byUid">;
  catalog: Pick<ScopedCatalog, "setStatus" | "locateFunction">;
  events: Emitter;
  clock: Clock;
  logger: Logger;
}

/** Writes each update of a function's status once, in the background, and retries until it succeeds. */
export class StatusWriter {
  readonly queue: WorkQueue;
  readonly #parts: WriterParts;
  /** By the function's UID, and then by the condition's type. */
  readonly #pending = new Map<string, Map<string, PendingUpdate>>();
  /** Set while writes are forbidden, which need not last: a starting API server forbids them too. */
  #forbidden: { count: number; until: number } | undefined;

  constructor(parts: WriterParts) {
    this.#parts = parts;
    this.queue = new WorkQueue({
      process: (uid, signal) => this.#flush(uid, signal),
      concurrency: 2,
      firstRetryMs: 500,
      clock: parts.clock,
      onError: (err) => parts.logger.debug({ err }, "could not write a function's status"),
    });
  }

  /** Replaces an unwritten update of the same condition, and its time. */
  write(uid: string, update: StatusUpdate, delayMs: number): void {
    const updates = this.#pending.get(uid) ?? new Map<string, PendingUpdate>();
    const dueAt = this.#parts.clock.now() + delayMs;
    this.#pending.set(uid, updates.set(update.condition.type, { ...update, dueAt }));
    this.queue.addAfter(uid, delayMs);
  }

  async #flush(uid: string, signal: AbortSignal): Promise<void> {
    const { targets, catalog, clock } = this.#parts;
    const [fn, pending] = [targets.byUid(uid)?.fn, this.#pending.get(uid)];
    if (!fn || !pending) return void this.#pending.delete(uid);
    const pauseMs = (this.#forbidden?.until ?? 0) - clock.now();
    if (pauseMs > 0) return this.queue.addAfter(uid, pauseMs);

    const updates = [...pending.values()].filter(({ dueAt }) => dueAt <= clock.now());
    const isDone = await this.#send(fn, updates, signal).catch(async (error: unknown) => {
      if (!isKubeError(error, "conflict")) throw error;
      // The cache is behind, so the updates are judged again by the live copy.
      const { resource } = await catalog.locateFunction(fn.metadata, signal);
      return resource?.metadata.uid !== uid || this.#send(resource, updates, signal);
    });
    if (!isDone) return this.queue.add(uid);
    for (const [type, update] of pending) if (updates.includes(update)) pending.delete(type);
    if (pending.size === 0) this.#pending.delete(uid);
    for (const { dueAt } of pending.values()) this.queue.addAfter(uid, dueAt - clock.now());
  }

  /** Resolves to false if the write is forbidden for now. One that is invalid is given up. */
  async #send(fn: FunctionResource, updates: StatusUpdate[], signal: AbortSignal) {
    const { catalog, clock, events } = this.#parts;
    const allowed = updates.filter((it) => it.mayReplace?.(fn) ?? true);
    if (allowed.length === 0) return true;
    const conditions = allowed.map(({ condition }) => stamped(condition, fn, clock.now()));
    const status: Status = Object.assign({ conditions }, ...allowed.map(({ fields }) => fields));
    try {
      await catalog.setStatus(fn, status, signal);
      this.#forbidden = undefined;
      return true;
    } catch (error) {
      if (!isKubeError(error, "forbidden", "invalid")) throw error;
      const isInvalid = error.code === "invalid";
      const object = describeObject("Function", fn.metadata);
      if (isInvalid || !this.#forbidden) {
        events.emit("warning", { message: "may not write status", object, error });
      }
      if (!isInvalid) this.#pause();
      return isInvalid;
    }
  }

  /** Writes that were refused side by side count as one. */
  #pause(): void {
    const now = this.#parts.clock.now();
    if (now < (this.#forbidden?.until ?? 0)) return;
    const count = (this.#forbidden?.count ?? 0) + 1;
    this.#forbidden = { count, until: now + backoffMs(count, 5000, LONGEST_PAUSE_MS) };
  }
}

export function conditionOf(fn: FunctionResource, type: string): Condition | undefined {
  return fn.status?.conditions?.find((it) => it.type === type);
}

/** The time of a condition changes only with its `status`. */
function stamped(next: StatusUpdate["condition"], fn: FunctionResource, now: number): Condition {
  const current = conditionOf(fn, next.type);
  const since = current?.status === next.status && current.lastTransitionTime;
  return { ...next, lastTransitionTime: since || new Date(now).toISOString().replace(/\.\d+/, "") };
}
