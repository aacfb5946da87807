import type { KubeObject, ObjectName } from "../resources/object.js";

export type Unsubscribe = () => void;

/** An addition has no `previous`, a deletion no `current`. When both are set, the UIDs are equal. */
export interface Change<T> {
  previous?: T;
  current?: T;
}

/** Gives the values under which an object is found in one index. */
export type Indexer<T> = (object: T) => readonly string[];

/** A copy of some objects that a watch keeps fresh. It may lag. Never mutate what it returns. */
export interface WatchCache<T extends KubeObject> {
  /** Whether the first list has arrived. Until then, absence means nothing. */
  readonly synced: boolean;
  whenSynced(signal?: AbortSignal): Promise<void>;
  get(name: ObjectName): T | undefined;
  list(): T[];
  byIndex(index: string, value: string): T[];
  /** Calls back after each later change is applied. A listener that throws harms nothing. */
  subscribe(listener: (change: Change<T>) => void): Unsubscribe;
}
