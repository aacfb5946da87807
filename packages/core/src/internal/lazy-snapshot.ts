import type { Executor } from "../contracts/executor.js";
import type { LazySnapshot } from "../contracts/snapshot.js";

/** For reading in steps. An app's own `Executor` may offer only a whole snapshot. */
export function lazySnapshotOf(executor: Executor): LazySnapshot {
  return executor.lazySnapshot?.() ?? executor.snapshot();
}
