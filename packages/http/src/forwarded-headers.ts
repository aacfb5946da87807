import type { IncomingMessage } from "node:http";
import { endToEnd, headersOf } from "@fnexec/core/proxy";
import type { HeaderList } from "@fnexec/core/proxy";
import { AFFINITY_HEADER, ERROR_CODE_HEADER, REQUEST_ID_HEADER } from "./wire-names.js";

/** A function must not see a signature that it could replay, nor a caller choose its identity. */
const NOT_FROM_CALLERS = /^(host|expect|x-fission-(auth-.*|function-.*))$/;

/** What a function is told of a request that came in on the invoke route. */
export function headersForFunction(request: IncomingMessage, requestId: string): HeaderList {
  const { "x-forwarded-for": earlier, "x-forwarded-host": host } = request.headers;
  const ours: Record<string, string | undefined> = {
    [REQUEST_ID_HEADER]: requestId,
    [AFFINITY_HEADER]: undefined,
    "x-fission-full-url": request.url,
    "x-forwarded-for": [earlier ?? [], request.socket.remoteAddress ?? []].flat().join(", "),
    "x-forwarded-host": host?.toString() ?? request.headers.host,
  };
  const headers = endToEnd(headersOf(request)).filter(
    ([name]) => !Object.hasOwn(ours, name) && !NOT_FROM_CALLERS.test(name),
  );
  for (const [name, value] of Object.entries(ours)) if (value) headers.push([name, value]);
  return headers;
}

/** What a caller is told of a function's response, which must not pass for the executor's failure. */
export function headersForCaller(answered: HeaderList, requestId: string): HeaderList {
  const headers = endToEnd(answered).filter(
    ([name]) => name !== REQUEST_ID_HEADER && name !== ERROR_CODE_HEADER,
  );
  return [...headers, [REQUEST_ID_HEADER, requestId]];
}
