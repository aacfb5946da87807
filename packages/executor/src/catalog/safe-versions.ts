import { describeObject } from "@fnexec/core";
import type { NamespacedName, VersionCatalog } from "@fnexec/core";
import { callSafely } from "@fnexec/core/internal";
import type { Emitter } from "../events/event-bus.js";

/**
 * An app's versions, with failures kept to the function that they concern. A cached read that fails
 * shows nothing, which destroys nothing. An authoritative read that is no list rejects.
 */
export function safeVersions(versions: VersionCatalog, events: Emitter): VersionCatalog {
  function listed<T>(fn: NamespacedName, list: () => readonly T[] | undefined): T[] {
    const warn = (error: unknown): void =>
      events.emit("warning", {
        message: "cannot list its versions",
        object: describeObject("Function", fn),
        error,
      });
    return callSafely(() => [...(list() ?? [])].filter(Boolean), warn) ?? [];
  }
  return {
    listVersions: (fn) => listed(fn, () => versions.listVersions(fn)),
    listAliases: (fn) => listed(fn, () => versions.listAliases(fn)),
    readVersions: async (...request) => [...(await versions.readVersions(...request))],
    subscribe: (listener) => versions.subscribe(listener),
  };
}
