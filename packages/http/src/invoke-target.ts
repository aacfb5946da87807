import type { IncomingMessage } from "node:http";
import { posix } from "node:path";
import { unescape } from "node:querystring";
import type { NamespacedName } from "@fnexec/core";
import { invalidRequest } from "./envelopes.js";
import { AFFINITY_HEADER, INVOKE_PATH } from "./wire-names.js";

const TARGET = /^([^/?]+)(?:\/([^/?]+))?(\/[^?]*)?(\?.*)?$/s;
const LOAD_PATH = /^(\/v2)?\/specialize\/?$/i;

export interface InvokeTarget {
  fn: NamespacedName;
  /** What the function sees, with the query. */
  path: string;
}

/**
 * Reads what follows `/fission-function/`: `name`, or `namespace/name` and then any path but those
 * at which a runtime loads code. Throws `invalid_request`.
 */
export function parseInvokeTarget(rest: string): InvokeTarget {
  const [, first, second, path = "/", query = ""] = TARGET.exec(rest) ?? [];
  if (!first) throw invalidRequest(`the path must be ${INVOKE_PATH}[namespace/]name`);
  if (isLoadPath(path)) {
    throw invalidRequest("/specialize and /v2/specialize are reserved for loading code into a pod");
  }
  const fn = second ? { namespace: first, name: second } : { namespace: "default", name: first };
  return { fn, path: path + query };
}

/** Runtimes differ in what they decode, drop and merge before they route, so this does it all. */
function isLoadPath(path: string): boolean {
  const decoded = unescape(path.replace(/#.*/s, ""));
  return LOAD_PATH.test(posix.normalize(decoded.replaceAll("\\", "/").replace(/;[^/]*/g, "")));
}

export function affinityKeyOf(request: IncomingMessage): string | undefined {
  return request.headers[AFFINITY_HEADER]?.toString();
}
