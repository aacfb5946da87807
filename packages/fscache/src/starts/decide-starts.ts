/** How often a queue that the burst allowance holds back is sampled. */
export const SAMPLE_MS = 100;
/** A queue that drains within this long is not worth more services. */
const PATIENCE_MS = 1000;

/** What one lane needs, and what it may have. */
export interface Demand {
  waiters: number;
  requestsPerService: number;
  /** How many services the lane should have even without waiters. */
  floor: number;
  /** The most starts at once for the floor alone. */
  maxFloorStarts: number;
  /** Its services that are not draining. */
  running: number;
  /** Its starts of the current generation. */
  starting: number;
  /** How many more services the function's limits allow. */
  room: number;
  /** How many more the burst allowance permits. It holds back waiters' starts, not the floor's. */
  allowance: number;
}

export interface StartDecision {
  /** How many starts have a use. Running starts beyond this many are called off. */
  needed: number;
  /** How many to begin now. */
  launch: number;
  /** Whether more would begin if the burst allowance grew. */
  isHeldBack: boolean;
}

/** Decides whether to start another service. A service started for the floor serves waiters too. */
export function decideStarts(demand: Demand): StartDecision {
  const { waiters, requestsPerService, floor, running, starting, room, allowance } = demand;
  const forWaiters = waiters === 0 ? 0 : Math.max(1, Math.ceil(waiters / requestsPerService));
  const forFloor = Math.min(floor - running, demand.maxFloorStarts);
  const needed = Math.max(forWaiters, forFloor);
  const possible = Math.max(0, Math.min(needed - starting, room));
  const launch = Math.min(possible, Math.max(0, allowance, forFloor - starting));
  return { needed, launch, isHeldBack: launch < possible };
}

export interface QueueSample {
  waiters: number;
  /** Services that could take requests during the sample. */
  serving: number;
  starting: number;
  /** Slots that came back during the sample. */
  releases: number;
  /** For how long callers have been waiting while nothing was starting. */
  stalledMs: number;
}

/**
 * Whether a queue calls for a larger burst allowance. 500 calls of 5 ms are served sooner from 20
 * pods than by starting 500; 500 calls of a minute are not.
 */
export function needsMoreServices(sample: QueueSample): boolean {
  const { waiters, serving, starting, releases, stalledMs } = sample;
  if (serving === 0) return false;
  const servedPerMs = (releases / SAMPLE_MS / serving) * (serving + starting);
  return stalledMs >= PATIENCE_MS || waiters > servedPerMs * PATIENCE_MS;
}
