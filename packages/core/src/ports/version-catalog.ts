import type { FunctionSpec } from "../resources/fission.js";
import type { Labels, NamespacedName } from "../resources/object.js";
import type { Unsubscribe } from "./watch-cache.js";

/** A function's spec and code as they were at one generation. Only its timeouts and counts may change. */
export interface VersionRecord {
  name: string;
  /** A version of an earlier function of the same name is ignored. */
  functionUid: string;
  /** Tells a `Specializer` which code to load. */
  generation: number;
  spec: FunctionSpec;
  /** They may choose the strategy. Default: the function's present ones. */
  annotations?: Labels;
}

/** A movable name for one version, or for a split of the calls between two. */
export interface AliasRecord {
  name: string;
  version: string;
  secondaryVersion?: string;
  /** The percentage of calls that go to `version`; `secondaryVersion` gets the rest. Default: 100. */
  weight?: number;
  /** A version that gets none of the calls, but still counts as named by this alias. */
  retainedVersion?: string;
}

/** The versions and aliases of a catalog's functions. Callers name one as `function:name`. */
export interface VersionCatalog {
  /** Cached reads: no I/O, and they may lag. An unchanged record is the same object each time. */
  listVersions(fn: NamespacedName): readonly VersionRecord[];
  listAliases(fn: NamespacedName): readonly AliasRecord[];
  /**
   * An authoritative read, made to find the version named `wanted`. The others may be left out. If
   * the answer lacks that version, it loses its workloads. When in doubt, reject.
   */
  readVersions(
    fn: NamespacedName,
    signal?: AbortSignal,
    wanted?: string,
  ): Promise<readonly VersionRecord[]>;
  /** Calls back with the function's name after each change to what the cached reads return. */
  subscribe(listener: (fn: NamespacedName) => void): Unsubscribe;
}
