import { identityOf, parseAddress } from "@fnexec/core";
import type { Endpoint, FuncSvc, Labels, Pod } from "@fnexec/core";
import { applyService, FETCHER_PORT, podServiceName, RUNTIME_PORT } from "@fnexec/workloads";
import { marks } from "../pod-marks.js";
import type { Scope } from "../scope.js";
import type { Holding } from "./holdings.js";

/** Where one of a claimed pod's ports is reached inside the cluster. */
export function endpointOf({ host, options }: Scope, pod: Pod, port = RUNTIME_PORT): Endpoint {
  const { namespace, labels, annotations } = pod.metadata;
  const recorded = annotations?.[host.naming.keys.address];
  if (!options.servicePerPod) return { host: pod.status?.podIP ?? "", port };
  // Loaded by an executor that addressed it in another way.
  if (recorded && !labels?.[marks.pod]) return parseAddress(recorded);
  return { host: `${podServiceName(host.naming, pod)}.${namespace}`, port };
}

export function funcSvcOf(
  scope: Scope,
  { pod, restarts }: Holding,
  capacity: Pick<FuncSvc, "slots" | "singleUse">,
): FuncSvc {
  return {
    id: `${pod.metadata.uid}/${restarts}`,
    strategy: scope.host.strategy,
    kind: "pod",
    object: identityOf(pod),
    endpoint: endpointOf(scope, pod),
    ...capacity,
  };
}

/** A Service that selects this pod alone, and that Kubernetes deletes with it. */
export async function createPodService(
  { host }: Scope,
  pod: Pod,
  owner: { labels: Labels; annotations: Labels },
  signal: AbortSignal,
): Promise<void> {
  const { name, namespace, uid } = pod.metadata;
  // A mesh reads the protocol from the port's name.
  const names = new Map([
    [FETCHER_PORT, "http-fetcher"],
    [RUNTIME_PORT, "http-env"],
  ]);
  for (const { containerPort } of pod.spec.containers.flatMap(({ ports }) => ports ?? [])) {
    if (!names.has(containerPort)) names.set(containerPort, `http-${containerPort}`);
  }
  const desired = {
    metadata: {
      name: podServiceName(host.naming, pod),
      namespace,
      labels: { ...host.labels, ...owner.labels, [marks.pod]: uid },
      annotations: owner.annotations,
      ownerReferences: [{ apiVersion: "v1", kind: "Pod", name, uid }],
    },
    spec: {
      selector: { [marks.pod]: uid },
      ports: [...names].map(([port, portName]) => ({
        name: portName,
        port,
        targetPort: port,
        protocol: "TCP",
      })),
    },
  };
  await applyService(host, { desired, live: undefined, signal });
}
