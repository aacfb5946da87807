import type { Condition, KubeObject, Labels } from "./object.js";
import type { PodTemplate, Quantity } from "./pod.js";

export interface Deployment extends KubeObject {
  spec: {
    replicas?: number;
    selector: {
      matchLabels?: Labels;
      matchExpressions?: { key: string; operator: string; values?: string[] }[];
    };
    template: PodTemplate;
    strategy?: {
      type?: string;
      rollingUpdate?: { maxSurge?: number | string; maxUnavailable?: number | string };
    };
    revisionHistoryLimit?: number;
    paused?: boolean;
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

export interface Job extends KubeObject {
  spec: {
    template: PodTemplate;
    selector?: { matchLabels?: Labels };
    completions?: number;
    parallelism?: number;
    backoffLimit?: number;
    activeDeadlineSeconds?: number;
    ttlSecondsAfterFinished?: number;
    [field: string]: unknown;
  };
  status?: {
    active?: number;
    ready?: number;
    succeeded?: number;
    failed?: number;
    startTime?: string;
    completionTime?: string;
    conditions?: Condition[];
  };
}

export interface ServicePort {
  name?: string;
  port: number;
  targetPort?: number | string;
  protocol?: string;
}

export interface Service extends KubeObject {
  spec: {
    type?: string;
    clusterIP?: string;
    selector?: Labels;
    ports?: ServicePort[];
    publishNotReadyAddresses?: boolean;
  };
}

/** An `autoscaling/v2` metric. */
export interface MetricSpec {
  type: string;
  resource?: { name: string; target: Record<string, Quantity> };
  containerResource?: { name: string; container: string; target: Record<string, Quantity> };
  [source: string]: unknown;
}

export interface HorizontalPodAutoscaler extends KubeObject {
  spec: {
    scaleTargetRef: { apiVersion?: string; kind: string; name: string };
    minReplicas?: number;
    maxReplicas: number;
    metrics?: MetricSpec[];
    behavior?: Record<string, unknown>;
  };
}

export interface Secret extends KubeObject {
  /** Values are base64. */
  data?: Record<string, string>;
  stringData?: Record<string, string>;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
  /** Values are base64. */
  binaryData?: Record<string, string>;
}

/** A `coordination.k8s.io` Lease, as used for leader election. */
export interface CoordinationLease extends KubeObject {
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface KubeEvent extends KubeObject {
  type?: string;
  reason?: string;
  message?: string;
  count?: number;
  lastTimestamp?: string | null;
  source?: { component?: string };
  involvedObject: { kind?: string; namespace?: string; name?: string; uid?: string };
}

export interface PodMetrics extends KubeObject {
  containers: { name: string; usage: Record<string, Quantity> }[];
}

/** An object of a kind whose fields fnexec does not describe. */
export interface UntypedObject extends KubeObject {
  [field: string]: unknown;
}
