export { fetcherSpecializer } from "./fetcher/fetcher-specializer.js";
export type { FetcherSpecializerOptions } from "./fetcher/fetcher-specializer.js";
export type { PoolmgrOptions, PoolOptions, SpecializerOption, WarmPoolOptions } from "./options.js";
export { demandSizing } from "./pool/sizing.js";
export type { DemandSizingOptions, PoolSizer, PoolSizing } from "./pool/sizing.js";
export { poolmgr } from "./poolmgr.js";
export { warmPool } from "./warm-pool.js";
