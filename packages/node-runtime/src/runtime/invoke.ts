import type { OutgoingHttpHeader } from "node:http";
import type { FunctionRequest, FunctionResponse } from "./context.js";
import type { Handler } from "./entry-point.js";

interface Result {
  status?: number;
  body?: unknown;
  headers?: Record<string, OutgoingHttpHeader>;
}

/**
 * Calls a function. One with two parameters answers through `callback(status, body, headers)`, any
 * other by its result. Either may write to `context.response` instead. Never rejects: a failure is
 * logged and answered with a 500 that does not show it.
 */
export async function invoke(
  handler: Handler,
  request: FunctionRequest,
  response: FunctionResponse,
): Promise<void> {
  const fail = (error: unknown): void => {
    console.error("The function failed:", error);
    if (response.writableEnded) return;
    if (response.headersSent) return void response.destroy();
    for (const name of response.getHeaderNames()) response.removeHeader(name);
    response.status(500).send("Internal server error");
  };
  const callback = (status?: number, body?: unknown, headers?: Result["headers"]): void => {
    if (!status || response.headersSent) return;
    try {
      response
        .status(status)
        .set(headers ?? {})
        .send(body);
    } catch (error) {
      fail(error);
    }
  };

  // A function that took the response may answer later. One that did not never will.
  let tookResponse = false;
  const context = {
    request,
    get response() {
      tookResponse = true;
      return response;
    },
  };
  try {
    const callsBack = handler.length > 1;
    const result = await (callsBack ? handler(context, callback) : handler(context));
    if (callsBack || result === response) return;
    const { status, body, headers } = (result ?? {}) as Result;
    if (status || body !== undefined) callback(status ?? 200, body, headers);
    else if (!tookResponse) throw new Error("it must return { status, body, headers }");
  } catch (error) {
    fail(error);
  }
}
