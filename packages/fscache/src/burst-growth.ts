/** How often a queue that the allowance holds back is looked at. */
export const REVIEW_MS = 100;
/** A queue that drains within this long is not worth more services. */
const PATIENCE_MS = 1000;

export interface QueueSample {
  waiters: number;
  /** Services that could take requests during the last review period. */
  serving: number;
  starting: number;
  /** Slots that came back during that period. */
  releases: number;
  /** For how long the queue has stood although nothing was starting. */
  stoodMs: number;
}

/**
 * Whether a queue calls for more services than it has been allowed. 500 calls of 5 ms are served
 * sooner from 20 pods than by starting 500; 500 calls of a minute are not.
 */
export function needsMoreServices({
  waiters,
  serving,
  starting,
  releases,
  stoodMs,
}: QueueSample): boolean {
  if (serving === 0) return false;
  const servedPerMs = (releases / REVIEW_MS / serving) * (serving + starting);
  return stoodMs >= PATIENCE_MS || waiters > servedPerMs * PATIENCE_MS;
}
