import { ExecutorError, describeObject, isPodReady } from "@fnexec/core";
import type { Deployment, Endpoint, ObjectIdentity, Pod } from "@fnexec/core";
import { deploymentFailure, podDelay, podFailure } from "../diagnosis.js";
import { INPUTS_ANNOTATION } from "../objects/template-record.js";
import type { DamagedPods } from "./damaged-pods.js";
import { SERVICE_PORT } from "./function-objects.js";
import type { PodLoads } from "./pod-loads.js";
import type { Scaler } from "./scaler.js";
import { servingPortOf } from "./serving-port.js";
import { awaitsLiveLabel } from "./version-separation.js";
import { isObserved, replicasOf } from "./workload-objects.js";
import type { WorkloadObjects } from "./workload-objects.js";

interface Sources {
  objects: WorkloadObjects;
  scaler: Pick<Scaler, "isScalingDown">;
  damaged: Pick<DamagedPods, "verdictOn">;
  loads: Pick<PodLoads, "failureOf" | "delayOf"> | undefined;
  hasFallbackFor: (pod: Pod) => boolean;
  /** The recipe's, if all functions listen on the same. */
  port: number | undefined;
}

/** Answers questions about a function's objects and pods, by its UID. It has no state or I/O. */
export class WorkloadView {
  readonly #sources: Sources;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  deployment(uid: string): Deployment | undefined {
    return this.#sources.objects.deployments.of(uid);
  }

  replicas(uid: string): number {
    return replicasOf(this.deployment(uid));
  }

  /** Where the function's Service takes requests, if it exists. */
  serviceEndpoint(uid: string): Endpoint | undefined {
    const { metadata } = this.#sources.objects.services.of(uid) ?? {};
    return metadata && { host: `${metadata.name}.${metadata.namespace}`, port: SERVICE_PORT };
  }

  podEndpoint(uid: string, pod: Pod): Endpoint {
    // The Service's target port identifies the function's container in the present template. A
    // pod of an earlier template has a container of that name, but may listen on another port.
    const template = this.deployment(uid)?.spec.template.spec ?? pod.spec;
    const { container } = servingPortOf(template, { port: this.targetPort(uid) });
    const hints = { container: container.name, port: this.#sources.port };
    const { port } = servingPortOf(pod.spec, hints);
    return { host: pod.status?.podIP ?? "", port: port.containerPort ?? SERVICE_PORT };
  }

  targetPort(uid: string): number | string | undefined {
    return this.#sources.objects.services.of(uid)?.spec.ports?.[0]?.targetPort;
  }

  /** Includes pods that are shutting down. */
  pods(uid: string): Pod[] {
    return this.#sources.objects.pods.byIndex("function", uid);
  }

  /** The pods that can take a request. There are none without a Service, or at zero replicas. */
  readyPods(uid: string): Pod[] {
    const { objects, damaged } = this.#sources;
    const service = objects.services.of(uid);
    if (this.replicas(uid) === 0 || !service) return [];
    return this.pods(uid)
      .filter((pod) => isPodReady(pod) && !awaitsLiveLabel(pod, service.spec.selector))
      .filter((pod) => !this.isLeaving(pod) && !damaged.verdictOn(pod));
  }

  isLeaving(pod: Pod): boolean {
    return pod.metadata.deletionTimestamp !== undefined || this.#sources.scaler.isScalingDown(pod);
  }

  isToBeReplaced(pod: Pod): boolean {
    const { damaged, hasFallbackFor } = this.#sources;
    return damaged.verdictOn(pod) !== undefined || hasFallbackFor(pod);
  }

  hasPresentTemplate(uid: string, { metadata }: Pod): boolean {
    const template = this.deployment(uid)?.spec.template.metadata;
    return metadata.annotations?.[INPUTS_ANNOTATION] === template?.annotations?.[INPUTS_ANNOTATION];
  }

  /** Whether pods of an earlier template are still running. */
  isRolling(uid: string): boolean {
    const { status } = this.deployment(uid) ?? {};
    return (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0);
  }

  /** The reason why no pod of the present template starts, if that is clear by now. */
  failure(fn: ObjectIdentity): ExecutorError | undefined {
    const deployment = this.deployment(fn.uid);
    if (!deployment || replicasOf(deployment) === 0) return undefined;
    const pods = this.#currentPods(fn.uid);
    const failedLoads = pods.map((pod) => this.#sources.loads?.failureOf(pod, fn.uid));
    if (pods.length > 0 && failedLoads.every(Boolean)) return failedLoads[0];
    // Callers wait for the successor of a pod that is about to be replaced.
    const reasons = pods.map((pod) => !this.isToBeReplaced(pod) && podFailure(pod));
    const reason =
      pods.length > 0
        ? reasons.every(Boolean) && reasons[0]
        : isObserved(deployment) && deploymentFailure(deployment);
    if (!reason) return undefined;
    const code = pods.length > 0 ? "pod_failed" : "cluster_refused";
    const object = describeObject("Function", fn);
    return new ExecutorError(reason, { code, phase: "provision", object });
  }

  /** What the function's pods are waiting for. */
  delay(uid: string): string | undefined {
    const pods = this.#currentPods(uid);
    const delays = pods.map((pod) => this.#sources.loads?.delayOf(pod, uid) ?? podDelay(pod));
    return pods.length === 0 ? "it has no pod" : delays.find(Boolean);
  }

  /** A pod that has ended, or is of an earlier template, says nothing about the one after it. */
  #currentPods(uid: string): Pod[] {
    return this.pods(uid).filter(
      (pod) =>
        this.hasPresentTemplate(uid, pod) &&
        !["Failed", "Succeeded"].includes(pod.status?.phase ?? "") &&
        pod.metadata.deletionTimestamp === undefined,
    );
  }
}
