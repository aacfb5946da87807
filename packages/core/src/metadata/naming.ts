/** The keys that differ between an executor's own objects and Fission's. */
export interface MetadataKeys {
  // Labels
  type: string;
  functionName: string;
  functionNamespace: string;
  functionUid: string;
  functionGeneration: string;
  environmentName: string;
  environmentNamespace: string;
  environmentUid: string;
  /** `true` on a pool's unclaimed pods, `false` on claimed ones. */
  pooled: string;
  /** `true` on a loaded pod that may be routed to. */
  served: string;
  // Annotations
  instance: string;
  /** On a pod, its presence records that the load succeeded. */
  address: string;
  functionVersion: string;
}

/** Decides what an executor's objects are called and how they are recognised. */
export interface Naming {
  /** Starts the name of every object. */
  readonly prefix: string;
  readonly keys: MetadataKeys;
  /** On every object and in every selector, beside `keys.type`. */
  readonly labels: Readonly<Record<string, string>>;
  /** Selects all of the executor's objects, and no others. */
  readonly selector: string;
  /** On Services that routers should discover through EndpointSlices. */
  readonly routedServiceLabels: Readonly<Record<string, string>>;
  /**
   * The label that names the version which an object was made for. With it, a version's objects
   * carry their function's name and UID. Without it, they carry the version's own.
   */
  readonly versionLabel?: string;
  readonly finalizer: string;
  readonly leaseName: string;
}

const FISSION_KEYS: MetadataKeys = {
  type: "executorType",
  functionName: "functionName",
  functionNamespace: "functionNamespace",
  functionUid: "functionUid",
  functionGeneration: "fission.io/function-generation",
  environmentName: "environmentName",
  environmentNamespace: "environmentNamespace",
  environmentUid: "environmentUid",
  pooled: "managed",
  served: "fission.io/served",
  instance: "executorInstanceId",
  address: "svcHost",
  functionVersion: "functionResourceVersion",
};

const OWN_KEYS: MetadataKeys = {
  type: "fnexec/type",
  functionName: "fnexec/function-name",
  functionNamespace: "fnexec/function-namespace",
  functionUid: "fnexec/function-uid",
  functionGeneration: "fnexec/function-generation",
  environmentName: "fnexec/environment-name",
  environmentNamespace: "fnexec/environment-namespace",
  environmentUid: "fnexec/environment-uid",
  pooled: "fnexec/pooled",
  served: "fnexec/served",
  instance: "fnexec/instance",
  address: "fnexec/address",
  functionVersion: "fnexec/function-version",
};

const MANAGED_BY = "fission.io/managed-by";
const VERSION = "fission.io/function-version";
const PROVISIONED = "fission.io/provisioned";

/** For an executor that shares namespaces with others: nothing of Fission's selects its objects. */
export function ownNaming(executorName: string): Naming {
  return {
    prefix: `${executorName}-`,
    keys: OWN_KEYS,
    labels: { "fnexec/executor": executorName },
    selector: `fnexec/executor=${executorName}`,
    routedServiceLabels: {},
    finalizer: `fnexec.dev/${executorName}`,
    leaseName: `${executorName}-leader`,
  };
}

/** For an executor that replaces Fission's, and takes over its objects. */
export const fissionNaming: Naming = {
  prefix: "",
  keys: FISSION_KEYS,
  labels: {},
  selector: FISSION_KEYS.type,
  routedServiceLabels: { [MANAGED_BY]: "fission" },
  versionLabel: VERSION,
  finalizer: "fission.io/function-cleanup",
  leaseName: "fission-executor",
};

const RESERVED = new Set([...Object.values(FISSION_KEYS), MANAGED_BY, VERSION, PROVISIONED]);

/**
 * Whether some executor gives this label or annotation a meaning, so that users may not set it.
 *
 * @internal
 */
export function isReservedKey(key: string): boolean {
  return key.startsWith("fnexec/") || RESERVED.has(key);
}
