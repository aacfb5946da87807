import { abortable } from "@fnexec/core";
import type { Clock, Timer } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import type { Revision } from "../functions/revision.js";

/** Many things can outdate a lease. Checking at this interval covers them all in one place. */
const REVIEW_MS = 20;
/** A holder gives an idle lease back within this long. A lease that stays out is in use. */
const ANSWER_MS = 100;

/** Names something that callers compete for. */
type Claim = string;

/** The slots of one function and affinity key. */
export function slotClaim({ function: fn }: Revision, affinityKey: string | undefined): Claim {
  return JSON.stringify([fn.uid, affinityKey]);
}

/** The calls that the function's group may have. Without a group, nobody makes this claim. */
export function groupClaim({ group }: Revision): Claim {
  return `group ${group ?? ""}`;
}

export interface ReusableLease {
  /** What the lease uses up. */
  claims: readonly Claim[];
  clock: Clock;
  /** Whether its holder may go on reusing it, as long as nobody else wants it. */
  isCurrent(): boolean;
  onRecall(): void;
}

interface Recall {
  /** Resolves when the lease has ended, or has stayed out for `ANSWER_MS`. */
  answered: Promise<void>;
  settle(): void;
}

/** Asks the holders of reusable leases to give them back, when they are wanted or outdated. */
export class Recalls {
  readonly #byClaim = new MultiMap<ReusableLease>();
  readonly #unrecalled = new Set<ReusableLease>();
  readonly #recalled = new Map<ReusableLease, Recall>();
  /** The callers that wait, by what they wait for. */
  readonly #claimants = new MultiMap<symbol>();
  #review: Timer | undefined;

  /** Returns what to call when the lease ends, or nothing if it would be recalled at once. */
  track(lease: ReusableLease): (() => void) | undefined {
    const isWanted = lease.claims.some((claim) => this.#claimants.get(claim).size > 0);
    if (isWanted || !lease.isCurrent()) return undefined;
    for (const claim of lease.claims) this.#byClaim.add(claim, lease);
    this.#unrecalled.add(lease);
    this.#scheduleReview(lease.clock);
    return () => {
      for (const claim of lease.claims) this.#byClaim.delete(claim, lease);
      this.#stopReviewing(lease);
      this.#recalled.get(lease)?.settle();
      this.#recalled.delete(lease);
    };
  }

  hasLeases(claim: Claim): boolean {
    return this.#byClaim.get(claim).size > 0;
  }

  /** Recalls the leases that compete for `claim`, and allows no new ones until `wait` settles. */
  async whileClaimed<T>(claim: Claim, wait: () => Promise<T>): Promise<T> {
    const claimant = Symbol(claim);
    const isFirst = this.#claimants.get(claim).size === 0;
    this.#claimants.add(claim, claimant);
    try {
      if (isFirst) for (const lease of this.#byClaim.get(claim)) this.#recall(lease);
      return await wait();
    } finally {
      this.#claimants.delete(claim, claimant);
    }
  }

  /** Recalls the leases that compete for `claim`, and resolves once the idle ones are back. */
  async reclaim(claim: Claim, signal: AbortSignal | undefined): Promise<void> {
    await this.whileClaimed(claim, () => {
      const recalls = [...this.#byClaim.get(claim)].flatMap((it) => this.#recalled.get(it) ?? []);
      return abortable(Promise.all(recalls.map(({ answered }) => answered)), signal);
    });
  }

  #recall(lease: ReusableLease): void {
    if (!this.#unrecalled.has(lease)) return;
    this.#stopReviewing(lease);
    let resolve!: () => void;
    const answered = new Promise<void>((done) => (resolve = done));
    const timer = lease.clock.setTimer(resolve, ANSWER_MS);
    const settle = (): void => {
      timer.cancel();
      resolve();
    };
    this.#recalled.set(lease, { answered, settle });
    lease.onRecall();
  }

  #scheduleReview(clock: Clock): void {
    this.#review ??= clock.setTimer(() => {
      this.#review = undefined;
      for (const lease of this.#unrecalled) if (!lease.isCurrent()) this.#recall(lease);
      if (this.#unrecalled.size > 0) this.#scheduleReview(clock);
    }, REVIEW_MS);
  }

  #stopReviewing(lease: ReusableLease): void {
    this.#unrecalled.delete(lease);
    if (this.#unrecalled.size > 0) return;
    this.#review?.cancel();
    this.#review = undefined;
  }
}
