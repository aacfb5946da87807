import { basename } from "node:path";
import { isJsonObject } from "../api/json.js";
import type { JsonObject } from "../api/json.js";
import {
  ALIAS_FIELDS,
  ENVIRONMENT_FIELDS,
  EXECUTION_FIELDS,
  FUNCTION_FIELDS,
  VERSION_FIELDS,
  schemas,
} from "./schemas.js";
import type { Parsed, SpecKind } from "./schemas.js";
import { specProblem } from "./spec-problem.js";
import type { FieldPath, Locator, SpecProblem } from "./spec-problem.js";
import { parseYamlFile } from "./yaml-documents.js";
import type { YamlDocument } from "./yaml-documents.js";

/** Fission's kinds that an executor does not use. */
const IGNORED_KIND = /^(DeploymentConfig|CanaryConfig|Workflow|WorkflowRun|\w+Trigger)$/i;
/** Kustomize knows its file by name, and needs no `kind` in it. */
const KUSTOMIZATION = /^kustomization\.ya?ml$/i;
/** The most errors that are reported for one file, and the most notices for one document. */
const MAX_LISTED = 100;
const KINDS = Object.keys(schemas) as SpecKind[];

export type SpecDocument<K extends SpecKind = SpecKind> = {
  [Kind in K]: { kind: Kind; value: Parsed<Kind>; at: Locator };
}[K];

export interface Findings {
  errors: SpecProblem[];
  notices: SpecProblem[];
}

/** The valid documents of one file. What is wrong with the others goes to `findings`. */
export function parseSpecFile(file: string, bytes: Buffer, findings: Findings): SpecDocument[] {
  if (KUSTOMIZATION.test(basename(file))) {
    findings.notices.push(specProblem({ file, reason: "a Kustomization is not loaded" }));
    return [];
  }
  const own: Findings = { errors: [], notices: findings.notices };
  const documents = parseYamlFile(file, bytes, own.errors).flatMap((it) => parseDocument(it, own));
  findings.errors.push(...own.errors.slice(0, MAX_LISTED));
  return documents;
}

function parseDocument({ value, at }: YamlDocument, findings: Findings): SpecDocument[] {
  const { errors, notices } = findings;
  if (!isJsonObject(value)) {
    errors.push(at([], "a document must be a mapping with a kind"));
    return [];
  }
  const written = field(value, "kind");
  const name = typeof written === "string" ? written : "";
  const kind = KINDS.find((it) => it.toLowerCase() === name.toLowerCase());
  const items = field(value, "items");
  if (name.endsWith("List") && Array.isArray(items)) {
    return items.flatMap((item: unknown, i) => {
      const within: Locator = (path, reason) => at(["items", i, ...path], reason);
      return parseDocument({ value: item, at: within }, findings);
    });
  }
  if (!kind) {
    if (IGNORED_KIND.test(name)) return [];
    const apiVersion = field(value, "apiVersion");
    const isForeign = typeof apiVersion === "string" && !apiVersion.startsWith("fission.io");
    // A name such as `ConfigMap.` is no kind of any API, so it is a typo.
    const isKindName = /^[a-z][a-z\d-]*$/i.test(name);
    if (isKindName && isForeign) notices.push(at(["kind"], `a ${name} is not loaded`));
    else {
      errors.push(
        at(["kind"], name ? `"${name}" is not ${KINDS.join(", ")} or a trigger` : "is required"),
      );
    }
    return [];
  }

  const result = schemas[kind].safeParse(value);
  if (!result.success) {
    const issues = result.error.issues.slice(0, MAX_LISTED);
    errors.push(...issues.map((issue) => at(issue.path, issue.message)));
    return [];
  }
  const document = { kind, value: result.data, at } as SpecDocument;
  const unknown = unknownFields(document).slice(0, MAX_LISTED);
  notices.push(...unknown.map((path) => at(path, "is not a field that fnexec reads")));
  const missing = missingField(document);
  if (missing) errors.push(at(missing, "is required"));
  return missing ? [] : [document];
}

function field(object: JsonObject, name: string): unknown {
  return Object.entries(object).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** The Function's spec that a document holds, if any, and the path to it. */
function functionSpecOf({ kind, value }: SpecDocument) {
  if (kind === "Function") return { spec: value.spec, path: ["spec"] };
  if (kind === "FunctionVersion") return { spec: value.spec.snapshot, path: ["spec", "snapshot"] };
  return undefined;
}

/** These are probably typos. They pass through all the same, as they may be newer than this code. */
function unknownFields(document: SpecDocument): FieldPath[] {
  const beyond = (known: object, object: object | undefined, ...path: string[]) =>
    Object.keys(object ?? {}).flatMap((key) => (key in known ? [] : [[...path, key]]));
  const { kind, value } = document;
  if (kind === "Environment") return beyond(ENVIRONMENT_FIELDS, value.spec, "spec");
  if (kind === "FunctionAlias") return beyond(ALIAS_FIELDS, value.spec, "spec");
  const { spec, path = [] } = functionSpecOf(document) ?? {};
  const execution = spec?.InvokeStrategy?.ExecutionStrategy;
  return [
    ...(kind === "FunctionVersion" ? beyond(VERSION_FIELDS, value.spec, "spec") : []),
    ...beyond(FUNCTION_FIELDS, spec, ...path),
    ...beyond(EXECUTION_FIELDS, execution, ...path, "InvokeStrategy", "ExecutionStrategy"),
  ];
}

function missingField(document: SpecDocument): FieldPath | undefined {
  const { spec, path = [] } = functionSpecOf(document) ?? {};
  if (!spec || spec.podspec) return undefined;
  const isContainer = spec.InvokeStrategy?.ExecutionStrategy?.ExecutorType === "container";
  if (isContainer) return [...path, "podspec"];
  return spec.environment?.name ? undefined : [...path, "environment", "name"];
}
