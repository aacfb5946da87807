export { digest } from "./metadata/digest.js";
export { ExecutorError, isExecutorError, messageOf } from "./contracts/errors.js";
export type { ErrorCode, ErrorDetails, Phase } from "./contracts/errors.js";
export type {
  ColdStart,
  ExecutorEvents,
  ExecutorState,
  LeaseEnded,
  PodEnded,
} from "./contracts/events.js";
export type { ExecutorType, FuncSvcRequest } from "./contracts/executor-type.js";
export type { ExecutorTypeDefinition } from "./contracts/executor-type-definition.js";
export type {
  AcquireOptions,
  AddressLedger,
  CheckOutOptions,
  CheckedOut,
  Executor,
  FetchOptions,
  FunctionClient,
  Lease,
  LeaseOptions,
} from "./contracts/executor.js";
export { describeObject, invalidOption, invalidSpec, toExecutorError } from "./support/failures.js";
export { checkOptionTypes, secretOption } from "./support/option-types.js";
export type { OptionType, OptionTypes } from "./support/option-types.js";
export type {
  AddressFault,
  FuncSvc,
  Limits,
  RetireReason,
  ServiceState,
} from "./contracts/func-svc.js";
export { KubeError, ignoring, isKubeError } from "./ports/kube-error.js";
export type { KubeErrorCode } from "./ports/kube-error.js";
export { parseLabelSelector } from "./metadata/label-selector.js";
export { mergeMetadata } from "./metadata/merge-metadata.js";
export { fissionNaming, isReservedKey, ownNaming } from "./metadata/naming.js";
export type { MetadataKeys, Naming } from "./metadata/naming.js";
export { ownerMetadata, ownerOf } from "./metadata/ownership.js";
export type { OwnerRole } from "./metadata/ownership.js";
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
  PodResize,
  SelectOptions,
  SubresourceOptions,
  WatchEvent,
  WatchOptions,
} from "./ports/kube-client.js";
export { silentLogger } from "./ports/logger.js";
export type { Logger } from "./ports/logger.js";
export { directNetwork, formatAddress, parseAddress } from "./ports/pod-network.js";
export type { Endpoint, PodNetwork } from "./ports/pod-network.js";
export type { PrepareRequest, SpecializeRequest, Specializer } from "./ports/specializer.js";
export type { Change, Indexer, Unsubscribe, WatchCache } from "./ports/watch-cache.js";
export { deriveSigningKey, signRequest, verifyRequest } from "./support/request-signature.js";
export type { SignedContent } from "./support/request-signature.js";
export {
  EXECUTOR_TYPE_ANNOTATION,
  declaredFunction,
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
  FissionTenantResource,
  FunctionAliasResource,
  FunctionResource,
  FunctionSpec,
  FunctionStatus,
  FunctionVersionResource,
  MountedReference,
  OciArchive,
  PackageResource,
  ProvisionedConcurrency,
  ProvisionedWindow,
  Reference,
  StateConfig,
} from "./resources/fission.js";
export { defineKind, kinds } from "./resources/kinds.js";
export type { ResourceKind } from "./resources/kinds.js";
export type {
  ConfigMap,
  CoordinationLease,
  Deployment,
  HorizontalPodAutoscaler,
  Job,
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
  LazySnapshot,
  PoolSnapshot,
  ServiceSnapshot,
} from "./contracts/snapshot.js";
export type { HostWatchOptions, ServiceRegistry, StrategyHost } from "./contracts/strategy-host.js";
export { tokens } from "./contracts/tokens.js";
export type { Token } from "./contracts/tokens.js";
export { abortable, backoffMs, onAbort, sleep, withSignals } from "./support/waiting.js";
export type {
  Attribution,
  ExpireOptions,
  FunctionId,
  RetireOptions,
  ServiceControl,
  ServiceFilter,
  ServiceInfo,
} from "./contracts/service-control.js";
export type { AliasRecord, VersionCatalog, VersionRecord } from "./ports/version-catalog.js";
export type { LogLine, PodClient } from "./contracts/pod-client.js";
export type {
  ContainerLogLine,
  ContainerRef,
  ExecOptions,
  LogOptions,
  PodAccess,
  RunningCommand,
} from "./ports/pod-access.js";
