import { createHash } from "node:crypto";
import { declaredFunction, digest } from "@fnexec/core";
import type { EnvironmentResource, FunctionResource, Naming, ObjectMeta, Pod } from "@fnexec/core";
import { isDnsLabel } from "@fnexec/core/internal";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Shared by a function's Deployment, Service and HorizontalPodAutoscaler. */
export function workloadName(naming: Naming, strategy: string, fn: FunctionResource): string {
  const { metadata, versionSuffix } = nameSources(naming, fn);
  // The tail of any other kind of UID need not tell two functions apart.
  const tail = UUID.test(metadata.uid) ? metadata.uid.slice(-17) : digest(metadata.uid);
  const middle = nameAndNamespace(metadata, 17).slice(0, 35 - versionSuffix.length);
  return validName(naming, `${strategy}-${middle}`, tail + versionSuffix);
}

/**
 * For a new pool. Without a prefix it ends in the Environment's resource version, as Fission's
 * does, and so changes with every edit: find an existing pool by its labels.
 * @internal
 */
export function poolName(
  naming: Naming,
  strategy: string,
  { metadata }: EnvironmentResource,
): string {
  const suffix = naming.prefix ? shortHash(metadata.uid) : metadata.resourceVersion;
  return validName(naming, `${strategy}-${nameAndNamespace(metadata, 18)}`, suffix);
}

/**
 * For the headless Service through which routers find a function's pods.
 * @internal
 */
export function functionServiceName(naming: Naming, fn: FunctionResource): string {
  const { metadata, versionSuffix } = nameSources(naming, fn);
  const stem = `fn-${metadata.name.slice(0, 51 - versionSuffix.length)}`;
  return validName(naming, stem, shortHash(metadata.uid) + versionSuffix);
}

/**
 * For a Service that selects this pod alone.
 * @internal
 */
export function podServiceName(naming: Naming, { metadata }: Pod): string {
  return validName(naming, "pod", digest(metadata.uid));
}

/** The resource's name if a container can have it, else a stand-in. */
export function containerName({ name }: ObjectMeta): string {
  return isDnsLabel(name) ? name : withDigest(name, name);
}

/** Fission names a version's objects after its function, and adds a suffix such as `-v3`. */
function nameSources(
  naming: Naming,
  fn: FunctionResource,
): { metadata: ObjectMeta; versionSuffix: string } {
  if (!fn.version || naming.prefix) return { metadata: fn.metadata, versionSuffix: "" };
  const { metadata } = declaredFunction(fn);
  const { name } = fn.version;
  // The number alone tells versions apart only if the rest of their names is the function's.
  const [, stem, numbered] = /^(.*)(-v\d{1,10})$/.exec(name) ?? [];
  return { metadata, versionSuffix: stem === metadata.name ? numbered! : `-v${shortHash(name)}` };
}

function nameAndNamespace({ name, namespace }: ObjectMeta, cut: number): string {
  return name.length + namespace.length > 2 * cut
    ? `${name.slice(0, cut)}-${namespace.slice(0, cut)}`
    : `${name}-${namespace}`;
}

function validName({ prefix }: Naming, stem: string, suffix: string): string {
  const name = `${prefix}${stem}-${suffix}`;
  // A Service has the strictest kind of name: a DNS label that starts with a letter.
  return isDnsLabel(name) && /^[a-z]/.test(name) ? name : withDigest(prefix + stem, name);
}

function withDigest(readable: string, whole: string): string {
  const start = readable
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^(?![a-z])/, "x");
  return `${start.slice(0, 46).replace(/-$/, "")}-${digest(whole)}`;
}

function shortHash(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 8);
}
