import type { ObjectIdentity } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import type { TargetRegistry } from "../functions/target-registry.js";
import type { Services } from "../services/services.js";
import type { Strategies } from "../strategies/strategies.js";
import { runAll } from "../support/run-all.js";

interface HandOverParts {
  targets: Pick<TargetRegistry, "byUid" | "read">;
  strategies: Pick<Strategies, "get">;
  services: { cache: Pick<Services["cache"], "ofFunction"> };
}

/** The strategies that targets have left. Each deletes its objects once its requests have ended. */
export class HandOvers {
  readonly #parts: HandOverParts;
  /** The strategies' names, by the target's UID. */
  readonly #former = new MultiMap<string>();

  constructor(parts: HandOverParts) {
    this.#parts = parts;
  }

  /** The strategy may have objects of the target. Returns whether the target has left it. */
  note(uid: string, strategy: string): boolean {
    const hasLeft = this.#hasLeft(uid, strategy);
    if (hasLeft) this.#former.add(uid, strategy);
    return hasLeft;
  }

  forget(uid: string): void {
    for (const strategy of this.#former.get(uid)) this.#former.delete(uid, strategy);
  }

  /** Ends each hand-over whose old strategy has no service left. */
  finish(fn: ObjectIdentity, signal: AbortSignal): Promise<void> {
    const { targets, strategies, services } = this.#parts;
    const finishOne = (name: string) => async () => {
      if (services.cache.ofFunction(fn.uid).some((it) => it.service.strategy === name)) return;
      // The cache may show a change of strategy that has since been undone.
      if (this.#hasLeft(fn.uid, name)) await targets.read(fn, signal);
      // A refused edit keeps the strategy from before it, so it does not show where the target belongs.
      if (targets.byUid(fn.uid)?.refusal) return;
      if (this.#hasLeft(fn.uid, name)) await strategies.get(name).deleteFunction?.(fn, signal);
      this.#former.delete(fn.uid, name);
    };
    return runAll([...this.#former.get(fn.uid)].map(finishOne));
  }

  #hasLeft(uid: string, strategy: string): boolean {
    return this.#parts.targets.byUid(uid)?.strategy?.members.has(strategy) === false;
  }
}
