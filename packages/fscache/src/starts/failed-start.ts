import { backoffMs, isExecutorError } from "@fnexec/core";

const MAX_ATTEMPTS = 3;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 30_000;
/** These say nothing about the function, and another attempt costs no pod. */
const BLAMELESS = ["not_leader", "cluster_unavailable", "invalid_request"] as const;

/** What follows a run of failed starts. Afterwards starts go one at a time, until one succeeds. */
export interface FailureStreak {
  /**
   * - `retry`: callers keep waiting for another attempt.
   * - `refuse`: the present callers get the error, and the next caller gets a new attempt.
   * - `back-off`: every caller gets the error until `resumeAt`, which spares the pool's pods.
   */
  readonly next: "retry" | "refuse" | "back-off";
  readonly error: unknown;
  /** No start begins before this time. */
  readonly resumeAt: number;
  readonly attempts: number;
  readonly backoffs: number;
}

export interface FailedStart {
  error: unknown;
  startedAt: number;
  deadlineAt: number;
}

/** Decides what follows a failed start. Starts that ran side by side count as one attempt. */
export function afterFailure(
  previous: FailureStreak | undefined,
  { error, startedAt, deadlineAt }: FailedStart,
  now: number,
): FailureStreak {
  const { attempts: before = 0, backoffs = 0 } = previous ?? {};
  const isRetryable = isExecutorError(error) && error.retryable && error.code !== "not_leader";
  const mayRetry = isRetryable && backoffs === 0 && now < deadlineAt;
  const isCounted = previous !== undefined && startedAt < previous.resumeAt;
  if (isCounted && (previous.next === "back-off" || mayRetry)) return previous;

  const attempts = before + 1;
  if (mayRetry && attempts < MAX_ATTEMPTS) {
    const resumeAt = now + backoffMs(attempts, 50, 1000);
    return { next: "retry", error, resumeAt, attempts, backoffs };
  }
  if (isExecutorError(error, ...BLAMELESS)) {
    return { next: "refuse", error, resumeAt: now, attempts: 0, backoffs };
  }
  const resumeAt = now + backoffMs(backoffs + 1, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
  return { next: "back-off", error, resumeAt, attempts, backoffs: backoffs + 1 };
}

/** Whether callers should keep waiting although a start has failed for good. */
export function mayStillBeServed(
  error: unknown,
  lane: { serving: number; wantedStarts: number },
): boolean {
  // If only a pod was lacking, other starts may have theirs. Any other cause will hit them too.
  return lane.serving > 0 || (lackedPod(error) && lane.wantedStarts > 0);
}

/** Whether a start ended while it still waited for its turn or for a pod, and so loaded no code. */
export function lackedPod(error: unknown): boolean {
  return isExecutorError(error) && (error.phase === "queue" || error.phase === "provision");
}

/** How long starts pause for the callers that keep waiting. */
export function pauseAfter(error: unknown): number {
  return (isExecutorError(error) && error.retryAfterMs) || FIRST_BACKOFF_MS;
}
