import { identityOf } from "@fnexec/core";
import type {
  Deployment,
  Endpoint,
  FuncSvc,
  FunctionResource,
  Pod,
  ServiceState,
  StrategyHost,
} from "@fnexec/core";
import { replicaRangeOf } from "../scaling/scaling-options.js";
import type { RequestScaling } from "../scaling/scaling-options.js";
import { SERVICE_PORT, entranceOf } from "./function-objects.js";
import { replicasOf } from "./own-objects.js";
import type { WorkloadView } from "./workload-view.js";

/**
 * Keeps the runtime's record in step with the cluster. Under an HPA a function has one service,
 * its Service, which is pinned unless it can be scaled down. Scaled on requests it has
 * one per pod, always pinned, because the autoscaler decides when they go.
 */
export class ServiceRecorder {
  readonly #host: StrategyHost;
  readonly #view: WorkloadView;
  readonly #port: number | undefined;
  /** The ids of the services that can take a request, ready for the warm path. */
  readonly #ready = new Set<string>();
  /** The ids of pods that admit no more, ahead of a scale-down that may yet be called off. */
  readonly #closed = new Set<string>();

  constructor(host: StrategyHost, view: WorkloadView, port: number | undefined) {
    this.#host = host;
    this.#view = view;
    this.#port = port;
  }

  isValid({ id }: FuncSvc): boolean {
    return this.#ready.has(id) && !this.#closed.has(id);
  }

  isReadyPod({ service, draining }: ServiceState): boolean {
    return service.kind === "pod" && !draining && this.#ready.has(service.id);
  }

  isClosed({ service }: ServiceState): boolean {
    return this.#closed.has(service.id);
  }

  /** Closes these pods of the function, and opens its others. */
  closePods(functionUid: string, closing: readonly ServiceState[]): void {
    let opened = false;
    for (const state of this.#host.services.ofFunction(functionUid)) {
      if (closing.includes(state)) this.#closed.add(state.service.id);
      else opened = this.#closed.delete(state.service.id) || opened;
    }
    if (opened) this.#host.services.recheck(functionUid);
  }

  /** An unready pod stays recorded while it has leases, so that its cap holds if it recovers. */
  dropUnready(functionUid: string): void {
    for (const { service, leases } of this.#host.services.ofFunction(functionUid)) {
      if (service.kind !== "pod" || leases > 0 || this.#ready.has(service.id)) continue;
      this.#withdraw(functionUid, service);
    }
  }

  /** The service has left the record. */
  retired(service: FuncSvc): void {
    this.#ready.delete(service.id);
    this.#closed.delete(service.id);
  }

  withdrawAll(functionUid: string): void {
    for (const { service } of this.#host.services.ofFunction(functionUid)) {
      this.#withdraw(functionUid, service);
    }
  }

  /**
   * Updates the record, and returns a service that can take a request if there is one. Unless
   * `restore` is set, a Service that the reaper has taken out of the record is not put back.
   */
  sync(
    fn: FunctionResource,
    scaling: RequestScaling | undefined,
    restore: boolean,
  ): FuncSvc | undefined {
    const { uid } = fn.metadata;
    const { services } = this.#host;
    const deployment = this.#view.deployments.of(uid);
    const pods = this.#view.readyPods(uid);
    const wanted = deployment ? this.#servicesOf(fn, deployment, pods, scaling) : [];
    const unwanted = services
      .ofFunction(uid)
      .filter(({ service }) => !wanted.some(({ id }) => id === service.id));
    // Validity comes first: each call into the record may grant leases.
    for (const { service } of unwanted) this.#ready.delete(service.id);
    const recorded = wanted.filter(({ id }) => scaling || restore || services.get(uid, id));
    for (const { id } of recorded) {
      if (pods.length > 0) this.#ready.add(id);
      else this.#ready.delete(id);
    }

    for (const service of recorded) {
      if (services.get(uid, service.id)?.service.slots !== service.slots) services.add(fn, service);
    }
    for (const state of unwanted) this.#dismiss(uid, state, scaling);
    const pinned =
      scaling !== undefined ||
      this.#view.isWaking(uid) ||
      unwanted.some(({ service }) => services.get(uid, service.id)) ||
      replicasOf(deployment) <= replicaRangeOf(fn).min;
    for (const { id } of recorded) services.pin(uid, id, pinned);
    if (recorded.length > 0) services.recheck(uid);
    return recorded.find((service) => this.isValid(service));
  }

  #servicesOf(
    fn: FunctionResource,
    deployment: Deployment,
    pods: Pod[],
    scaling: RequestScaling | undefined,
  ): FuncSvc[] {
    if (replicasOf(deployment) === 0) return [];
    const { name, namespace } = (this.#view.services.of(fn.metadata.uid) ?? deployment).metadata;
    const front: Endpoint = { host: `${name}.${namespace}`, port: SERVICE_PORT };
    const states = this.#host.services.ofFunction(fn.metadata.uid);
    const common = { strategy: this.#host.strategy, rolling: true };
    if (!scaling) {
      const object = identityOf(deployment);
      const known = states.find((it) => it.service.object.uid === object.uid && !it.draining);
      if (known) return [known.service];
      // The runtime resolves an address once, and cannot before the Service exists.
      if (!this.#view.services.of(fn.metadata.uid)) return [];
      return [
        {
          ...common,
          kind: "service",
          id: unusedId(object.uid, states),
          object,
          endpoint: front,
          slots: Infinity,
        },
      ];
    }
    return pods.map((pod) => ({
      ...common,
      kind: "pod",
      id: unusedId(podServiceId(pod), states),
      object: identityOf(pod),
      endpoint: {
        host: pod.status?.podIP ?? "",
        port: entranceOf(pod.spec, this.#port).port.containerPort ?? SERVICE_PORT,
      },
      slots: scaling.requestsPerPod,
      front,
    }));
  }

  #dismiss(
    uid: string,
    { service, leases }: ServiceState,
    scaling: RequestScaling | undefined,
  ): void {
    if (leases === 0) return this.#withdraw(uid, service);
    const pod = this.#view
      .podsOf(uid)
      .find((it) => podServiceId(it) === service.id.replace(/\++$/, ""));
    if (service.kind === "pod" && !pod) return this.#withdraw(uid, service);
    const mayRecover = pod && scaling && !this.#view.isLeaving(pod);
    // A Service's leases stay on record, or its successor would be reaped under them.
    if (!mayRecover) this.#host.services.drain(uid, service.id, "superseded");
  }

  #withdraw(functionUid: string, service: FuncSvc): void {
    this.retired(service);
    this.#host.services.withdraw(functionUid, service.id);
  }
}

/** A change of type or scaling that is undone can find the service before still draining. */
function unusedId(id: string, states: readonly ServiceState[]): string {
  const isDraining = states.some((it) => it.service.id === id && it.draining);
  return isDraining ? unusedId(`${id}+`, states) : id;
}

function podServiceId({ metadata, status }: Pod): string {
  const restarts = status?.containerStatuses?.reduce((sum, it) => sum + it.restartCount, 0) ?? 0;
  return `${metadata.uid}/${restarts}`;
}
