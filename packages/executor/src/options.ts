import { checkOptionTypes, invalidOption, messageOf, parseLabelSelector } from "@fnexec/core";
import type {
  Catalog,
  Clock,
  ExecutorType,
  ExecutorTypeDefinition,
  KeepAlivePolicy,
  KubeClient,
  Logger,
  PodAccess,
  PodNetwork,
} from "@fnexec/core";
import {
  dnsLabel,
  nonEmptyString,
  oneOf,
  positiveNumber,
  required,
  wholeNumber,
  withMethods,
} from "@fnexec/core/internal";
import type { DependencyContainer } from "tsyringe";
import type { Tenancy } from "./cluster/served-namespaces.js";
import type { GroupPolicy } from "./functions/groups.js";

/** A strategy that the container constructs. It can inject `tokens.StrategyHost`. */
export interface InjectableExecutorType {
  name: string;
  useClass: new (...dependencies: never[]) => ExecutorType;
}

export interface LeaderElectionOptions {
  /** Where the Lease is. */
  namespace: string;
  /** How standbys name the leader. Must differ between replicas. Default: host name and an id. */
  identity?: string;
  /** How long standbys wait for a silent leader. Default: 15,000. */
  leaseDurationMs?: number;
  /** How long a leader that cannot renew goes on writing. Default: 2/3 of `leaseDurationMs`. */
  renewDeadlineMs?: number;
  /** The pause between renewals. Default: a fifth of `renewDeadlineMs`. */
  retryMs?: number;
}

/** Limits on the pods that functions keep warm with `provisionedConcurrency`. */
export interface ProvisioningOptions {
  /** If false, the field is accepted and ignored. Default: true. */
  enabled?: boolean;
  /** The most pods that are kept warm for one function. Default: no limit. */
  maxPerFunction?: number;
  /** The most of those pods that start at once for one function. Default: no limit. */
  maxStartsPerFunction?: number;
}

/** A port given here wins over one registered in `container`, which wins over the default. */
export interface ExecutorOptions {
  /** Required, here or in `container`. */
  kube?: KubeClient;
  /** The strategies, beside any registered under `tokens.ExecutorType`. At least one. */
  types?: readonly (ExecutorTypeDefinition | InjectableExecutorType)[];
  /** Default: addresses are dialled as they are. */
  network?: PodNetwork;
  /** For `logs` and `exec`, such as `kube.podAccess`. Default: none, and those two are refused. */
  podAccess?: PodAccess;
  /** Default: Fission's custom resources. */
  catalog?: Catalog;
  /** Default: each function's idle timeout. */
  keepAlive?: KeepAlivePolicy;
  clock?: Clock;
  /** Default: silent. */
  logger?: Logger;
  /** The parent of this executor's own container. Default: tsyringe's global one. */
  container?: DependencyContainer;

  /** In its objects' names and selectors. A DNS label of 20 characters at most. Default: `fnexec`. */
  name?: string;
  /** Uses Fission's names, labels, finalizer and Lease, and takes over its objects. */
  replaceFission?: boolean;
  /** Default: `["default"]`. */
  namespaces?: readonly string[] | "all";
  /**
   * With `dynamic` or `cluster`, the namespace of each FissionTenant is served too. The two differ
   * in which kinds the executor may watch across the whole cluster. Default: `static`.
   */
  tenancy?: Tenancy;
  /** Where the workloads of the namespace `default` run. Default: there. */
  functionNamespace?: string;
  /** Narrows the Functions and Environments that are served. */
  labelSelector?: string;

