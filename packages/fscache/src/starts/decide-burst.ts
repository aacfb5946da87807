/** How often a queue that the burst allowance holds back is sampled. */
export const SAMPLE_MS = 100;
/** A queue that drains within this long is not worth more services. */
const PATIENCE_MS = 1000;
/** A long queue must be too slow for this long before it first grows, or one pause would double its pods. */
const CONFIRM_MS = 400;

export interface QueueSample {
  waiters: number;
  pods: number;
  starting: number;
  /** Services that could take requests when the sample began. */
  serving: number;
  /** Whether any service could take requests when the sample ended. */
  isServing: boolean;
  /** Slots that came back during the sample. */
  releases: number;
}

/** What the samples so far have shown. */
export interface Burst {
  /** How many services the queue has been found to need. */
  services: number;
  /** For how long callers have been waiting while nothing was starting. */
  stalledMs: number;
  /** For how long the queue has been draining too slowly. */
  slowMs: number;
}

/**
 * Decides whether a queue may have twice the services. 500 calls of 5 ms are served sooner from 20
 * pods than by starting 500; 500 calls of a minute are not.
 */
export function decideBurst(before: Burst, sample: QueueSample): Burst {
  const { waiters, pods, starting, isServing } = sample;
  const stalledMs = starting === 0 ? before.stalledMs + SAMPLE_MS : 0;
  const slowMs = drainsTooSlowly(sample, stalledMs) ? before.slowMs + SAMPLE_MS : 0;
  const isFirstDoubling = before.services === 0 && waiters > pods + starting;
  const isTooSlow = slowMs >= (isFirstDoubling ? CONFIRM_MS : SAMPLE_MS);
  // Services that are all draining or invalid must not use the allowance up for good.
  const isStuck = starting === 0 && !isServing;
  if (!isTooSlow && !isStuck) return { services: before.services, stalledMs, slowMs };
  return { services: Math.max(before.services, 2 * (pods + starting)), stalledMs: 0, slowMs };
}

function drainsTooSlowly(sample: QueueSample, stalledMs: number): boolean {
  const { waiters, serving, starting, releases } = sample;
  if (serving === 0) return false;
  const servedPerMs = (releases / SAMPLE_MS / serving) * (serving + starting);
  return stalledMs >= PATIENCE_MS || waiters > servedPerMs * PATIENCE_MS;
}
