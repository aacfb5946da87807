import { ExecutorError, messageOf } from "@fnexec/core";
import type { AddressFault, NamespacedName } from "@fnexec/core";

// Every parser here returns what the executor needs of a request body, or throws `invalid_request`
// naming the field. As in Go, keys match in any case, unknown keys are ignored and null is absent.

export interface FunctionIdentity extends NamespacedName {
  uid: string | undefined;
  generation: number | undefined;
}

export interface TapRecord {
  /** Without a scheme. */
  address: string;
  functionUid: string | undefined;
  /** Empty counts as `poolmgr`. */
  executorType: string;
}

/** Names a lease to the replica that granted it, and its address to the others. */
export interface LeaseReference {
  id: string;
  address: string;
  /** With a release: what went wrong at the address. */
  fault?: AddressFault | undefined;
}

type Fields = Record<string, unknown>;

const FAULTS: readonly AddressFault[] = ["unreachable", "unresponsive"];

export function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    throw invalidRequest(`the body is not JSON: ${messageOf(error)}`);
  }
}

/** The identity of a whole Function. Its spec is never trusted, so it is not read. */
export function parseFunction(json: unknown, path = ""): FunctionIdentity {
  const at = path ? `${path}.metadata` : "metadata";
  const metadata = fieldsOf(member(fieldsOf(json, path), "metadata"), at);
  const generation = member(metadata, "generation") ?? 0;
  if (typeof generation !== "number" || !Number.isSafeInteger(generation) || generation < 0) {
    throw invalidRequest("must be a whole number", `${at}.generation`);
  }
  return {
    namespace: text(metadata, "namespace", at) || "default",
    name: requiredText(metadata, "name", at),
    uid: text(metadata, "uid", at) || undefined,
    generation: generation || undefined,
  };
}

export function parseCapacityRequest(json: unknown): FunctionIdentity {
  const fn = member(fieldsOf(json, ""), "function");
  const identity = parseFunction(fn, "function");
  let type = fn;
  for (const key of ["spec", "InvokeStrategy", "ExecutionStrategy", "ExecutorType"]) {
    type = isFields(type) ? member(type, key) : undefined;
  }
  if (type && type !== "poolmgr") {
    throw invalidRequest("must be a poolmgr function", "function");
  }
  return identity;
}

export function parseTap(json: unknown, path = ""): TapRecord {
  const record = fieldsOf(json, path);
  const metadata = fieldsOf(member(record, "FnMetadata") ?? {}, join(path, "FnMetadata"));
  const url = text(record, "ServiceURL", path);
  const start = url.startsWith("http://") ? "http://".length : 0;
  const end = url.indexOf("/", start);
  return {
    address: url.slice(start, end < 0 ? undefined : end),
    functionUid: text(metadata, "uid", join(path, "FnMetadata")) || undefined,
    executorType: text(record, "FnExecutorType", path) || "poolmgr",
  };
}

export function parseLeaseRequest(json: unknown): {
  fn: FunctionIdentity;
  affinityKey: string | undefined;
} {
  const fields = fieldsOf(json, "");
  const keyed = member(fields, "affinityKey") !== undefined;
  return {
    fn: parseFunction(fields),
    affinityKey: keyed ? text(fields, "affinityKey", "") : undefined,
  };
}

export function parseLeaseReference(json: unknown, path = ""): LeaseReference {
  const fields = fieldsOf(json, path);
  return {
    id: requiredText(fields, "id", path),
    address: requiredText(fields, "address", path),
    fault: FAULTS.find((it) => it === member(fields, "fault")),
  };
}

export function parseList<T>(json: unknown, parseItem: (item: unknown, path: string) => T): T[] {
  if (json === null) return [];
  if (!Array.isArray(json)) throw invalidRequest("the body must be a JSON array");
  return json.map((item, index) => parseItem(item, `[${index}]`));
}

export function invalidRequest(reason: string, field?: string): ExecutorError {
  return new ExecutorError(reason, { code: "invalid_request", phase: "validate", field });
}

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function fieldsOf(value: unknown, path: string): Fields {
  if (isFields(value)) return value;
  if (!path) throw invalidRequest("the body must be a JSON object");
  throw invalidRequest(value === undefined ? "is required" : "must be an object", path);
}

function member(fields: Fields, key: string): unknown {
  const exact = fields[key];
  if (exact !== undefined) return exact ?? undefined;
  const wanted = key.toLowerCase();
  for (const other in fields) {
    if (other.toLowerCase() === wanted) return fields[other] ?? undefined;
  }
  return undefined;
}

function text(fields: Fields, key: string, path: string): string {
  const value = member(fields, key) ?? "";
  if (typeof value !== "string") throw invalidRequest("must be a string", join(path, key));
  return value;
}

function requiredText(fields: Fields, key: string, path: string): string {
  const value = text(fields, key, path);
  if (!value) throw invalidRequest("is required", join(path, key));
  return value;
}

function join(path: string, key: string): string {
  return path ? `${path}.${key}` : key;
}
