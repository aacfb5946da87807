export { MemoryCatalog } from "./catalog/memory-catalog.js";
export type { CatalogEntry } from "./catalog/memory-catalog.js";
export { createExecutor } from "./create-executor.js";
export type { ExecutorOptions, InjectableExecutorType, LeaderElectionOptions } from "./options.js";
