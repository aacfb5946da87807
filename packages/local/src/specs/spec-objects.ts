import { digest, keyOf, kinds } from "@fnexec/core";
import type {
  Archive,
  FunctionSpec,
  Labels,
  NamespacedName,
  Reference,
  ResourceKind,
} from "@fnexec/core";
import type { Parsed } from "./schemas.js";
import type { SpecDocument } from "./spec-file.js";
import type { Locator, SpecProblem } from "./spec-problem.js";

/** An object as it goes to the API. */
export interface SpecObject {
  kind: ResourceKind;
  object: {
    metadata: NamespacedName & { labels?: Labels; annotations?: Labels };
    [field: string]: unknown;
  };
  /** Points at a field in the file that it came from. */
  at: Locator;
  /** Of a FunctionVersion: the copy of a Package that its snapshot names. */
  frozenPackage?: SpecObject;
}

export type ObjectDocument = Exclude<SpecDocument, { kind: "ArchiveUploadSpec" }>;

/** `Function default/hello`. */
export function idOf({ kind, object }: SpecObject): string {
  return `${kind.kind} ${keyOf(object.metadata)}`;
}

/** Keeps what a user may write, and moves what is in `default`, or in no namespace, to `home`. */
export function toObject({ kind, value, at }: ObjectDocument, home: string): SpecObject {
  const place = (written: string | undefined, own: string): string =>
    written === "default" ? home : written || own;
  const { name, labels, annotations } = value.metadata;
  const namespace = kinds[kind].namespaced ? place(value.metadata.namespace, home) : "";
  // Fission's CRDs refuse an empty name, and need the namespace even then.
  const reference = (it: Reference = {}): Reference =>
    it.name ? { ...it, namespace: place(it.namespace, namespace) } : { namespace: "" };
  const functionSpec = (spec: Parsed<"Function">["spec"]) => ({
    ...spec,
    InvokeStrategy: spec.InvokeStrategy ?? {},
    environment: reference(spec.environment),
    package: { ...spec.package, packageref: reference(spec.package?.packageref) },
    secrets: spec.secrets?.filter((it) => it.name).map(reference),
    configmaps: spec.configmaps?.filter((it) => it.name).map(reference),
  });

  const object: SpecObject["object"] = {
    ...value,
    apiVersion: kinds[kind].apiVersion,
    kind,
    metadata: { name, namespace, labels, annotations },
    status: undefined,
  };
  if (kind === "Package") {
    object.spec = { ...value.spec, environment: reference(value.spec.environment) };
  } else if (kind === "Function") {
    object.spec = functionSpec(value.spec);
  } else if (kind === "FunctionVersion") {
    object.spec = { ...value.spec, snapshot: functionSpec(value.spec.snapshot) };
  } else if (kind === "FissionTenant") {
    object.spec = { ...value.spec, namespace: place(value.spec.namespace, home) };
  }
  return { kind: kinds[kind], object, at };
}

/** Gives a Package its code, ready to fetch. `literalOf` packs an `archive://` name, or throws. */
export async function withCode(
  pkg: SpecObject,
  literalOf: (name: string, field: string) => Promise<string>,
  notices: SpecProblem[],
): Promise<SpecObject> {
  const { source, deployment, ...spec } = pkg.object.spec as Record<string, Archive | undefined>;
  const hasCode = (it: Archive | undefined) => Boolean(it?.url || it?.literal || it?.oci);
  const unbuilt = !hasCode(deployment) && hasCode(source);
  if (unbuilt) {
    notices.push(pkg.at(["spec", "source"], "no builder runs here, so the source runs as it is"));
  }
  let code = unbuilt ? source : deployment;
  const [, name] = /^archive:\/\/(.*)$/.exec(code?.url ?? "") ?? [];
  if (name !== undefined) {
    code = { type: "literal", literal: await literalOf(name, unbuilt ? "source" : "deployment") };
  }
  const status = { buildstatus: "none" };
  return { ...pkg, object: { ...pkg.object, spec: { ...spec, deployment: code }, status } };
}

/** Makes the Function change whenever its Package does, which is how executors learn of new code. */
export function linkFunction(
  fn: SpecObject,
  objects: ReadonlyMap<string, SpecObject>,
  notices: SpecProblem[],
): SpecObject {
  const spec = fn.object.spec as FunctionSpec;
  const pkg = findReferences(spec, objects, notices, (path, reason) =>
    fn.at(["spec", ...path], reason),
  );
  if (!pkg) return fn;
  const packageref = { ...spec.package?.packageref, resourceversion: digest(pkg.object.spec) };
  const linked = { ...spec, package: { ...spec.package, packageref } };
  return { ...fn, object: { ...fn.object, spec: linked } };
}

/** Returns the Package of a Function's spec. Adds a notice if it or the Environment is not loaded. */
export function findReferences(
  spec: FunctionSpec,
  objects: ReadonlyMap<string, SpecObject>,
  notices: SpecProblem[],
  at: Locator,
): SpecObject | undefined {
  const find = (kind: string, { namespace, name }: Reference = {}, ...path: string[]) => {
    const id = `${kind} ${namespace}/${name}`;
    if (name && !objects.has(id)) notices.push(at([...path, "name"], `${id} is not loaded`));
    return objects.get(id);
  };
  find("Environment", spec.environment, "environment");
  return find("Package", spec.package?.packageref, "package", "packageref");
}
