/** A span in which a function should be warm, in milliseconds after it fell idle. */
export interface WarmWindow {
  fromMs: number;
  untilMs: number;
}

/** Decides how long idle services stay, and when one is started ahead of demand. */
export interface KeepAlivePolicy {
  /** A call began while the function was idle. `key` names the function. Must be cheap. */
  recordCall?(key: string, idleForMs: number, now: number): void;
  /**
   * The windows for the idle period that began at `idleSince`, in order and without overlap.
   * Outside them the function's services are retired. `idleMs` is what the function asks for.
   */
  plan(key: string, idleMs: number, idleSince: number): readonly WarmWindow[];
  /** The function is gone. */
  forget?(key: string): void;
}
