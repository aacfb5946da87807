export { MemoryCatalog } from "./catalog/memory-catalog.js";
export type { CatalogEntry } from "./catalog/memory-store.js";
export type { Tenancy } from "./cluster/served-namespaces.js";
export { createExecutor } from "./create-executor.js";
export type {
  ExecutorOptions,
  InjectableExecutorType,
  LeaderElectionOptions,
  ProvisioningOptions,
} from "./options.js";
export { partTokens } from "./part-tokens.js";
export type { IdleReaperFactory, ServiceCacheFactory, ThrottlerFactory } from "./part-tokens.js";
export type { AliasEntry, VersionEntry } from "./catalog/memory-versions.js";
export type { GroupLimits, GroupPolicy } from "./functions/groups.js";
