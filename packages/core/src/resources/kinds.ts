import type {
  EnvironmentResource,
  FissionTenantResource,
  FunctionAliasResource,
  FunctionResource,
  FunctionVersionResource,
  PackageResource,
} from "./fission.js";
import type {
  ConfigMap,
  CoordinationLease,
  Deployment,
  HorizontalPodAutoscaler,
  Job,
  KubeEvent,
  PodMetrics,
  Secret,
  Service,
  UntypedObject,
} from "./kubernetes.js";
import type { KubeObject } from "./object.js";
import type { Pod } from "./pod.js";

/** Where the API serves a kind of object, and (for the compiler only) what such an object is. */
export interface ResourceKind<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly objectType?: T;
}

/** Describes a kind that `kinds` lacks. By default it is namespaced, and its plural adds an `s`. */
export function defineKind<T extends KubeObject = UntypedObject>(
  apiVersion: string,
  kind: string,
  { plural = `${kind.toLowerCase()}s`, namespaced = true } = {},
): ResourceKind<T> {
  return { apiVersion, kind, plural, namespaced };
}

export const kinds = {
  Function: defineKind<FunctionResource>("fission.io/v1", "Function"),
  Environment: defineKind<EnvironmentResource>("fission.io/v1", "Environment"),
  Package: defineKind<PackageResource>("fission.io/v1", "Package"),
  FunctionVersion: defineKind<FunctionVersionResource>("fission.io/v1", "FunctionVersion"),
  FunctionAlias: defineKind<FunctionAliasResource>("fission.io/v1", "FunctionAlias", {
    plural: "functionaliases",
  }),
  FissionTenant: defineKind<FissionTenantResource>("fission.io/v1", "FissionTenant", {
    namespaced: false,
  }),
  Pod: defineKind<Pod>("v1", "Pod"),
  Service: defineKind<Service>("v1", "Service"),
  Secret: defineKind<Secret>("v1", "Secret"),
  ConfigMap: defineKind<ConfigMap>("v1", "ConfigMap"),
  Event: defineKind<KubeEvent>("v1", "Event"),
  ServiceAccount: defineKind("v1", "ServiceAccount"),
  Namespace: defineKind("v1", "Namespace", { namespaced: false }),
  Deployment: defineKind<Deployment>("apps/v1", "Deployment"),
  Job: defineKind<Job>("batch/v1", "Job"),
  HorizontalPodAutoscaler: defineKind<HorizontalPodAutoscaler>(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
  ),
  Lease: defineKind<CoordinationLease>("coordination.k8s.io/v1", "Lease"),
  Role: defineKind("rbac.authorization.k8s.io/v1", "Role"),
  RoleBinding: defineKind("rbac.authorization.k8s.io/v1", "RoleBinding"),
  PodMetrics: defineKind<PodMetrics>("metrics.k8s.io/v1beta1", "PodMetrics", { plural: "pods" }),
} as const;
