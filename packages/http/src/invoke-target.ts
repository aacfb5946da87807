import type { IncomingMessage } from "node:http";
import type { NamespacedName } from "@fnexec/core";
import { invalidRequest } from "./envelopes.js";
import { AFFINITY_HEADER, INVOKE_PATH } from "./wire-names.js";

const TARGET = /^([^/?]+)(?:\/([^/?]+))?(\/[^?]*)?(\?.*)?$/s;

export interface InvokeTarget {
  fn: NamespacedName;
  /** What the function sees, with the query. */
  path: string;
}

/** Reads what follows `/fission-function/`: `name`, or `namespace/name` and then any path. */
export function parseInvokeTarget(rest: string): InvokeTarget {
  const [, first, second, path = "/", query = ""] = TARGET.exec(rest) ?? [];
  if (!first) throw invalidRequest(`the path must be ${INVOKE_PATH}[namespace/]name`);
  const fn = second ? { namespace: first, name: second } : { namespace: "default", name: first };
  return { fn, path: path + query };
}

export function affinityKeyOf(request: IncomingMessage): string | undefined {
  return request.headers[AFFINITY_HEADER]?.toString();
}
