import { ExecutorError, messageOf } from "@fnexec/core";
import type { AcquireOptions, AddressFault, NamespacedName } from "@fnexec/core";
import { MAX_NAME_LENGTH } from "@fnexec/core/internal";
import { toShortAddress } from "./service-addresses.js";
import type { CommandInput } from "./wire-names.js";

// Every parser here returns what the executor needs of a request body, or throws `invalid_request`
// naming the field. As in Go, keys match in any case, unknown keys are ignored and null is absent.

export interface FunctionIdentity extends NamespacedName {
  uid: string | undefined;
  generation: number | undefined;
}

export interface TapRecord {
  /** Without a scheme. A Service's is in its short form. */
  address: string;
  functionUid: string | undefined;
  /** Empty counts as `poolmgr`. */
  executorType: string;
}

/** The replica that granted a lease finds it by `id`. Any other replica uses the `address`. */
export interface LeaseReference {
  id: string;
  address: string;
  /** What went wrong at the address, if a release reports a failure. */
  fault?: AddressFault | undefined;
}

type Fields = Record<string, unknown>;

/** A router sends one tap per address that it has used, and a client one entry per lease. */
const MAX_LIST_LENGTH = 100_000;
/** A Service's full name with a scheme and a port fits well within this. */
const MAX_ADDRESS_LENGTH = 1024;
/** Fission's router asks for a version by this label on the Function that it sends. */
const VERSION_LABEL = "fission.io/function-version";
const FAULTS: readonly AddressFault[] = ["unreachable", "unresponsive", "abandoned"];

export function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    throw invalidRequest(`the body is not JSON: ${messageOf(error)}`);
  }
}

/**
 * Reads which function, or which version of it, a whole Function asks for. The spec in a request is
 * never trusted, so it is not read.
 */
export function parseFunction(json: unknown, path = ""): FunctionIdentity {
  const at = path ? `${path}.metadata` : "metadata";
  const metadata = fieldsOf(member(fieldsOf(json, path), "metadata"), at);
  const generation = count(metadata, "generation", at);
  const name = requiredText(metadata, "name", at, Infinity);
  checkNameLength(name, `${at}.name`);
  const labels = fieldsOf(member(metadata, "labels") ?? {}, `${at}.labels`);
  // A label's key is a key of a map, which Go matches exactly.
  const version = VERSION_LABEL in labels && text(labels, VERSION_LABEL, `${at}.labels`);
  return {
    namespace: text(metadata, "namespace", at) || "default",
    name: version ? `${name}:${version}` : name,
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
  const url = text(record, "ServiceURL", path, MAX_ADDRESS_LENGTH);
  const start = url.startsWith("http://") ? "http://".length : 0;
  const end = url.indexOf("/", start);
  return {
    address: toShortAddress(url.slice(start, end < 0 ? undefined : end)),
    functionUid: text(metadata, "uid", join(path, "FnMetadata")) || undefined,
    executorType: text(record, "FnExecutorType", path) || "poolmgr",
  };
}

export function parseLeaseRequest(json: unknown): {
  fn: FunctionIdentity;
} & Pick<AcquireOptions, "affinityKey" | "create" | "wait"> {
  const fields = fieldsOf(json, "");
  const keyed = member(fields, "affinityKey") !== undefined;
  return {
    fn: parseFunction(fields),
    // The executor limits keys itself, however they reach it.
    affinityKey: keyed ? text(fields, "affinityKey", "", Infinity) : undefined,
    create: flag(fields, "create"),
    wait: flag(fields, "wait"),
  };
}

/** A call of one of the executor's methods, which checks the `options` itself. */
export function parseMethodCall(json: unknown): { fn: FunctionIdentity; options: object } {
  return { fn: parseFunction(json), options: optionsOf(json) };
}

export function parseListCall(json: unknown): { fn?: FunctionIdentity; options: object } {
  const isOfOneFunction = member(fieldsOf(json, ""), "metadata") !== undefined;
  return isOfOneFunction ? parseMethodCall(json) : { options: optionsOf(json) };
}

export function parseExecCall(json: unknown) {
  return { ...parseMethodCall(json), hasInput: flag(fieldsOf(json, ""), "hasInput") ?? false };
}

export function parseCommandInput(json: unknown): CommandInput {
  const fields = fieldsOf(json, "");
  return {
    id: requiredText(fields, "id", ""),
    sequence: count(fields, "sequence", ""),
    data: text(fields, "data", "", Infinity),
  };
}

export function parseLeaseReference(json: unknown, path = ""): LeaseReference {
  const fields = fieldsOf(json, path);
  return {
    id: requiredText(fields, "id", path),
    address: requiredText(fields, "address", path, MAX_ADDRESS_LENGTH),
    fault: FAULTS.find((it) => it === member(fields, "fault")),
  };
}

export function parseList<T>(json: unknown, parseItem: (item: unknown, path: string) => T): T[] {
  if (json === null) return [];
  if (!Array.isArray(json)) throw invalidRequest("the body must be a JSON array");
  if (json.length > MAX_LIST_LENGTH) {
    throw invalidRequest(`the list is longer than the limit of ${MAX_LIST_LENGTH} entries`);
  }
  return json.map((item, index) => parseItem(item, `[${index}]`));
}

export function invalidRequest(reason: string, field?: string): ExecutorError {
  return new ExecutorError(reason, { code: "invalid_request", phase: "validate", field });
}

/** A function's name may be followed by a colon and the name of a version or an alias. */
export function checkNameLength(name: string, field: string): void {
  if (name.length <= MAX_NAME_LENGTH) return;
  const colon = name.indexOf(":");
  const longest = Math.max(colon, name.length - colon - 1);
  if (longest > MAX_NAME_LENGTH) throw tooLong(field, MAX_NAME_LENGTH);
}

export function tooLong(field: string, maxLength: number): ExecutorError {
  return invalidRequest(`is longer than the limit of ${maxLength} characters`, field);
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

function text(fields: Fields, key: string, path: string, maxLength = MAX_NAME_LENGTH): string {
  const value = member(fields, key) ?? "";
  if (typeof value !== "string") throw invalidRequest("must be a string", join(path, key));
  if (value.length > maxLength) throw tooLong(join(path, key), maxLength);
  return value;
}

function count(fields: Fields, key: string, path: string): number {
  const value = member(fields, key) ?? 0;
  if (typeof value === "number" && Number.isSafeInteger(value) && value >= 0) return value;
  throw invalidRequest("must be a whole number", join(path, key));
}

function flag(fields: Fields, key: string): boolean | undefined {
  const value = member(fields, key);
  if (value === undefined || typeof value === "boolean") return value;
  throw invalidRequest("must be true or false", key);
}

function optionsOf(json: unknown): Fields {
  return fieldsOf(member(fieldsOf(json, ""), "options") ?? {}, "options");
}

function requiredText(fields: Fields, key: string, path: string, maxLength?: number): string {
  const value = text(fields, key, path, maxLength);
  if (!value) throw invalidRequest("is required", join(path, key));
  return value;
}

function join(path: string, key: string): string {
  return path ? `${path}.${key}` : key;
}
