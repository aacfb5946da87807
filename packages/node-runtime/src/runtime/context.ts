import { IncomingMessage, ServerResponse } from "node:http";
import type { OutgoingHttpHeader } from "node:http";
import { parse } from "node:querystring";
import type { ParsedUrlQuery } from "node:querystring";
import { Readable, pipeline } from "node:stream";
import { promisify } from "node:util";
import { parseJson, pathOf, readBody } from "../http-server.js";
import { Refusal } from "../refusal.js";

// Fission hands functions Express's request and response. These have the members that functions
// commonly use, without the time that Express takes to load.

export class FunctionRequest extends IncomingMessage {
  /** Parsed JSON, form fields, text or bytes. Other types and encodings stay unread in the stream. */
  body: unknown;
  params: Record<string, string> = {};
  #query: ParsedUrlQuery | undefined;

  get path(): string {
    return pathOf(this);
  }

  get originalUrl(): string | undefined {
    return this.url;
  }

  get query(): ParsedUrlQuery {
    return (this.#query ??= parse(this.url?.slice(this.path.length + 1) ?? ""));
  }

  get(name: string): string | string[] | undefined {
    return this.headers[name.toLowerCase()];
  }

  header(name: string): string | string[] | undefined {
    return this.get(name);
  }
}

export class FunctionResponse extends ServerResponse<FunctionRequest> {
  status(code: number): this {
    this.statusCode = code;
    return this;
  }

  set(name: string | Record<string, OutgoingHttpHeader>, value: OutgoingHttpHeader = ""): this {
    const headers = typeof name === "string" ? { [name]: value } : name;
    for (const [key, each] of Object.entries(headers)) this.setHeader(key, each);
    return this;
  }

  json(value: unknown): this {
    return this.#typed("application/json; charset=utf-8").end(JSON.stringify(value));
  }

  redirect(...target: [url: string] | [status: number, url: string]): this {
    const [status, url] = target.length === 1 ? [302, target[0]] : target;
    return this.status(status).set("location", url).end();
  }

  /** Sends text, bytes or a stream as it is, and anything else as JSON. */
  send(body?: unknown): this {
    if (body === undefined || body === null) return this.end();
    if (typeof body === "string") return this.#typed("text/html; charset=utf-8").end(body);
    if (body instanceof Uint8Array) return this.#typed("application/octet-stream").end(body);
    if (!(body instanceof Readable || body instanceof ReadableStream)) return this.json(body);
    pipeline(body instanceof Readable ? body : Readable.fromWeb(body), this, (error) => {
      if (error && error.code !== "ERR_STREAM_PREMATURE_CLOSE") console.error(error);
    });
    return this;
  }

  #typed(contentType: string): this {
    return this.hasHeader("content-type") ? this : this.set("content-type", contentType);
  }
}

/** Fills in `request.body`. Refuses a malformed body with 400, and too large a one with 413. */
export async function parseBody(request: FunctionRequest, limitBytes: number): Promise<void> {
  const parser = parserFor(request.headers["content-type"] ?? "");
  const encoding = request.headers["content-encoding"]?.toLowerCase() || "identity";
  if (!parser || !/^(identity|gzip|deflate)$/.test(encoding)) return;
  const body = await readBody(request, limitBytes);
  const plain = encoding === "identity" || body.length === 0;
  request.body = parser(plain ? body : await inflate(body, limitBytes));
}

async function inflate(body: Buffer, limitBytes: number): Promise<Buffer> {
  const { unzip } = await import("node:zlib");
  try {
    return await promisify(unzip)(body, { maxOutputLength: limitBytes });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE"
      ? new Refusal(413, `the body unpacks to over the limit of ${limitBytes} bytes`)
      : new Refusal(400, "the body does not match its Content-Encoding");
  }
}

function parserFor(contentType: string): ((body: Buffer) => unknown) | undefined {
  const type = contentType.split(";")[0]?.trim().toLowerCase() ?? "";
  if (type === "application/json") return (body) => (body.length ? parseJson(body) : {});
  if (type === "application/x-www-form-urlencoded") return (body) => parse(body.toString());
  if (type === "application/octet-stream") return (body) => body;
  return type.startsWith("text/") ? (body) => body.toString() : undefined;
}
