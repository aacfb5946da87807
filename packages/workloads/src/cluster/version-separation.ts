import { WorkQueue } from "@fnexec/controller";
import { patchUnlessGone } from "@fnexec/controller/internal";
import { describeObject, kinds, ownerMetadata } from "@fnexec/core";
import type { FunctionResource, Labels, Pod, StrategyHost } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import type { WorkloadObjects } from "./workload-objects.js";

const LIVE_LABEL = "fnexec/live";
const LIVE = { [LIVE_LABEL]: "true" };

/** The selectors of one function's objects. */
export interface Selectors {
  deployment: { matchLabels: Labels; matchExpressions?: { key: string; operator: string }[] };
  /** The pods get these labels too. */
  service: Labels;
}

/** Whether the pod has yet to get the label that its Service selects live pods by. */
export function awaitsLiveLabel({ metadata }: Pod, selector: Labels | undefined): boolean {
  return selector?.[LIVE_LABEL] !== undefined && !metadata.labels?.[LIVE_LABEL];
}

/**
 * Keeps a version's pods out of the live function's selectors. This takes work only under Fission's
 * naming, where those pods have all the labels of live ones, and the version's label besides.
 *
 * - The live Deployment's selector excludes the version's label. Kubernetes stops two autoscalers
 *   whose Deployments select the same pod.
 * - A Service cannot exclude a label, so the live one selects by a label that only live pods get.
 *   Pods whose template lacks that label are patched, because a new template would restart them.
 */
export class VersionSeparation {
  readonly #host: StrategyHost;
  readonly #objects: WorkloadObjects;
  /** By a function's UID, the keys of its versions whose pods carry that UID. */
  readonly #versions = new MultiMap<string>();
  /** The UIDs of functions that have pods to label. */
  readonly #unlabelled: WorkQueue;

  constructor(host: StrategyHost, objects: WorkloadObjects) {
    this.#host = host;
    this.#objects = objects;
    this.#unlabelled = new WorkQueue({
      clock: host.clock,
      concurrency: 8,
      process: (uid, signal) => this.labelPods(uid, signal),
      onError(error, uid, failures) {
        const fn = host.functionOf(uid);
        if (failures > 1 || !fn) return;
        const message = `a pod gets no requests until it can be given the label ${LIVE_LABEL}`;
        host.emit("warning", { message, object: describeObject("Function", fn.metadata), error });
      },
    });
  }

  /** A Deployment's selector cannot be edited, so it holds nothing that a user can edit. */
  selectorsOf(fn: FunctionResource): Selectors {
    const { metadata, version } = fn;
    const { naming, labels } = this.#host;
    const { versionLabel, keys } = naming;
    const own = { ...labels, [keys.functionUid]: metadata.uid };
    if (!versionLabel) return { deployment: { matchLabels: own }, service: own };
    if (!version) {
      const matchExpressions = [{ key: versionLabel, operator: "DoesNotExist" }];
      const service = this.#isSeparated(metadata.uid) ? { ...own, ...LIVE } : own;
      return { deployment: { matchLabels: own, matchExpressions }, service };
    }
    const service = {
      ...labels,
      [keys.functionUid]: this.#uidLabelOf(metadata.uid, version.function.uid),
      [versionLabel]: ownerMetadata(naming, "function", fn).labels[versionLabel]!,
    };
    return { deployment: { matchLabels: service }, service };
  }

  /**
   * Notes a version that is about to be written. Returns the UID of its function, unless that
   * function's Service is known to miss the version's pods.
   */
  enrol(fn: FunctionResource): string | undefined {
    const uid = fn.version?.function.uid;
    const { functionUid } = this.#host.naming.keys;
    if (!uid || this.selectorsOf(fn).service[functionUid] !== uid) return undefined;
    this.#versions.add(uid, fn.metadata.uid);
    return this.#isNarrow(uid) ? undefined : uid;
  }

  /** Makes the live Service select live pods alone. It works even if the live spec is refused. */
  async narrowService(uid: string, signal: AbortSignal): Promise<void> {
    const { services } = this.#objects;
    await this.labelPods(uid, signal);
    const service = services.of(uid);
    if (!service || this.#isNarrow(uid)) return;
    const patch = { spec: { selector: LIVE } };
    const narrowed = await patchUnlessGone(this.#host.kube, kinds.Service, service, patch, signal);
    if (narrowed) services.wrote(narrowed);
  }

  /** Gives the live label to the function's pods, if its Service selects by it or is about to. */
  async labelPods(uid: string, signal: AbortSignal): Promise<void> {
    if (!this.#isSeparated(uid)) return;
    const label = (pod: Pod): Promise<unknown> =>
      patchUnlessGone(this.#host.kube, kinds.Pod, pod, { metadata: { labels: LIVE } }, signal);
    await Promise.all(this.#objects.pods.byIndex("function", uid).filter(lacksLabel).map(label));
  }

  observe(uid: string, pod: Pod): void {
    if (lacksLabel(pod) && this.#isSeparated(uid)) this.#unlabelled.add(uid);
  }

  /** Takes the UID of a function or the key of a version. */
  forget(key: string): void {
    for (const uid of this.#versions.keys()) this.#versions.delete(uid, key);
  }

  stop(): void {
    void this.#unlabelled.stop();
  }

  /** A Service stays narrow, because after a restart its versions may be reconciled later than it. */
  #isSeparated(uid: string): boolean {
    return this.#versions.get(uid).size > 0 || this.#isNarrow(uid);
  }

  #isNarrow(uid: string): boolean {
    return this.#objects.services.of(uid)?.spec.selector?.[LIVE_LABEL] !== undefined;
  }

  /**
   * A version's pods carry the function's UID, by which Fission's CLI finds their logs. But a live
   * Deployment that an earlier executor made would select them, so beside one they carry their key.
   */
  #uidLabelOf(key: string, functionUid: string): string {
    const { deployments } = this.#objects;
    const { keys, versionLabel } = this.#host.naming;
    const settled = deployments.of(key)?.spec.selector.matchLabels?.[keys.functionUid];
    const live = deployments.of(functionUid)?.spec.selector;
    const excludesVersions = !live || live.matchExpressions?.some((it) => it.key === versionLabel);
    return settled ?? (excludesVersions ? functionUid : key);
  }
}

function lacksLabel(pod: Pod): boolean {
  return awaitsLiveLabel(pod, LIVE) && !pod.metadata.deletionTimestamp;
}
