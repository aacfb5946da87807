import type { MetricSpec } from "./kubernetes.js";
import type { Condition, KubeObject, NamespacedName, ObjectIdentity } from "./object.js";
import type { Container, EnvFromSource, EnvVar, PodSpec, ResourceRequirements } from "./pod.js";

// The casing of these fields is Fission's. Scalars that are absent or 0 mean "the default", except
// where noted, and lists may arrive as null.

/** An empty or absent `namespace` means the Function's own. */
export interface Reference {
  name?: string;
  namespace?: string;
}

/** A Secret or ConfigMap whose keys become files in the function's pods. */
export interface MountedReference extends Reference {
  /** A directory under `/secrets` or `/configs`, in place of `<namespace>/<name>`. */
  mountPath?: string;
}

export interface ExecutionStrategy {
  ExecutorType?: string;
  MinScale?: number;
  MaxScale?: number;
  TargetCPUPercent?: number;
  /** Seconds. */
  SpecializationTimeout?: number;
  hpaMetrics?: MetricSpec[] | null;
  hpaBehavior?: Record<string, unknown> | null;
}

/** A span of time in which another number of pods is kept warm. */
export interface ProvisionedWindow {
  name?: string;
  /** A cron expression, with an optional prefix such as `CRON_TZ=Europe/Paris `. */
  start: string;
  /** A whole number and a unit, such as `90m` or `8h`. */
  duration: string;
  target: number;
}

/** How many loaded pods are kept, whether or not the function is called. */
export interface ProvisionedConcurrency {
  target?: number;
  /** While a window is open, its target replaces the one above. Of several, the largest counts. */
  windows?: ProvisionedWindow[] | null;
}

/** Gives a function access to Fission's state service. Its other fields are for that service. */
export interface StateConfig {
  /** Default: the function's name. */
  keyspace?: string;
  [field: string]: unknown;
}

export interface FunctionSpec {
  environment?: Reference;
  package?: { packageref?: Reference & { resourceversion?: string }; functionName?: string };
  secrets?: MountedReference[] | null;
  configmaps?: MountedReference[] | null;
  env?: EnvVar[] | null;
  envFrom?: EnvFromSource[] | null;
  resources?: ResourceRequirements;
  InvokeStrategy?: { StrategyType?: string; ExecutionStrategy?: ExecutionStrategy };
  /** Seconds. */
  functionTimeout?: number;
  /** Seconds that a whole call may take, its response's body included. Default: no limit. */
  maxDuration?: number;
  /** Seconds. An explicit 0 is honoured. */
  idletimeout?: number | null;
  concurrency?: number;
  requestsPerPod?: number;
  onceOnly?: boolean;
  retainPods?: number;
  provisionedConcurrency?: ProvisionedConcurrency | null;
  state?: StateConfig | null;
  /** Tells Fission's builder manager when to publish versions. No executor reads it. */
  versioning?: object | null;
  podspec?: Partial<PodSpec> | null;
}

export interface FunctionStatus {
  conditions?: Condition[];
  /** How many of the pods that `provisionedConcurrency` asks for are ready. */
  provisionedReady?: number;
  /** How many pods it asks for now, after its windows and the executor's limit. */
  provisionedTarget?: number;
  /** Its `target`, as written in the spec. */
  provisionedSpecTarget?: number;
}

export interface FunctionResource extends KubeObject {
  spec: FunctionSpec;
  status?: FunctionStatus;
  /**
   * Set when this is one of a function's versions. Strategies get a version as a function of its own,
   * named `function:version`, whose `uid` is a key made for it. `declaredFunction` undoes that.
   */
  version?: { name: string; function: ObjectIdentity; isAliased: boolean };
}

/**
 * The function as its app knows it: with its own name and UID, and with a version's generation and
 * spec. This is what a `Specializer` and a pod should be told.
 */
