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
