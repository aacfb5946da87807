// What the handler and the client exchange so that a lease can serve several calls. A peer from
// before reuse ignores `holder` or never sends it, so it gets and grants leases for one call.
import { invalidRequest, parseLeaseReference, parseList } from "./envelopes.js";
import type { LeaseReference } from "./envelopes.js";
import type { GrantedLease } from "./wire-names.js";

/** Takes a `WatchRequest`, and answers with the ids of the leases that must not be reused any more. */
export const WATCH_PATH = "/leases/watch";
/** A watch is answered when a lease is recalled, or after this long. */
export const WATCH_MS = 1000;

const MAX_HOLDER_LENGTH = 64;
/** A client gives a lease back rather than keep more calls than this unreported. */
export const MAX_REPORTED_CALLS = 1000;

export interface LeaseGrant extends Omit<GrantedLease, "recordCall"> {
  /** Set only if the request named a `holder`, which must then watch the lease. */
  isReusable?: boolean | undefined;
}

/** Calls that have ended on a reusable lease. They are numbered, so that a report may repeat. */
export interface CallReport {
  /** How many calls on this lease came before these. */
  first: number;
  heldMs: number[];
}

/** In a release, a `fault` belongs to the last of the calls. */
export interface LeaseReport extends LeaseReference {
  calls?: CallReport | undefined;
}

export interface WatchRequest {
  /** The id that the client gave itself. */
  holder: string;
  leases: LeaseReport[];
}

export function parseHolder(json: unknown): string | undefined {
  const holder = (json as Partial<WatchRequest> | null)?.holder ?? undefined;
  if (holder === undefined) return undefined;
  if (typeof holder === "string" && holder.length <= MAX_HOLDER_LENGTH) return holder;
  throw invalidRequest(`must be a string of at most ${MAX_HOLDER_LENGTH} characters`, "holder");
}

export function parseWatchRequest(json: unknown): WatchRequest {
  const holder = parseHolder(json);
  if (holder === undefined) throw invalidRequest("is required", "holder");
  return { holder, leases: parseList((json as WatchRequest).leases, parseLeaseReport) };
}

export function parseLeaseReport(json: unknown, path = ""): LeaseReport {
  const reference = parseLeaseReference(json, path);
  const { calls } = json as LeaseReport;
  if (calls === undefined || calls === null) return reference;
  const { first, heldMs } = calls;
  const field = path ? `${path}.calls` : "calls";
  if (!Number.isSafeInteger(first) || first < 0) {
    throw invalidRequest("must be a whole number", `${field}.first`);
  }
  const isDuration = (ms: number): boolean => Number.isFinite(ms) && ms >= 0;
  if (!Array.isArray(heldMs) || heldMs.length > MAX_REPORTED_CALLS || !heldMs.every(isDuration)) {
    const reason = `must be a list of at most ${MAX_REPORTED_CALLS} durations`;
    throw invalidRequest(reason, `${field}.heldMs`);
  }
  return { ...reference, calls: { first, heldMs } };
}
