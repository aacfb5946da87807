export { digest } from "./digest.js";
export { ExecutorError, isExecutorError, messageOf } from "./errors.js";
export type { ErrorCode, ErrorDetails, Phase } from "./errors.js";
export type { ColdStart, ExecutorEvents, ExecutorState } from "./events.js";
export type { ExecutorType, ExecutorTypeDefinition, FuncSvcRequest } from "./executor-type.js";
export type {
  AcquireOptions,
  AddressFault,
  AddressLedger,
  CheckOutOptions,
  CheckedOut,
  Executor,
  FetchOptions,
  FunctionClient,
  FunctionId,
  Lease,
} from "./executor.js";
export { describeObject, invalidOption, invalidSpec, toExecutorError } from "./failures.js";
export { checkOptionTypes, secretOption } from "./option-types.js";
export type { OptionType, OptionTypes } from "./option-types.js";
export type { FuncSvc, Limits, RetireReason, ServiceState } from "./func-svc.js";
export { KubeError, ignoring, isKubeError } from "./kube-error.js";
export type { KubeErrorCode } from "./kube-error.js";
export { parseLabelSelector } from "./label-selector.js";
export { mergeMetadata } from "./merge-metadata.js";
export { fissionNaming, isReservedKey, ownNaming } from "./naming.js";
export type { MetadataKeys, Naming } from "./naming.js";
export { ownerMetadata, ownerOf } from "./ownership.js";
export type { OwnerRole } from "./ownership.js";
export type { Catalog, CatalogChange, CatalogReader } from "./ports/catalog.js";
export { systemClock } from "./ports/clock.js";
export type { Clock, Timer } from "./ports/clock.js";
export type { KeepAlivePolicy, WarmWindow } from "./ports/keep-alive-policy.js";
export type {
  CallOptions,
  DeleteOptions,
  KubeClient,
  ListOptions,
  MergePatch,
  ObjectList,
  SelectOptions,
  SubresourceOptions,
  WatchEvent,
  WatchOptions,
} from "./ports/kube-client.js";
export { silentLogger } from "./ports/logger.js";
export type { Logger } from "./ports/logger.js";
export { directNetwork, formatAddress, parseAddress } from "./ports/pod-network.js";
export type { Endpoint, PodNetwork } from "./ports/pod-network.js";
export type { SpecializeRequest, Specializer } from "./ports/specializer.js";
export type { Change, Indexer, Unsubscribe, WatchCache } from "./ports/watch-cache.js";
export { deriveSigningKey, signRequest, verifyRequest } from "./request-signature.js";
export type { SignedContent } from "./request-signature.js";
export {
  EXECUTOR_TYPE_ANNOTATION,
  executionOf,
  executorTypeOf,
  functionTimeoutMs,
  resolveReference,
  startTimeoutMs,
} from "./resources/fission.js";
export type {
  Archive,
  EnvironmentResource,
  EnvironmentSpec,
  ExecutionStrategy,
  FunctionResource,
  FunctionSpec,
  PackageResource,
  Reference,
} from "./resources/fission.js";
export { defineKind, kinds } from "./resources/kinds.js";
export type { ResourceKind } from "./resources/kinds.js";
export type {
  ConfigMap,
  CoordinationLease,
  Deployment,
  HorizontalPodAutoscaler,
  KubeEvent,
  MetricSpec,
  PodMetrics,
  Secret,
  Service,
  ServicePort,
  UntypedObject,
} from "./resources/kubernetes.js";
export { identityOf, keyOf, parseKey } from "./resources/object.js";
export type {
  Condition,
  Draft,
  DraftMeta,
  KubeObject,
  Labels,
  NamespacedName,
  ObjectIdentity,
  ObjectMeta,
  ObjectName,
  OwnerReference,
} from "./resources/object.js";
export { parseQuantity } from "./resources/quantity.js";
export { isPodReady } from "./resources/pod.js";
export type {
  Container,
  ContainerPort,
  ContainerState,
  ContainerStatus,
  EnvFromSource,
  EnvVar,
  Pod,
  PodSpec,
  PodTemplate,
  Probe,
  Quantity,
  ResourceRequirements,
  Volume,
  VolumeMount,
} from "./resources/pod.js";
export type {
  ExecutorSnapshot,
  FunctionSnapshot,
  PoolSnapshot,
  ServiceSnapshot,
} from "./snapshot.js";
export type { HostWatchOptions, ServiceRegistry, StrategyHost } from "./strategy-host.js";
export { tokens } from "./tokens.js";
export type { Token } from "./tokens.js";
export { abortable, backoffMs, onAbort, sleep, withSignals } from "./waiting.js";
