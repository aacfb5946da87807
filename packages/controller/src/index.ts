export { Informer } from "./informer.js";
export type { InformerOptions } from "./informer.js";
export { LeaderElector } from "./leader-elector.js";
export type { LeaderElectorOptions, Leadership } from "./leader-elector.js";
export { WorkQueue } from "./work-queue.js";
export type { WorkQueueOptions } from "./work-queue.js";
