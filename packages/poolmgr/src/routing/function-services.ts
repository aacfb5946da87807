import { identityOf, kinds, ownerMetadata, ownerOf } from "@fnexec/core";
import type { FunctionResource, Labels, Service, StrategyHost, WatchCache } from "@fnexec/core";
import { applyService, deleteObject, functionServiceName, RUNTIME_PORT } from "@fnexec/workloads";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { versionsOf } from "../fission-takeover.js";
import { marks } from "../pods/marks.js";
import { patchPod } from "../pods/pod-writes.js";

export interface FunctionServicesParts {
  host: StrategyHost;
  services: Pick<WatchCache<Service>, "byIndex" | "subscribe">;
  claimedPods: Pick<ClaimedPods, "of">;
  /** Whether routers may find the function's pods on their own. */
  isPublished(fn: FunctionResource): boolean;
}

/**
 * The headless Service of each function and version, from whose EndpointSlices routers learn of pods.
 *
 * Under Fission's naming, a version's pod has every label that a live pod of the same generation has.
 * So once a function has a version, its own Service also selects on `marks.live`. Until then the
 * Service has Fission's selector.
 */
export class FunctionServices {
  constructor(private readonly parts: FunctionServicesParts) {}

  start(): void {
    const { host, services } = this.parts;
    services.subscribe(({ previous, current }) => {
      const service = (current ?? previous)!;
      const owner = ownerOf(host.naming, "function", service);
      if (owner && !service.metadata.labels?.[marks.pod]) host.requeueFunction(owner);
    });
  }

  /** Call this before a pod of `fn` is marked as served, so that only the right Service selects it. */
  async expectPod(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { host } = this.parts;
    const selector = this.#of(fn.metadata.uid)[0]?.spec.selector;
    const isSelected = selector?.[host.naming.keys.functionGeneration] === generationOf(fn);
    if (!isSelected && this.parts.isPublished(fn)) host.requeueFunction(fn.metadata);
    await this.#keepOutOfLiveService(fn, signal);
  }

  /** Creates the Service once the function has had a pod. It then stays as long as the function. */
  async reconcile(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { host, claimedPods } = this.parts;
    const { uid, namespace } = fn.metadata;
    await this.#keepOutOfLiveService(fn, signal);
    if (!this.parts.isPublished(fn)) return this.delete(uid, signal);
    const [live] = this.#of(uid);
    if (!live && claimedPods.of(uid).size === 0) return;

    const owner = ownerMetadata(host.naming, "function", fn);
    const selector = this.#selectorOf(fn, owner.labels, live);
    const desired = {
      metadata: {
        name: functionServiceName(host.naming, fn),
        namespace: host.workloadNamespace(namespace),
        labels: { ...host.labels, ...host.naming.routedServiceLabels, ...owner.labels },
        annotations: owner.annotations,
        ownerReferences: host.ownerReferences(fn),
      },
      spec: {
        clusterIP: "None",
        ports: [{ port: RUNTIME_PORT, targetPort: RUNTIME_PORT, protocol: "TCP" }],
        selector,
      },
    };
    try {
      if (marks.live in selector) await this.#labelLivePods(uid, signal);
      const { result } = await applyService(host, { desired, live, signal });
      host.emit("functionService", { function: identityOf(fn), result });
    } catch (error) {
      host.emit("functionService", { function: identityOf(fn), result: "error" });
      throw error;
    }
  }

  async delete(functionUid: string, signal: AbortSignal): Promise<void> {
    for (const service of this.#of(functionUid)) {
      await deleteObject(this.parts.host, kinds.Service, service, signal);
    }
  }

  #selectorOf(fn: FunctionResource, ownerLabels: Labels, existing: Service | undefined): Labels {
    const { host } = this.parts;
    const { keys, labels, versionLabel } = host.naming;
    const selector = {
      ...labels,
      [keys.functionUid]: ownerLabels[keys.functionUid]!,
      // Routers do not look at generations, so the selector must.
      [keys.functionGeneration]: generationOf(fn),
      [keys.served]: "true",
    };
    if (!versionLabel) return selector;
    if (fn.version) return { ...selector, [versionLabel]: ownerLabels[versionLabel]! };
    // The label stays after the last version is deleted, since that version's pods may still be there.
    const needsLabel = selectsOnlyLivePods(existing) || versionsOf(host, fn).length > 0;
    return needsLabel ? { ...selector, [marks.live]: "true" } : selector;
  }

  /** If `fn` is a version, makes sure that its function's own Service selects only live pods. */
  async #keepOutOfLiveService({ version }: FunctionResource, signal: AbortSignal): Promise<void> {
    const { host } = this.parts;
    if (!version || !host.naming.versionLabel) return;
    const [service] = this.#of(version.function.uid);
    const liveFunction = host.functionOf(version.function.uid);
    if (service && liveFunction && !selectsOnlyLivePods(service)) {
      await this.reconcile(liveFunction, signal);
    }
  }

  /** Adopted pods may lack the label. They get it before the selector does, and so stay published. */
  async #labelLivePods(functionUid: string, signal: AbortSignal): Promise<void> {
    const { host, claimedPods } = this.parts;
    for (const { pod } of [...claimedPods.of(functionUid)]) {
      const { labels = {} } = pod.metadata;
      if (!labels[host.naming.keys.served] || labels[marks.live]) continue;
      await patchPod(host, pod, { labels: { [marks.live]: "true" } }, signal);
    }
  }

  #of(functionUid: string): Service[] {
    return this.parts.services
      .byIndex("function", functionUid)
      .filter(({ metadata }) => !metadata.labels?.[marks.pod]);
  }
}

function generationOf({ metadata }: FunctionResource): string {
  return String(metadata.generation ?? 0);
}

function selectsOnlyLivePods(service: Service | undefined): boolean {
  return service?.spec.selector?.[marks.live] !== undefined;
}
