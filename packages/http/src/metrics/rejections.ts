import type { Executor, NamespacedName } from "@fnexec/core";

type Listener = (fn: NamespacedName) => void;

const listeners = new WeakMap<Executor, Listener[]>();

/** Calls back each time that one of this executor's handlers answers a router with 429. */
export function onRejection(executor: Executor, listener: Listener): void {
  listeners.set(executor, [...(listeners.get(executor) ?? []), listener]);
}

export function reportRejection(executor: Executor, fn: NamespacedName): void {
  for (const listener of listeners.get(executor) ?? []) listener(fn);
}
