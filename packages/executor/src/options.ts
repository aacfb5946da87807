import { invalidOption, messageOf, parseLabelSelector } from "@fnexec/core";
import type {
  Catalog,
  Clock,
  ExecutorType,
  ExecutorTypeDefinition,
  KeepAlivePolicy,
  KubeClient,
  Logger,
  PodNetwork,
} from "@fnexec/core";
import type { DependencyContainer } from "tsyringe";
import { z } from "zod";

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
  /** How long a leader that cannot renew goes on writing. Default: two thirds of the above. */
  renewDeadlineMs?: number;
  /** The pause between renewals. Default: a fifth of `renewDeadlineMs`. */
  retryMs?: number;
}

/** A port given here wins over one registered in `container`, which wins over the default. */
export interface ExecutorOptions {
  /** Required, here or in `container`. */
  kube?: KubeClient;
  /** The strategies, beside any registered under `tokens.ExecutorType`. At least one. */
  types?: readonly (ExecutorTypeDefinition | InjectableExecutorType)[];
  /** Default: addresses are dialled as they are. */
  network?: PodNetwork;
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
  /** The most cold starts at once; one function gets half at most. Default: 256. */
  maxColdStarts?: number;
  /** The most callers that may wait for one function. Default: 1,000. */
  maxQueued?: number;
  /** The sweep for orphans. Default: every minute. A dry run only emits `orphan`. */
  sweep?: { intervalMs?: number; dryRun?: boolean };
  /** How long `start` keeps trying a cluster that does not answer. Default: 10,000. */
  connectTimeoutMs?: number;
}

export const dnsLabel = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "must be a lowercase DNS label");
const duration = z.number().positive();
const count = (least: number) =>
  z.custom<number>(
    (value) => value === Infinity || (Number.isInteger(value) && (value as number) >= least),
    `must be a whole number of at least ${least}, or Infinity`,
  );
const port = (...methods: string[]) =>
  z
    .custom(
      (value) => methods.every((name) => typeof Reflect.get(Object(value), name) === "function"),
      {
        error: `must have the methods ${methods.join(", ")}`,
      },
    )
    .optional();

const schema = z.strictObject({
  kube: port("get", "list", "watch", "create", "update", "patch", "delete"),
  types: z.array(z.unknown()).optional(),
  network: port("resolve"),
  catalog: port("getFunction", "listFunctions", "readFunction", "subscribe"),
  keepAlive: port("plan"),
  clock: port("now", "setTimer"),
  logger: port("debug", "info", "warn", "error"),
  container: port("createChildContainer"),
  name: dnsLabel
    .max(20)
    .regex(/^[a-z]/, "must start with a letter")
    .default("fnexec"),
  replaceFission: z.boolean().default(false),
  namespaces: z
    .union([z.literal("all"), z.array(dnsLabel)], 'must be "all" or a list of namespace names')
    .default(["default"]),
  functionNamespace: dnsLabel.optional(),
  labelSelector: z
    .string()
    .superRefine((selector, context) => {
      try {
        parseLabelSelector(selector);
      } catch (error) {
        context.addIssue(messageOf(error));
      }
    })
    .optional(),
  adopt: z.boolean().default(true),
  finalizer: z.boolean().default(false),
  ownerReferences: z.boolean().default(true),
  leaderElection: z
    .strictObject({
      namespace: dnsLabel,
      identity: z.string().min(1).optional(),
      leaseDurationMs: duration.optional(),
      renewDeadlineMs: duration.optional(),
      retryMs: duration.optional(),
    })
    .optional(),
  maxColdStarts: count(1).default(256),
  maxQueued: count(1).default(1000),
  sweep: z
    .strictObject({ intervalMs: count(1).optional(), dryRun: z.boolean().optional() })
    .default({}),
  connectTimeoutMs: duration.default(10_000),
});

/** The options that are plain data, with their defaults filled in. */
export type Settings = z.output<typeof schema>;

/** Throws `invalid_options`, naming the option. */
export function readSettings(options: ExecutorOptions): Settings {
  const result = schema.safeParse(options);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw invalidOption("createExecutor", path.join(".") || "options", message);
}
