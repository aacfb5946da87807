import type { StrategyHost } from "@fnexec/core";
import type { BackgroundWrites } from "../background-writes.js";
import type { ClaimedPod } from "../claimed/claimed-pod.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { PROVISIONED_LABEL } from "../fission-takeover.js";
import { patchPod } from "../pods/pod-writes.js";

export interface ProvisionedLabelsParts {
  host: Pick<StrategyHost, "kube">;
  claimedPods: Pick<ClaimedPods, "events">;
  writes: Pick<BackgroundWrites, "set">;
}

/** Keeps Fission's label for provisioned concurrency on exactly the pods that a warm floor keeps. */
export class ProvisionedLabels {
  /** What was last written or queued for a pod. The watch may not show it yet. */
  readonly #isLabelled = new WeakMap<ClaimedPod, boolean>();

  constructor(private readonly parts: ProvisionedLabelsParts) {
    // A pod that leaves in any other way is about to be deleted, or is another executor's.
    parts.claimedPods.events.on("left", (it) => it.state === "retiring" && this.set(it, false));
  }

  /** A shared pod belongs to no single function, and is never labelled. */
  set(claimed: ClaimedPod, isKept: boolean): void {
    const { host, writes } = this.parts;
    const { uid, name, labels = {} } = claimed.pod.metadata;
    const isLabelled = this.#isLabelled.get(claimed) ?? PROVISIONED_LABEL in labels;
    if (isKept === isLabelled || claimed.use.kind !== "dedicated") return;
    this.#isLabelled.set(claimed, isKept);
    const change = { labels: { [PROVISIONED_LABEL]: isKept ? "true" : null } };
    const write = (signal: AbortSignal): Promise<void> =>
      patchPod(host, claimed.pod, change, signal);
    writes.set(`provisioned/${uid}`, `set ${PROVISIONED_LABEL} on the pod ${name}`, write, 0);
  }
}
