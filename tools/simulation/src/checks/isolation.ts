import type { Facts } from "../world/facts.js";

/** The most API calls that one cold start makes in a row, with room to spare. */
const CALLS_IN_A_ROW = 12;
/** Covers retries after a short back-off. */
const MARGIN_MS = 2000;

/**
 * Says how long a healthy function's cold start may take while its neighbours are in trouble. It
 * may have to wait for one of their loads and for one more pod, but never for their deadlines.
 */
export function healthyStartBoundMs({ setup }: Facts): number {
  const { podStartMs = 0, bootMs = 0, loadMs = 0, apiLatencyMs = 0, qps = Infinity } = setup;
  const callMs = 2 * apiLatencyMs + 2000 / qps;
  return 2 * (podStartMs + bootMs + loadMs) + CALLS_IN_A_ROW * callMs + MARGIN_MS;
}
