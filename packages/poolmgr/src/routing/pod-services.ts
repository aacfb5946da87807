import { ignoring, kinds, ownerMetadata, parseAddress } from "@fnexec/core";
import type { Endpoint, KubeObject, Pod, Service, StrategyHost } from "@fnexec/core";
import type { ObjectName, WatchCache } from "@fnexec/core";
import { applyService, FETCHER_PORT, podServiceName, RUNTIME_PORT } from "@fnexec/workloads";
import type { BackgroundWrites } from "../background-writes.js";
import type { ClaimedPod } from "../claimed/claimed-pod.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { marks } from "../pods/marks.js";

export interface PodServicesParts {
  host: Pick<StrategyHost, "kube" | "naming" | "instanceId" | "labels" | "network">;
  services: Pick<WatchCache<Service>, "get" | "subscribe">;
  claimedPods: Pick<ClaimedPods, "get" | "events">;
  writes: Pick<BackgroundWrites, "set">;
}

/**
 * With `servicePerPod`, the Service that selects one pod alone. Kubernetes deletes it with its pod.
 * A pod that loses its Service is replaced, which is quicker than waiting for new endpoints.
 */
export class PodServices {
  /** Where to dial the Services that this instance created. */
  readonly #created = new WeakMap<ClaimedPod, Endpoint>();

  constructor(private readonly parts: PodServicesParts) {}

  start(): void {
    const { services, claimedPods } = this.parts;
    claimedPods.events.on("seen", (claimed) => this.#check(claimed));
    services.subscribe(({ previous, current }) => {
      if (!current) claimedPods.get(previous?.metadata.labels?.[marks.pod] ?? "")?.drain("unready");
    });
  }

  async create(claimed: ClaimedPod, owner: KubeObject, signal: AbortSignal): Promise<void> {
    const { host } = this.parts;
    const { pod, use } = claimed;
    const role = use.kind === "shared" ? "environment" : "function";
    const { labels, annotations } = ownerMetadata(host.naming, role, owner);
    const { name, uid } = pod.metadata;
    const desired = {
      metadata: {
        ...this.#nameOf(pod),
        labels: { ...host.labels, ...labels, [marks.pod]: uid },
        annotations,
        ownerReferences: [{ apiVersion: "v1", kind: "Pod", name, uid }],
      },
      spec: { selector: { [marks.pod]: uid }, ports: portsOf(pod) },
    };
    const { service } = await applyService(host, { desired, live: undefined, signal });
    // DNS may not know a new Service yet, and then caches the miss for 30 s, so its IP is dialled.
    // A `PodNetwork` that translates the name itself needs no DNS, and still gets the name.
    const named = this.#endpointByName(pod);
    const ip = host.network.resolve(named).host.startsWith(named.host) && service.spec.clusterIP;
    this.#created.set(claimed, ip ? { ...named, host: ip } : named);
  }

  /** The endpoint by the Service's name, which is what the pod's address annotation stores. */
  namedEndpointOf(claimed: ClaimedPod): Endpoint | undefined {
    const { labels, annotations } = claimed.pod.metadata;
    if (this.#created.has(claimed) || labels?.[marks.pod]) return this.#endpointByName(claimed.pod);
    // The pod was loaded by an executor that addressed it in another way.
    const recorded = annotations?.[this.parts.host.naming.keys.address];
    return recorded ? parseAddress(recorded) : undefined;
  }

  /** The endpoint to dial. */
  endpointOf(claimed: ClaimedPod): Endpoint | undefined {
    return this.#created.get(claimed) ?? this.namedEndpointOf(claimed);
  }

  /** Drains the pod if its Service is missing. The cache may lag, so a live read must confirm that. */
  #check(claimed: ClaimedPod): void {
    const { host, services, writes } = this.parts;
    const { uid, labels } = claimed.pod.metadata;
    const name = this.#nameOf(claimed.pod);
    if (!labels?.[marks.pod] || services.get(name)) return;
    writes.set(`service/${uid}`, `look for the Service ${name.name}`, async (signal) => {
      const live = await ignoring(host.kube.get(kinds.Service, name, { signal }), "not_found");
      if (!live) claimed.drain("unready");
    });
  }

  #nameOf(pod: Pod): ObjectName {
    return { namespace: pod.metadata.namespace, name: podServiceName(this.parts.host.naming, pod) };
  }

  #endpointByName(pod: Pod): Endpoint {
    const { name, namespace } = this.#nameOf(pod);
    return { host: `${name}.${namespace}`, port: RUNTIME_PORT };
  }
}

/** A mesh reads the protocol from the name of a port. */
function portsOf({ spec }: Pod): Service["spec"]["ports"] {
  const names = new Map([
    [FETCHER_PORT, "http-fetcher"],
    [RUNTIME_PORT, "http-env"],
  ]);
  for (const { containerPort } of spec.containers.flatMap(({ ports }) => ports ?? [])) {
    if (!names.has(containerPort)) names.set(containerPort, `http-${containerPort}`);
  }
  return [...names].map(([port, name]) => ({ name, port, targetPort: port, protocol: "TCP" }));
}
