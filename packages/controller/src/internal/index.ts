// Plumbing that fnexec's packages share. Not promised to users: any release may change it.
export { applyObject, withAnnotations } from "./apply-object.js";
export type { Applied, ApplyOptions, ApplyResult } from "./apply-object.js";
export { applyOwned } from "./apply-owned.js";
export { DriftRepairs } from "./drift-repairs.js";
export { patchUnlessGone } from "./patch-unless-gone.js";
export { PendingWrites } from "./pending-writes.js";
export { containsJson, narrowJson, sameJson } from "./compare-json.js";
