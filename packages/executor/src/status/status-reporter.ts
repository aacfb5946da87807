import type { ExecutorError, FunctionResource } from "@fnexec/core";
import type { Emitter } from "../events/event-bus.js";
import type { Revision } from "../functions/revision.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import { AVAILABLE, mayReplaceReady, NOT_STARTED, verdictOf } from "./ready-condition.js";
import type { Verdict } from "./ready-condition.js";
import { conditionOf } from "./status-writer.js";
import type { StatusWriter } from "./status-writer.js";

/**
 * Fission's CLI reads a function, edits it, and fails if its status was written in between. A script
 * often edits right after a call or another edit, so the news that a function works is written well after those.
 * A router may take some seconds to reach a Deployment's new pod, so the call can end that much later.
 */
const GOOD_NEWS_MS = 10_000;
/** Fission's builder manager edits a function and then writes `Ready`, once. It must not meet a conflict. */
const AFTER_EDIT_MS = 1000;

interface StatusParts {
  targets: Pick<TargetRegistry, "byUid">;
  statusWriter: Pick<StatusWriter, "write">;
  events: Emitter;
}

interface FunctionStatus extends Verdict {
  observedGeneration?: number;
  failure?: ExecutorError;
  /** A reconcile that succeeds ends this failure. */
  endsWithReconcile?: boolean;
}

/**
 * Tells listeners, snapshots and the `Ready` condition whether each function works. The condition is
 * written when our verdict changes, and never again over what another writer has put there since.
 */
export class StatusReporter {
  readonly #parts: StatusParts;
  readonly #statuses = new Map<string, FunctionStatus>();

  constructor(parts: StatusParts) {
    this.#parts = parts;
  }

  failureOf(uid: string): ExecutorError | undefined {
    return this.#statuses.get(uid)?.failure;
  }

  /** Without a failure, the function works. */
  report(revision: Revision, failure?: ExecutorError, endsWithReconcile = false): void {
    if (!failure) return this.#set(revision, AVAILABLE);
    const { function: fn } = revision;
    const isNews = failure.message !== this.failureOf(fn.uid)?.message;
    this.#set(revision, { ...verdictOf(failure), failure, endsWithReconcile });
    if (isNews) this.#parts.events.emit("functionFailed", { function: fn, error: failure });
  }

  /** A reconcile succeeded, which ends a failure of an earlier reconcile or an earlier generation. */
  reconciled(revision: Revision): void {
    const last = this.#last(revision.fn);
    const isOver = last?.endsWithReconcile || last?.observedGeneration !== revision.generation;
    if (last?.status === "False" && isOver) this.#set(revision, NOT_STARTED);
  }

  /** The function was edited, so its failure no longer applies. The next reconcile says so. */
  edited(uid: string): void {
    const last = this.#statuses.get(uid);
    if (last) this.#statuses.set(uid, { ...last, failure: undefined, endsWithReconcile: true });
  }

  forget(uid: string): void {
    this.#statuses.delete(uid);
  }

  #last(fn: FunctionResource): FunctionStatus | undefined {
    return this.#statuses.get(fn.metadata.uid) ?? conditionOf(fn, "Ready");
  }

  #set({ function: { uid }, generation }: Revision, next: FunctionStatus): void {
    // A start carries the revision that it began with, whose status may be out of date.
    const fn = this.#parts.targets.byUid(uid)?.fn;
    if (!fn) return;
    const last = this.#last(fn);
    const { status, reason, message } = next;
    this.#statuses.set(uid, { ...next, observedGeneration: generation });
    const isSame =
      last?.observedGeneration === generation &&
      last.status === status &&
      last.reason === reason &&
      (status !== "False" || last.message === message);
    if (isSame) return;
    const condition = { type: "Ready", status, reason, message, observedGeneration: generation };
    const mayReplace = (newest: FunctionResource) => mayReplaceReady(next, fn, newest);
    this.#parts.statusWriter.write(uid, { condition, mayReplace }, writeDelayMs(last, next));
  }
}

function writeDelayMs(last: Verdict | undefined, next: Verdict): number {
  if (next.status === "Unknown") return AFTER_EDIT_MS;
  // A failure is news that cannot wait, and so is its end.
  if (next.status === "False" || (last && last.status !== "True")) return 0;
  return GOOD_NEWS_MS;
}
