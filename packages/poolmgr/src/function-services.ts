import { identityOf, kinds, ownerMetadata, ownerOf } from "@fnexec/core";
import type { FunctionResource, Service, WatchCache } from "@fnexec/core";
import { applyService, deleteObject, functionServiceName, RUNTIME_PORT } from "@fnexec/workloads";
import { marks } from "./pod-marks.js";
import type { Scope } from "./scope.js";

/** The headless Service per function, whose EndpointSlices tell routers of its pods. */
export class FunctionServices {
  readonly #scope: Scope;
  readonly #services: WatchCache<Service>;

  constructor(scope: Scope) {
    this.#scope = scope;
    this.#services = scope.host.owned(kinds.Service);
  }

  start(): void {
    const { host } = this.#scope;
    this.#services.subscribe(({ previous, current }) => {
      const service = (current ?? previous)!;
      const podUid = service.metadata.labels?.[marks.pod];
      const owner = ownerOf(host.naming, "function", service);
      if (owner && !podUid) host.requeueFunction(owner);
    });
  }

  /** A Service is made once the function has had a pod, and stays. */
  async reconcile(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { host, options, holdings } = this.#scope;
    const { uid, namespace, generation = 0 } = fn.metadata;
    if (!options.endpointSlices || options.isSingleUse?.(fn)) return this.delete(uid, signal);
    const [live] = this.#of(uid);
    if (!live && holdings.countOf(uid) === 0) return;

    const { keys, routedServiceLabels } = host.naming;
    const owner = ownerMetadata(host.naming, "function", fn);
    const desired = {
      metadata: {
        name: functionServiceName(host.naming, fn),
        namespace: host.workloadNamespace(namespace),
        labels: { ...host.labels, ...routedServiceLabels, ...owner.labels },
        annotations: owner.annotations,
        ownerReferences: host.ownerReferences(fn),
      },
      spec: {
        clusterIP: "None",
        ports: [{ port: RUNTIME_PORT, targetPort: RUNTIME_PORT, protocol: "TCP" }],
        // Routers do not look at generations, so the selector must.
        selector: {
          ...host.naming.labels,
          [keys.functionUid]: uid,
          [keys.functionGeneration]: String(generation),
          [keys.served]: "true",
        },
      },
    };
    try {
      const { result } = await applyService(host, { desired, live, signal });
      host.emit("functionService", { function: identityOf(fn), result });
    } catch (error) {
      host.emit("functionService", { function: identityOf(fn), result: "error" });
      throw error;
    }
  }

  async delete(functionUid: string, signal: AbortSignal): Promise<void> {
    for (const service of this.#of(functionUid)) {
      await deleteObject(this.#scope.host, kinds.Service, service, signal);
    }
  }

  #of(functionUid: string): Service[] {
    return this.#services
      .byIndex("function", functionUid)
      .filter(({ metadata }) => !metadata.labels?.[marks.pod]);
  }
}
