export { applyHpa } from "./apply-hpa.js";
export type { AppliedHpa, ApplyHpaOptions } from "./apply-hpa.js";
export { buildHpa } from "./build-hpa.js";
export type { HpaOptions } from "./build-hpa.js";
export { deleteHpa } from "./delete-hpa.js";
