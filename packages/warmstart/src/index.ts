export { warmstart } from "./warmstart.js";
export type { WarmstartOptions } from "./warmstart.js";
