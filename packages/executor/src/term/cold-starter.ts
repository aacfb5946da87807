import { abortable, backoffMs, sleep } from "@fnexec/core";
import type { ExecutorError, FuncSvc } from "@fnexec/core";
import { LRUCache } from "lru-cache";
import type { Binding } from "./binding.js";
import { attemptStart } from "./start-attempt.js";
import type { AttemptScope, ColdStartRequest } from "./start-attempt.js";

const ATTEMPTS = 3;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 30_000;

/** A function whose last attempt failed. Its next attempts go one at a time. */
interface Trouble {
  epoch: number;
  strikes: number;
  backoff?: { error: ExecutorError; until: number };
  probe?: Promise<unknown>;
}

/** Retries cold starts, and backs off from a function that keeps failing, to spare the pool. */
export class ColdStarter {
  readonly #scope: AttemptScope;
  readonly #report: (binding: Binding, failure?: ExecutorError) => void;
  readonly #troubles = new LRUCache<string, Trouble>({ maxSize: 10_000, sizeCalculation: () => 1 });

  /** `report` hears that a start succeeded, or failed for good. */
  constructor(scope: AttemptScope, report: (binding: Binding, failure?: ExecutorError) => void) {
    this.#scope = scope;
    this.#report = report;
  }

  async start(request: ColdStartRequest): Promise<FuncSvc> {
    const { version: binding, unwanted, affinityKey = "" } = request;
    const { clock } = this.#scope.context;
    const key = `${binding.function.uid}/${affinityKey}`;
    const deadlineAt = clock.now() + binding.limits.startTimeoutMs;
    for (let failures = 0; ;) {
      unwanted.throwIfAborted();
      const { epoch } = binding;
      const trouble = this.#troubleOf(key, epoch);
      const retryAfterMs = (trouble?.backoff?.until ?? 0) - clock.now();
      if (trouble?.backoff && retryAfterMs > 0) throw trouble.backoff.error.with({ retryAfterMs });
      if (trouble?.probe) {
        await abortable(trouble.probe, unwanted);
        continue;
      }

      let endProbe = (): void => {};
      if (trouble) trouble.probe = new Promise<void>((resolve) => (endProbe = resolve));
      try {
        if (failures > 0) await sleep(clock, backoffMs(failures, 50, 1000), unwanted);
        const service = await attemptStart(this.#scope, request, deadlineAt);
        this.#troubles.delete(key);
        if (binding.epoch === epoch) this.#report(binding);
        return service;
      } catch (cause) {
        if (cause === unwanted.reason || binding.signal.aborted || this.#scope.signal.aborted) {
          throw cause;
        }
        const error = cause as ExecutorError;
        const hasTime = clock.now() < deadlineAt;
        // What it failed on has changed since.
        if (binding.epoch !== epoch && hasTime) continue;
        const current = this.#troubleOf(key, epoch) ?? { epoch, strikes: 0 };
        this.#troubles.set(key, current);
        // Once it has failed for good, each back-off earns it one attempt.
        const mayRetry = error.retryable && error.code !== "not_leader" && current.strikes === 0;
        if (mayRetry && hasTime && ++failures < ATTEMPTS) continue;
        throw this.#giveUp(binding, current, error);
      } finally {
        if (trouble) trouble.probe = undefined;
        endProbe();
      }
    }
  }

  #troubleOf(key: string, epoch: number): Trouble | undefined {
    const trouble = this.#troubles.get(key);
    return trouble?.epoch === epoch ? trouble : undefined;
  }

  #giveUp(binding: Binding, trouble: Trouble, error: ExecutorError): ExecutorError {
    const now = this.#scope.context.clock.now();
    // These say nothing about the function, and cost no pod to try again.
    if (["not_leader", "cluster_unavailable", "invalid_request"].includes(error.code)) return error;
    // Starts that ran side by side count as one strike.
    if (!trouble.backoff || trouble.backoff.until <= now) {
      const until = now + backoffMs(++trouble.strikes, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
      trouble.backoff = { error, until };
      if (error.code !== "capacity_exceeded") this.#report(binding, error);
    }
    return error.with({ retryAfterMs: trouble.backoff.until - now });
  }
}
