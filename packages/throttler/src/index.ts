export { KeyedMutex } from "./keyed-mutex.js";
export { SingleFlight } from "./single-flight.js";
export { Throttler } from "./throttler.js";
export type { Priority, RunOptions, ThrottlerOptions } from "./throttler.js";
