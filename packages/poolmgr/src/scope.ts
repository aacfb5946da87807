import type { Pod, Specializer, StrategyHost, WatchCache } from "@fnexec/core";
import type { Chores } from "./chores.js";
import type { Holdings } from "./claimed/holdings.js";
import type { Strays } from "./claimed/strays.js";
import type { WarmPoolOptions } from "./options.js";

/** What the parts of one `warmPool` share. */
export interface Scope {
  host: StrategyHost;
  /** With `servicePerPod` and `endpointSlices` settled. */
  options: WarmPoolOptions;
  specializer: Specializer;
  pods: WatchCache<Pod>;
  chores: Chores;
  holdings: Holdings;
  strays: Strays;
}
