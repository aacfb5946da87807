import type { ServiceState } from "../contracts/func-svc.js";

/** Why someone wants a service gone. */
export type EvictionCause =
  /** Its keep-alive has run out. */
  | "idle"
  /** Others need the room that its pod takes. */
  | "pressure"
  /** The same, and the one that needs the room has no pod at all. */
  | "starvation"
  /** It let a request time out, and may still be running it. */
  | "unresponsive";

type Candidate = Pick<ServiceState, "leases" | "pinned" | "draining"> &
  Partial<Pick<ServiceState, "affinityKey" | "keptWarm" | "service">>;

/** Whether the pod may hold state that its callers would miss if they were sent to another. */
export function holdsState({ affinityKey }: Candidate): boolean {
  return affinityKey !== undefined;
}

/**
 * The one rule for taking away a service that is neither dead nor outdated. A hold spares it from
 * every cause; an expiry time is a hold, until it comes. A pod that holds state goes only when it has
 * been idle for its full time.
 */
export function mayEvict(state: Candidate, cause: EvictionCause): boolean {
  if (state.pinned || state.draining) return false;
  // A shared pod outlives its services, so taking one away would make no room.
  if (state.service?.shared && (cause === "pressure" || cause === "starvation")) return false;
  // Eviction drains, so a pod that is evicted while busy still finishes its requests.
  const isNeeded = state.leases > 0 || state.keptWarm;
  if (isNeeded && (cause === "idle" || cause === "pressure")) return false;
  return cause === "idle" || !holdsState(state);
}
