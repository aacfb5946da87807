export { ExpiringSlots } from "./expiring-slots.js";
export type {
  FunctionVersion,
  ServiceCacheOptions,
  Slot,
  StartRequest,
  WaitOptions,
} from "./options.js";
export { ServiceCache } from "./service-cache.js";