export function declaredFunction(target: FunctionResource): FunctionResource {
  const { version, metadata } = target;
  return version ? { ...target, metadata: { ...metadata, ...version.function } } : target;
}

/** A Function's spec, frozen at one generation. */
export interface FunctionVersionResource extends KubeObject {
  spec: {
    functionName: string;
    functionUID: string;
    functionGeneration: number;
    snapshot: FunctionSpec;
    [field: string]: unknown;
  };
}

/** A movable name for one FunctionVersion, or for a split between two. */
export interface FunctionAliasResource extends KubeObject {
  spec: {
    functionName: string;
    /** Empty if the alias names a package's digest. `status.resolvedVersion` then stands in. */
    version?: string;
    secondaryVersion?: string;
    /** The percentage of calls that do not go to `secondaryVersion`. An explicit 0 is honoured. */
    weight?: number | null;
    [field: string]: unknown;
  };
  status?: { resolvedVersion?: string };
}

/** Asks for one namespace to be served. It is cluster-scoped, and may have any name. */
export interface FissionTenantResource extends KubeObject {
  spec: { namespace: string };
}

export interface EnvironmentSpec {
  version: number;
  runtime: {
    image: string;
    container?: Partial<Container> | null;
    podspec?: Partial<PodSpec> | null;
  };
  /** Read at version 3 only. An explicit 0 is honoured. */
  poolsize?: number;
  allowedFunctionsPerContainer?: string;
  resources?: ResourceRequirements;
  /** Seconds. An explicit 0 is honoured. */
  terminationGracePeriod?: number | null;
  keeparchive?: boolean;
  imagepullsecret?: string;
  allowAccessToExternalNetwork?: boolean;
}

export interface EnvironmentResource extends KubeObject {
  spec: EnvironmentSpec;
}

/** Code that is stored as an image in a registry. */
export interface OciArchive {
  image: string;
  digest?: string;
  /** The directory of the image that holds the code. Default: its root. */
  subPath?: string;
  imagePullSecrets?: { name: string }[] | null;
}

export interface Archive {
  type?: string;
  /** Base64. */
  literal?: string;
  url?: string;
  checksum?: { type?: string; sum?: string };
  oci?: OciArchive;
}

export interface PackageResource extends KubeObject {
  spec: { environment?: Reference; source?: Archive; deployment?: Archive };
  status?: { buildstatus?: string; buildlog?: string };
}

/** Selects a strategy by name. Fission's CRD allows only its own three in `ExecutorType`. */
export const EXECUTOR_TYPE_ANNOTATION = "fnexec/executor-type";

/** @internal */
export function executionOf(fn: FunctionResource): ExecutionStrategy {
  return fn.spec.InvokeStrategy?.ExecutionStrategy ?? {};
}

/**
 * The name of the strategy that the function asks for. Default: `poolmgr`.
 *
 * @internal
 */
export function executorTypeOf(fn: FunctionResource): string {
  const annotated = fn.metadata.annotations?.[EXECUTOR_TYPE_ANNOTATION];
  return annotated || executionOf(fn).ExecutorType || "poolmgr";
}

/** Where one of the function's references points, or nothing if it is empty. */
export function resolveReference(
  fn: FunctionResource,
  reference: Reference | undefined,
): NamespacedName | undefined {
  if (!reference?.name) return undefined;
  return { namespace: reference.namespace || fn.metadata.namespace, name: reference.name };
}

/** How long one request may take. Default: 60 s. */
export function functionTimeoutMs({ spec }: FunctionResource): number {
  return (spec.functionTimeout && spec.functionTimeout > 0 ? spec.functionTimeout : 60) * 1000;
}

/** How long a cold start may take: the function's own timeout, but never less than `floorMs`. */
export function startTimeoutMs(fn: FunctionResource, floorMs = 120_000): number {
  return Math.max((executionOf(fn).SpecializationTimeout ?? 0) * 1000, floorMs);
}
