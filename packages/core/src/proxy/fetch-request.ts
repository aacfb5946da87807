import { validateHeaderValue } from "node:http";
import { Readable } from "node:stream";
import type { ReadableStream as NodeReadableStream } from "node:stream/web";
import { ExecutorError, messageOf } from "../contracts/errors.js";
import type { FetchOptions } from "../contracts/executor.js";
import { quote } from "../internal/quote.js";
import type { OutgoingRequest, StreamedBody } from "./call-types.js";
import { forwardable } from "./headers.js";
import type { RawHeaders } from "./headers.js";
import { refuseLoadPath } from "./load-paths.js";

/** The form of a method, and of a header's name. */
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
/** A value that `Headers` would neither trim nor refuse. */
const PLAIN_VALUE = /^(?! )[ -~]*(?<! )$/;
/** A path that needs no escaping, and has no fragment. */
const PLAIN_PATH = /^\/[!"$-~]*$/;

/** Headers by lowercase name. */
export type HeaderRecord = Record<string, string>;

/** Turns the arguments of `fetch` into a request. Rejects with `invalid_request`. */
export async function toOutgoingRequest(
  path: string,
  options: FetchOptions,
  addHeaders?: (headers: HeaderRecord) => void,
): Promise<OutgoingRequest> {
  try {
    const method = checkMethod(options.method ?? "GET");
    const target = escapePath(path);
    refuseLoadPath(target);
    const headers = checkHeaders(options);
    const encoding = encodeBody(options.body, headers);
    const body = encoding instanceof Promise ? await encoding : encoding;
    addHeaders?.(headers);

    const given: RawHeaders = [];
    for (const name in headers) given.push(name, headers[name]!);
    const raw = forwardable(given, (name) => name === "content-length");
    if (body && body.length === undefined) raw.push("Transfer-Encoding", "chunked");
    return { method, path: target, headers: raw, body };
  } catch (cause) {
    throw new ExecutorError(messageOf(cause), { code: "invalid_request", phase: "invoke", cause });
  }
}

function checkMethod(method: string): string {
  if (!TOKEN.test(method)) throw new Error(`${quote(String(method))} is not an HTTP method`);
  const name = method.toUpperCase();
  if (name === "CONNECT") throw new Error("CONNECT is not supported; use acquire for a tunnel");
  return name;
}

function escapePath(path: string): string {
  if (typeof path !== "string") throw new Error('the path must be a string, such as "/?a=b"');
  if (PLAIN_PATH.test(path)) return path;
  const escaped = path.split("#", 1)[0]!.replace(/[^!-~]+/g, encodeURIComponent);
  return escaped.startsWith("/") ? escaped : `/${escaped}`;
}

function checkHeaders({ headers: given, requestId }: FetchOptions): HeaderRecord {
  const headers: HeaderRecord = given
    ? (plainHeaders(given) ?? Object.fromEntries(new Headers(given)))
    : {};
  if (requestId) headers["x-fission-request-id"] = requestId;
  for (const name in headers) validateHeaderValue(name, headers[name]!);
  return headers;
}

/** Reads the usual object of simple strings, for which a `Headers` would be slow. Gives up on all else. */
function plainHeaders(given: object): HeaderRecord | undefined {
  if (Object.getPrototypeOf(given) !== Object.prototype || Symbol.iterator in given) {
    return undefined;
  }
  const headers: HeaderRecord = {};
  for (const [name, value] of Object.entries(given)) {
    const key = name.toLowerCase();
    const isPlain = TOKEN.test(name) && typeof value === "string" && PLAIN_VALUE.test(value);
    if (!isPlain || key in headers) return undefined;
    headers[key] = value;
  }
  return headers;
}

/** Also sets the content type that goes with the body, unless the caller has chosen one. */
function encodeBody(
  body: FetchOptions["body"],
  headers: HeaderRecord,
): OutgoingRequest["body"] | Promise<Uint8Array> {
  if (body === undefined || body === null) return undefined;
  if (body instanceof Uint8Array) return Buffer.from(body);
  if (typeof body === "string") {
    headers["content-type"] ??= "text/plain;charset=UTF-8";
    return Buffer.from(body);
  }
  // A Response can encode every other kind of body, at the price of a web stream.
  const encoded = new Response(body);
  const type = encoded.headers.get("content-type");
  if (type) headers["content-type"] ??= type;
  if (Symbol.asyncIterator in Object(body)) {
    return streamed(encoded.body!, headers["content-length"]);
  }
  return encoded.arrayBuffer().then((bytes) => new Uint8Array(bytes));
}

function streamed(stream: ReadableStream, length: string | undefined): StreamedBody {
  if (length && !/^\d{1,15}$/.test(length)) throw new Error(`${quote(length)} is not a length`);
  return {
    length: length ? Number(length) : undefined,
    open: () => Readable.fromWeb(stream as NodeReadableStream),
    discard: (source) => source.destroy(),
  };
}
