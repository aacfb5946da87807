import { backoffMs, parseLabelSelector, sleep } from "@fnexec/core";
import type { Term } from "./term.js";

/**
 * Lets go of the Functions that left the label selector while no executor ran. No watch shows them,
 * so their finalizer would hold up their deletion for good. Retries until the term ends.
 */
export async function releaseUnselected(term: Term, namespace: string | undefined): Promise<void> {
  const { context, functions, signal } = term;
  const { settings, naming, namespaces, clock, events } = context;
  if (!settings.labelSelector || !settings.finalizer) return;
  const isSelected = parseLabelSelector(settings.labelSelector);
  const release = async (): Promise<void> => {
    for (const fn of await context.listEveryFunction(namespace, signal)) {
      const { labels, finalizers = [], deletionTimestamp } = fn.metadata;
      if (isSelected(labels) || !finalizers.includes(naming.finalizer)) continue;
      // Letting go deletes its objects, which a dry run only reports.
      if (settings.sweep.dryRun && !deletionTimestamp) continue;
      functions.suspect(fn.metadata);
      functions.departed(fn);
    }
  };
  for (let failures = 1; !signal.aborted; failures++) {
    if (namespace !== undefined && !namespaces.has(namespace)) return;
    try {
      await term.listings.during(release);
      return;
    } catch (error) {
      if (failures === 3) {
        events.emit("warning", { message: "cannot list unselected Functions", error });
      }
      await sleep(clock, backoffMs(failures, 1000, 60_000), signal).catch(() => {});
    }
  }
}
