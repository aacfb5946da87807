export type Labels = Record<string, string>;

/** Names an object. `namespace` is left out only for cluster-scoped kinds. */
export interface ObjectName {
  namespace?: string;
  name: string;
}

/** Names an object of a namespaced kind. */
export interface NamespacedName {
  namespace: string;
  name: string;
}

/** Names one life of an object: a name can be used again, a UID cannot. */
export interface ObjectIdentity extends NamespacedName {
  uid: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

/** Metadata as it is written. */
export interface DraftMeta {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Labels;
  annotations?: Labels;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
}

/** Metadata as it is read. Objects of cluster-scoped kinds have no `namespace` at run time. */
export interface ObjectMeta extends DraftMeta {
  name: string;
  namespace: string;
  uid: string;
  resourceVersion: string;
}

/** A stored object. The types list the fields that fnexec reads; all others pass through. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** An object that is about to be written, so the server has not yet filled in its metadata. */
export type Draft<T extends KubeObject> = Omit<T, "metadata"> & { metadata: DraftMeta };

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

/** `namespace/name`, the key of caches and queues. */
export function keyOf({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Reads `namespace/name`. A bare name is in `default`. */
export function parseKey(key: string): NamespacedName {
  const slash = key.indexOf("/");
  return slash < 0
    ? { namespace: "default", name: key }
    : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function identityOf({ metadata: { namespace, name, uid } }: KubeObject): ObjectIdentity {
  return { namespace, name, uid };
}
