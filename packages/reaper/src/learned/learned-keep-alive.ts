import { checkOptionTypes, invalidOption } from "@fnexec/core";
import type { KeepAlivePolicy, WarmWindow } from "@fnexec/core";
import { LRUCache } from "lru-cache";
import { CallHistory } from "./call-history.js";
import { PodTimeBudget } from "./pod-time-budget.js";
import type { OpenPlan } from "./pod-time-budget.js";
import { BIN_MS } from "./predictors.js";

export interface LearnedKeepAliveOptions {
  /**
   * The idle pod time to aim for, over all functions, as a multiple of what their idle timeouts
   * would use. Default: 1.
   */
  budget?: number;
  /** How long before a call is expected a service is started for it. Default: 5 s. */
  leadMs?: number;
  /** How many functions are remembered; the longest unused go first. Default: 10,000. */
  maxFunctions?: number;
}

interface Learned {
  readonly history: CallHistory;
  plan?: OpenPlan;
}

/** Every service stays this long, unless its function asks for less. */
const SHORTEST_STAY_MS = 10_000;
/** A shorter gap between windows saves too little to be worth a new pod. */
const SHORTEST_GAP_MS = 90_000;

/**
 * Predicts each function's next call from its own history, up to four hours ahead, and keeps it
 * warm just when a call is likely. The pod time saved on some functions is spent on others, so
 * `idletimeout` is a function's contribution to a shared budget and no longer a promise. An
 * instance holds state: give each executor its own. Throws `invalid_options`.
 */
export function learnedKeepAlive(options: LearnedKeepAliveOptions = {}): KeepAlivePolicy {
  checkOptionTypes("learnedKeepAlive", options, {
    budget: "number",
    leadMs: "number",
    maxFunctions: "number",
  });
  const { budget: share = 1, leadMs = 5000, maxFunctions = 10_000 } = options;
  const check = (field: string, isValid: boolean, rule: string): void => {
    if (!isValid) throw invalidOption("learnedKeepAlive", field, `must be ${rule}`);
  };
  check("budget", Number.isFinite(share) && share > 0, "a number above 0");
  check("leadMs", Number.isFinite(leadMs) && leadMs >= 0, "a number from 0");
  check(
    "maxFunctions",
    Number.isInteger(maxFunctions) && maxFunctions > 0,
    "a whole number from 1",
  );

  const budget = new PodTimeBudget(share);
  let latest = -Infinity;
  const closePlan = (fn: Learned, now: number): void => {
    if (fn.plan) budget.close(fn.plan, now);
    fn.plan = undefined;
  };
  const functions = new LRUCache<string, Learned>({
    max: maxFunctions,
    memoMethod: () => ({ history: new CallHistory() }),
    dispose: (fn) => closePlan(fn, latest),
  });

  return {
    recordCall(key, idleForMs, now) {
      latest = Math.max(latest, now);
      const fn = functions.memo(key);
      closePlan(fn, now);
      fn.history.record(idleForMs, now);
    },
    plan(key, idleMs, idleSince) {
      if (idleMs === 0 || idleMs === Infinity) return [{ fromMs: 0, untilMs: idleMs }];
      latest = Math.max(latest, idleSince);
      const fn = functions.memo(key);
      closePlan(fn, idleSince);
      const worthMs = budget.worthMs(idleMs, latest);
      const windows = [{ fromMs: 0, untilMs: Math.min(idleMs, SHORTEST_STAY_MS) }];
      fn.history.hazards(idleSince).forEach((hazard, bin) => {
        // Being warm for a bin pays when it is expected to save more than it costs.
        if (hazard * worthMs >= BIN_MS) extend(windows, bin * BIN_MS - leadMs, (bin + 1) * BIN_MS);
      });
      budget.open((fn.plan = { idleSince, idleMs, windows }));
      return windows;
    },
    forget: (key) => void functions.delete(key),
  };
}

function extend(windows: WarmWindow[], fromMs: number, untilMs: number): void {
  const last = windows.at(-1)!;
  if (fromMs - last.untilMs < SHORTEST_GAP_MS) last.untilMs = untilMs;
  else windows.push({ fromMs, untilMs });
}
