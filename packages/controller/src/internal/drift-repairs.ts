import { backoffMs, describeObject } from "@fnexec/core";
import type { ObjectIdentity, StrategyHost, Timer } from "@fnexec/core";

/** A few hand edits in a row are undone at once. */
const PROMPT_REPAIRS = 4;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 300_000;
/** Repairs that lie further apart than this are unrelated. */
const FORGET_MS = 2 * LONGEST_PAUSE_MS;

type Host = Pick<
  StrategyHost,
  "clock" | "signal" | "emit" | "requeueFunction" | "requeueEnvironment"
>;

interface RepairHistory {
  version: string;
  repairs: number;
  wroteAt: number;
  pausedUntil: number;
  timer?: Timer;
}

/**
 * Paces the repair of objects that someone else has changed. Without it, a controller that keeps
 * making the same edit and a reconciler that keeps undoing it would run each other flat out.
 */
export class DriftRepairs {
  readonly #host: Host;
  readonly #ownerKind: "Function" | "Environment";
  /** By the owner's UID. */
  readonly #histories = new Map<string, RepairHistory>();

  constructor(host: Host, ownerKind: "Function" | "Environment") {
    this.#host = host;
    this.#ownerKind = ownerKind;
  }

  /** One of the owner's objects has changed. Reconciles the owner now, or when its back-off ends. */
  drifted(owner: ObjectIdentity): void {
    const { clock, signal } = this.#host;
    const history = this.#histories.get(owner.uid);
    const pauseMs = (history?.pausedUntil ?? -Infinity) - clock.now();
    if (!history || pauseMs <= 0 || signal.aborted) {
      return this.#host[`requeue${this.#ownerKind}`](owner);
    }
    history.timer ??= clock.setTimer(() => {
      history.timer = undefined;
      this.#host[`requeue${this.#ownerKind}`](owner);
    }, pauseMs);
  }

  /**
   * A reconcile had to write an object of `kind`. `version` is a digest of what the owner asks
   * for, so a further write for the same version is a repair.
   */
  wrote(owner: ObjectIdentity, version: string, kind: string): void {
    const now = this.#host.clock.now();
    const last = this.#histories.get(owner.uid);
    const repairs =
      last?.version === version && now - last.wroteAt < FORGET_MS ? last.repairs + 1 : 0;
    const excess = repairs - PROMPT_REPAIRS;
    const pauseMs = excess > 0 ? backoffMs(excess, FIRST_PAUSE_MS, LONGEST_PAUSE_MS) : 0;
    this.forget(owner.uid);
    this.#histories.set(owner.uid, { version, repairs, wroteAt: now, pausedUntil: now + pauseMs });
    // The watch may have reported the next edit before this write's reply arrived.
    if (last?.timer) this.drifted(owner);
    if (excess !== 1) return;
    this.#host.emit("warning", {
      message: `something else keeps changing its ${kind}, so that is now undone less and less often`,
      object: describeObject(this.#ownerKind, owner),
    });
  }

  forget(ownerUid: string): void {
    this.#histories.get(ownerUid)?.timer?.cancel();
    this.#histories.delete(ownerUid);
  }

  stop(): void {
    for (const uid of this.#histories.keys()) this.forget(uid);
  }
}
