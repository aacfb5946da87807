import type { Lease } from "../contracts/executor.js";
import type { OutgoingRequest } from "./call-types.js";
import type { RequestHead } from "./dial.js";
import type { RawHeaders } from "./headers.js";

/** The most that a function's status line and headers may come to. */
export const MAX_RESPONSE_HEADER_BYTES = 256 * 1024;
/** Servers expect a length with every other method, even if the body is empty. */
const USUALLY_BODILESS = new Set(["GET", "HEAD", "DELETE", "OPTIONS", "TRACE"]);

/** Adds the host, the function's identity and the body's length to a request's own headers. */
export function requestHeadFor(
  { method, path, headers: given, body }: OutgoingRequest,
  { address, headers: identity }: Lease,
  connection: "keep-alive" | "upgrade",
): RequestHead {
  const headers: RawHeaders = ["Host", address];
  for (let index = 0; index < given.length; index += 2) {
    const name = given[index]!.toLowerCase();
    if (name === "host") headers[1] = given[index + 1]!;
    else if (!Object.hasOwn(identity, name)) headers.push(given[index]!, given[index + 1]!);
  }
  for (const name in identity) headers.push(name, identity[name]!);
  headers.push("Connection", connection);
  // This comes last, because Node re-encodes a Content-Disposition that follows it.
  const length = body || USUALLY_BODILESS.has(method) ? body?.length : 0;
  if (length !== undefined) headers.push("Content-Length", String(length));
  return { method, path, headers };
}
