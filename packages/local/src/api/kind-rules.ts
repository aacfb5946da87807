import { defineKind, kinds } from "@fnexec/core";
import type {
  Deployment,
  KubeObject,
  Labels,
  Pod,
  PodSpec,
  PodTemplate,
  ResourceKind,
} from "@fnexec/core";
import { isDnsLabel } from "@fnexec/core/internal";
import { dropImageVolumes } from "../node/image-volumes.js";
import { defaultDeployment, defaultPodSpec, defaultSecret, defaultService } from "./defaults.js";
import { equal } from "./json.js";
import { isPathSegment, isServiceName } from "./name-formats.js";
import type { NameFormat } from "./name-formats.js";
import { autoscalerFault, deploymentFault, podFault, serviceFault } from "./validation.js";
import type { FieldProblem } from "./validation.js";

export interface ReplicaSet extends KubeObject {
  spec: { replicas: number; selector: { matchLabels: Labels }; template: PodTemplate };
}

export const replicaSets = defineKind<ReplicaSet>("apps/v1", "ReplicaSet");

export const NODE_NAME = "local";

/** How the API treats one kind. */
export interface KindRules<T extends KubeObject = KubeObject> {
  kind: ResourceKind<T>;
  /** A custom resource keeps nulls and empty lists, and its updates need a resource version. */
  custom?: boolean;
  /** Default: a DNS subdomain. */
  name?: NameFormat;
  /** Present on kinds with a status subresource: what a new object's status is. */
  status?: { initial?: object };
  /** Present on kinds that have a generation. */
  isNewGeneration?(next: T, old: T): boolean;
  /** Fills in defaults, in place. `serial` is different for every object. */
  fill?(next: T, old: T | undefined, serial: number): void;
  fault?(next: T, old: T | undefined): FieldProblem;
}

const rules = <T extends KubeObject>(
  kind: ResourceKind<T>,
  rest: Omit<KindRules<T>, "kind"> = {},
) => ({ kind, ...rest }) as KindRules;

const content = (object: KubeObject) => ({ ...object, metadata: undefined, status: undefined });
const contentChanged = (next: KubeObject, old: KubeObject) => !equal(content(next), content(old));

export function customResource(kind: ResourceKind): KindRules {
  return { kind, custom: true, status: {}, isNewGeneration: contentChanged };
}

/** The rules of a kind as they are while the feature gate ImageVolume is off. */
export function droppingImageVolumes(given: KindRules): KindRules {
  if (given.custom) return given;
  return {
    ...given,
    fill(next, old, serial) {
      const { spec } = next as { spec?: Partial<PodSpec> & { template?: PodTemplate } };
      const pod = spec?.template?.spec ?? spec;
      if (pod?.containers) dropImageVolumes(pod as PodSpec);
      given.fill?.(next, old, serial);
    },
  };
}

export const STANDARD_KINDS: readonly KindRules[] = [
  customResource(kinds.Function),
  customResource(kinds.Environment),
  customResource(kinds.Package),
  customResource(kinds.FunctionVersion),
  customResource(kinds.FunctionAlias),
  customResource(kinds.FissionTenant),
  rules<Pod>(kinds.Pod, {
    status: { initial: { phase: "Pending" } },
    isNewGeneration: contentChanged,
    fill({ spec }, old) {
      defaultPodSpec(spec);
      const schedulable = spec.schedulerName === "default-scheduler" && !spec.schedulingGates;
      if (schedulable && !old) spec.nodeName ||= NODE_NAME;
    },
    fault: podFault,
  }),
  rules<Deployment>(kinds.Deployment, {
    status: { initial: {} },
    isNewGeneration: (next, old) =>
      contentChanged(next, old) || !equal(next.metadata.annotations, old.metadata.annotations),
    fill: defaultDeployment,
    fault: deploymentFault,
  }),
  rules(replicaSets, { isNewGeneration: contentChanged }),
  rules(kinds.Service, {
    name: isServiceName,
    status: { initial: { loadBalancer: {} } },
    fill: (next, old, n) =>
      defaultService(
        next,
        () => old?.spec.clusterIP ?? `10.${96 + ((n >> 16) & 15)}.${(n >> 8) & 255}.${n & 255}`,
      ),
    fault: serviceFault,
  }),
  rules(kinds.HorizontalPodAutoscaler, {
    status: { initial: { desiredReplicas: 0 } },
    fill({ spec }) {
      const target = { type: "Utilization", averageUtilization: 80 };
      spec.minReplicas ??= 1;
      spec.metrics ??= [{ type: "Resource", resource: { name: "cpu", target } }];
    },
    fault: autoscalerFault,
  }),
  rules(kinds.Secret, { fill: defaultSecret }),
  rules(kinds.ConfigMap),
  rules(kinds.Event, { name: isPathSegment }),
  rules(kinds.ServiceAccount),
  rules(kinds.Namespace, { name: isDnsLabel, status: { initial: { phase: "Active" } } }),
  rules(kinds.Lease, {
    fault({ spec }) {
      const times = [spec?.acquireTime, spec?.renewTime];
      const malformed = times.find((time) => time && !/\.\d{6}(Z|[+-])/.test(time));
      return malformed && `spec: Invalid value: "${malformed}": needs six fraction digits`;
    },
  }),
  rules(kinds.Role, { name: isPathSegment }),
  rules(kinds.RoleBinding, { name: isPathSegment }),
];
