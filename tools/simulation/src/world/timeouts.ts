export const CALL_TIMEOUT_MS = 5000;
export const START_TIMEOUT_MS = 20_000;
export const FUNCTION_TIMEOUT_MS = 10_000;

/** Two live reads that time out, a start that times out, and the margin that callers wait. */
export const ANSWER_BOUND_MS = 2 * CALL_TIMEOUT_MS + START_TIMEOUT_MS + 10_000 + 1000;