  /** `false` removes the objects of earlier instances instead of adopting them. Default: true. */
  adopt?: boolean;
  /** Holds deleted Functions until their objects are removed. Off, it is stripped. Default: false. */
  finalizer?: boolean;
  /** Lets Kubernetes collect the workloads of deleted resources. Default: true. */
  ownerReferences?: boolean;
  /** Default: none, so this instance always leads. */
  leaderElection?: LeaderElectionOptions;
  /**
   * The most cold starts at once. One function gets half at most. An Environment that has less than
   * its equal share starts even when others use them all. Default: 256.
   */
  maxColdStarts?: number;
  /** The most callers that may wait for one function. Default: 1,000. */
  maxQueued?: number;
  /** Says which group, such as a customer, each function belongs to, and limits each group. */
  groups?: GroupPolicy;
  provisioning?: ProvisioningOptions;
  /** The sweep for orphans. Default: every minute. A dry run only emits `orphan`. */
  sweep?: { intervalMs?: number; dryRun?: boolean };
  /** How long `start` keeps trying a cluster that does not answer. Default: 10,000. */
  connectTimeoutMs?: number;
}

const DEFAULTS = {
  name: "fnexec",
  namespaces: ["default"],
  tenancy: "static",
  adopt: true,
  finalizer: false,
  ownerReferences: true,
  maxColdStarts: 256,
  maxQueued: 1000,
  sweep: {},
  connectTimeoutMs: 10_000,
} satisfies ExecutorOptions;

/** The options with their defaults filled in. */
export type Settings = ExecutorOptions &
  Required<Pick<ExecutorOptions, keyof typeof DEFAULTS>> & {
    provisioning: Required<ProvisioningOptions>;
  };

/** Throws `invalid_options`, naming the option. */
export function readSettings(options: ExecutorOptions): Settings {
  checkOptionTypes("createExecutor", options, {
    kube: withMethods("get", "list", "watch", "create", "update", "patch", "delete"),
    types: "list",
    network: withMethods("resolve"),
    podAccess: withMethods("logs", "exec"),
    catalog: withMethods("getFunction", "listFunctions", "readFunction", "subscribe"),
    keepAlive: withMethods("plan"),
    clock: withMethods("now", "setTimer"),
    logger: withMethods("debug", "info", "warn", "error"),
    container: withMethods("createChildContainer"),
    name: (name) => dnsLabel(name) ?? executorName(name as string),
    replaceFission: "boolean",
    namespaces: namespaceList,
    tenancy: oneOf("static", "dynamic", "cluster"),
    functionNamespace: dnsLabel,
    labelSelector,
    adopt: "boolean",
    finalizer: "boolean",
    ownerReferences: "boolean",
    leaderElection: {
      namespace: required(dnsLabel),
      identity: nonEmptyString,
      leaseDurationMs: positiveNumber,
      renewDeadlineMs: positiveNumber,
      retryMs: positiveNumber,
    },
    maxColdStarts: wholeNumber(1),
    maxQueued: wholeNumber(1),
    groups: withMethods("of"),
    provisioning: {
      enabled: "boolean",
      maxPerFunction: wholeNumber(0),
      maxStartsPerFunction: wholeNumber(1),
    },
    sweep: { intervalMs: wholeNumber(1), dryRun: "boolean" },
    connectTimeoutMs: positiveNumber,
  });
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  if (options.namespaces === "all" && (options.tenancy ?? "static") !== "static") {
    throw invalidOption(
      "createExecutor",
      "tenancy",
      'must be "static" when all namespaces are served',
    );
  }
  const {
    enabled = true,
    maxPerFunction = Infinity,
    maxStartsPerFunction = Infinity,
  } = options.provisioning ?? {};
  const provisioning = { enabled, maxPerFunction, maxStartsPerFunction };
  return { ...DEFAULTS, ...Object.fromEntries(given), provisioning };
}

function executorName(name: string): string | undefined {
  return /^[a-z].{0,19}$/.test(name)
    ? undefined
    : "must start with a letter, and have 20 characters at most";
}

function namespaceList(value: unknown): string | undefined {
  const isRight = value === "all" || (Array.isArray(value) && !value.some(dnsLabel));
  return isRight ? undefined : 'must be "all" or a list of namespace names';
}

function labelSelector(value: unknown): string | undefined {
  if (typeof value !== "string") return "must be a string";
  try {
    parseLabelSelector(value);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
