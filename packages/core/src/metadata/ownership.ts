import { isLabelValue } from "../internal/name-formats.js";
import { digest } from "./digest.js";
import type { Naming } from "./naming.js";
import type { FunctionResource } from "../resources/fission.js";
import { identityOf, keyOf, parseKey } from "../resources/object.js";
import type { DraftMeta, KubeObject, Labels, ObjectIdentity } from "../resources/object.js";

/** What a workload belongs to. */
export type OwnerRole = "function" | "environment";

/** The text itself if it can be a label's value, else a stable stand-in that can. */
export function labelValue(text: string): string {
  if (isLabelValue(text)) return text;
  const readable = text.replace(/[^\w.-]/g, "-").replace(/^[^A-Za-z0-9]+/, "");
  return `${readable.slice(0, 46) || "x"}-${digest(text)}`;
}

const VERSION_KEY = /^version-[0-9a-f]{16}$/;

/**
 * The UID that strategies see for a version, under a naming with a `versionLabel`. It depends only
 * on labels that Fission's own objects carry. It is stored in selectors, so it must never change.
 */
export function versionKey(functionUid: string, version: string): string {
  return `version-${digest([functionUid, labelValue(version)])}`;
}

/** The labels and annotations by which `ownerOf` finds `owner` again. */
export function ownerMetadata(
  { keys, versionLabel }: Naming,
  role: OwnerRole,
  owner: KubeObject,
): { labels: Labels; annotations: Labels } {
  const version = versionLabel ? (owner as FunctionResource).version : undefined;
  const { name, namespace, uid } = version?.function ?? identityOf(owner);
  const labels = {
    [keys[`${role}Name`]]: labelValue(name),
    [keys[`${role}Namespace`]]: namespace,
    [keys[`${role}Uid`]]: uid,
  };
  if (versionLabel && version) {
    labels[keys.functionGeneration] = String(owner.metadata.generation ?? 0);
    labels[versionLabel] = labelValue(version.name);
  }
  const labelsHoldName = isLabelValue(name) && (!version || isLabelValue(version.name));
  return {
    labels,
    annotations: labelsHoldName ? {} : { [`fnexec/${role}`]: keyOf(owner.metadata) },
  };
}

/**
 * The Function or Environment that an object was made for, if its labels name one. For an object of
 * a version, this is the version as strategies see it, with the name `function:version`.
 */
export function ownerOf(
  naming: Naming,
  role: OwnerRole,
  object: KubeObject,
): ObjectIdentity | undefined {
  const { labels = {}, annotations } = object.metadata;
  const name = labels[naming.keys[`${role}Name`]];
  const namespace = labels[naming.keys[`${role}Namespace`]];
  const uid = ownerUidOf(naming, role, object);
  if (!name || !namespace || !uid) return undefined;
  const fullName = annotations?.[`fnexec/${role}`];
  if (fullName) return { ...parseKey(fullName), uid };
  const version = versionOf(naming, role, labels);
  return { namespace, name: version ? `${name}:${version}` : name, uid };
}

/** The UID that `ownerOf` gives. It needs no label of the owner's name or namespace. */
export function ownerUidOf(
  naming: Naming,
  role: OwnerRole,
  { metadata: { labels = {} } }: { metadata: DraftMeta },
): string | undefined {
  const uid = labels[naming.keys[`${role}Uid`]];
  const version = versionOf(naming, role, labels);
  // The pods of a version's Deployment carry the key itself, so that the live function's selectors miss them.
  return uid && version && !VERSION_KEY.test(uid) ? versionKey(uid, version) : uid;
}

function versionOf({ versionLabel }: Naming, role: OwnerRole, labels: Labels): string | undefined {
  return role === "function" && versionLabel ? labels[versionLabel] : undefined;
}
