import { createHash } from "node:crypto";
import { digest, keyOf, kinds } from "@fnexec/core";
import type { Archive, FunctionSpec, PackageResource, ResourceKind } from "@fnexec/core";
import type { Parsed } from "./schemas.js";
import type { Findings } from "./spec-file.js";
import { findReferences, idOf } from "./spec-objects.js";
import type { SpecObject } from "./spec-objects.js";
import { SpecError } from "./spec-problem.js";
import type { SpecProblem } from "./spec-problem.js";

type Objects = ReadonlyMap<string, SpecObject>;
type VersionSpec = { functionName: string; packageDigest?: string; snapshot: FunctionSpec };
type AliasSpec = Parsed<"FunctionAlias">["spec"];

/** With a dash and a digest after it, the name of a Package's copy has at most 63 characters. */
const COPY_NAME_PREFIX_LENGTH = 46;

/** Whether the object is a version or an alias. */
export function isRelease({ kind }: SpecObject): boolean {
  return kind === kinds.FunctionVersion || kind === kinds.FunctionAlias;
}

/**
 * Completes the versions and aliases among `objects`, and returns them by id. One that has an error
 * stays as it is in `lastGood`, and so do the versions that such an alias names.
 */
export function linkReleases(
  objects: Objects,
  lastGood: Objects,
  findings: Findings,
): Map<string, SpecObject> {
  const releases = new Map<string, SpecObject>();
  const keep = (id: string): void => {
    const kept = lastGood.get(id);
    if (kept && !releases.has(id)) releases.set(id, kept);
  };

  const linkAll = (kind: ResourceKind, link: (entry: SpecObject) => SpecObject): void => {
    for (const [id, entry] of objects) {
      if (entry.kind !== kind || !hasFunction(entry, objects, findings)) continue;
      try {
        releases.set(id, link(entry));
      } catch (error) {
        if (!(error instanceof SpecError)) throw error;
        findings.errors.push(...error.problems);
        keep(id);
        versionsNamedBy(lastGood.get(id)).forEach(keep);
      }
    }
  };

  linkAll(kinds.FunctionVersion, (version) => linkVersion(version, objects, findings));
  const byFunction = new Map<string, SpecObject[]>();
  for (const version of releases.values()) {
    const id = functionIdOf(version);
    if (!byFunction.has(id)) byFunction.set(id, []);
    byFunction.get(id)!.push(version);
  }
  linkAll(kinds.FunctionAlias, (alias) => linkAlias(alias, byFunction.get(functionIdOf(alias))));
  return releases;
}

function functionIdOf({ object }: SpecObject): string {
  const { functionName } = object.spec as AliasSpec | VersionSpec;
  return `Function ${keyOf({ ...object.metadata, name: functionName })}`;
}

function hasFunction(entry: SpecObject, objects: Objects, { notices }: Findings): boolean {
  const id = functionIdOf(entry);
  if (objects.has(id)) return true;
  notices.push(entry.at(["spec", "functionName"], `${id} is not loaded, so this is left out`));
  return false;
}

/** Points the snapshot at a copy of its Package, which no later edit of the folder can reach. */
function linkVersion(version: SpecObject, objects: Objects, { notices }: Findings): SpecObject {
  const { object, at } = version;
  const spec = object.spec as VersionSpec;
  const { snapshot } = spec;
  const missing: SpecProblem[] = [];
  const pkg = findReferences(snapshot, objects, missing, (path, reason) =>
    at(["spec", "snapshot", ...path], reason),
  );
  // Code that is not at hand cannot be frozen. A container function has none.
  if (!pkg && snapshot.package?.packageref?.name) throw new SpecError(missing);
  notices.push(...missing);
  if (!pkg) return version;

  const code = (pkg.object.spec as PackageResource["spec"]).deployment;
  const packageDigest = digestOfCode(code);
  if (spec.packageDigest && packageDigest && spec.packageDigest !== packageDigest) {
    const reason = `is not the digest of the code in ${idOf(pkg)}, which is ${packageDigest}`;
    throw new SpecError([at(["spec", "packageDigest"], reason)]);
  }
  const notice = (reason: string) => notices.push(at(["spec", "snapshot", "package"], reason));
  if (!packageDigest) notice(`${idOf(pkg)} has no checksum or digest, so its code can change`);
  else if (!code?.oci && isCodeOf(objects.get(functionIdOf(version))!, pkg)) {
    notice(`${idOf(pkg)} changes with the Function; give the version a Package of its own`);
  }

  const { namespace, name } = object.metadata;
  const prefix = name.slice(0, COPY_NAME_PREFIX_LENGTH).replaceAll(".", "-");
  const copy = { namespace, name: `${prefix}-${digest([name, pkg.object.spec])}` };
  const frozen = { ...snapshot, package: { ...snapshot.package, packageref: copy } };
  return {
    ...version,
    object: { ...object, spec: { ...spec, packageDigest, snapshot: frozen } },
    frozenPackage: { ...pkg, object: { ...pkg.object, metadata: copy } },
  };
}

/** Fission's digest of an archive, or nothing if its content is not pinned. */
function digestOfCode({ oci, checksum, literal }: Archive = {}): string | undefined {
  if (oci) return oci.digest || /@(sha256:\w+)$/.exec(oci.image ?? "")?.[1];
  if (literal) return `sha256:${createHash("sha256").update(literal, "base64").digest("hex")}`;
  return checksum?.sum ? `sha256:${checksum.sum}` : undefined;
}

function isCodeOf(fn: SpecObject, pkg: SpecObject): boolean {
  const { metadata } = pkg.object;
  const used = (fn.object.spec as FunctionSpec).package?.packageref;
  return used?.name === metadata.name && used.namespace === metadata.namespace;
}

/** Checks that the alias leads somewhere, and resolves it as Fission's builder manager would. */
function linkAlias(alias: SpecObject, versions: SpecObject[] = []): SpecObject {
  const { object, at } = alias;
  const spec = object.spec as AliasSpec;
  const refusal = (field: string, reason: string) => new SpecError([at(["spec", field], reason)]);
  const names = versions.map((it) => it.object.metadata.name);

  for (const field of ["version", "secondaryVersion"] as const) {
    const name = spec[field];
    if (!name || names.includes(name)) continue;
    const known = names.join(", ") || "none";
    throw refusal(field, `"${name}" is not a version of ${spec.functionName}, which has ${known}`);
  }
  if (names.includes(object.metadata.name)) {
    throw new SpecError([at(["metadata", "name"], "is also the name of a version")]);
  }
  const hasTheDigest = (it: SpecObject): boolean =>
    (it.object.spec as VersionSpec).packageDigest === spec.packageDigest;
  const resolvedVersion = spec.version || versions.findLast(hasTheDigest)?.object.metadata.name;
  if (!resolvedVersion) throw refusal("packageDigest", "is the digest of no version's code");
  return { ...alias, object: { ...object, status: { resolvedVersion } } };
}

/** The ids of the versions that a linked alias names. */
function versionsNamedBy(alias: SpecObject | undefined): string[] {
  if (alias?.kind !== kinds.FunctionAlias) return [];
  const { metadata, spec, status } = alias.object;
  const { resolvedVersion } = status as { resolvedVersion: string };
  return [resolvedVersion, (spec as AliasSpec).secondaryVersion].flatMap((name) =>
    name ? `FunctionVersion ${keyOf({ ...metadata, name })}` : [],
  );
}
