export { fixedKeepAlive } from "./fixed-keep-alive.js";
export { IdleReaper } from "./idle-reaper.js";
export type { IdleReaperOptions, IdleService } from "./idle-reaper.js";
export { OrphanSweeper } from "./orphan-sweeper.js";
export type { Orphan, OrphanCandidate, OrphanSweeperOptions } from "./orphan-sweeper.js";
export { learnedKeepAlive } from "./learned/learned-keep-alive.js";
export type { LearnedKeepAliveOptions } from "./learned/learned-keep-alive.js";
