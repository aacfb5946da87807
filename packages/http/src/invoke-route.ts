import type { IncomingMessage } from "node:http";
import { pipeline } from "node:stream/promises";
import { ReadableStream } from "node:stream/web";
import type { FetchOptions, FunctionClient } from "@fnexec/core";
import { headersForCaller, headersForFunction } from "./forwarded-headers.js";
import { affinityKeyOf, parseInvokeTarget } from "./invoke-target.js";
import type { Route } from "./route.js";

/** Calls the function that the path names after `base`, streaming both ways. */
export function invokeRoute(functions: FunctionClient, base: string): Route {
  return {
    streams: true,
    async answer({ request, response, requestId, signal }, readBody) {
      const { fn, path } = parseInvokeTarget(request.url!.slice(base.length));
      try {
        const answer = await functions.fetch(fn, path, {
          method: request.method,
          headers: headersForFunction(request, requestId),
          body: readBody.length > 0 ? readBody : streamOf(request),
          affinityKey: affinityKeyOf(request),
          requestId,
          signal,
        });
        const headers = headersForCaller([...answer.headers], requestId);
        for (const [name, value] of headers) response.appendHeader(name, value);
        response.writeHead(answer.status);
        if (!answer.body) return void response.end();
        // A stream's first chunk may be far off, and its caller waits for the headers.
        if (!answer.headers.has("content-length")) response.flushHeaders();
        await pipeline(answer.body, response);
      } finally {
        // An upload that nobody read to its end would block the connection.
        request.removeAllListeners("readable").resume();
      }
    },
  };
}

function streamOf(request: IncomingMessage): FetchOptions["body"] {
  const { "content-length": length, "transfer-encoding": encoding } = request.headers;
  if (request.readableEnded || (!encoding && !Number(length))) return undefined;
  // Giving up on the upload must leave the socket open for the answer.
  return ReadableStream.from(request.iterator({ destroyOnReturn: false }));
}
