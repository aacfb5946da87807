import { STATUS_CODES, createServer } from "node:http";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { answerFailure, listen, parseJson, readBody } from "../http-server.js";
import type { Listening } from "../http-server.js";
import { Refusal } from "../refusal.js";
import { FunctionRequest, FunctionResponse, parseBody } from "./context.js";
import { invoke } from "./invoke.js";
import { load } from "./load.js";
import { LoadedFunctions } from "./loaded-functions.js";
import type { RuntimeSettings } from "./settings.js";
import type { WebSockets } from "./websockets.js";

const UID_HEADER = "x-fission-function-uid";
const MAX_LOAD_CALL_BYTES = 64 * 1024 * 1024;

/** Serves Fission's environment protocol. */
export async function startRuntime(settings: RuntimeSettings): Promise<Listening> {
  const functions = new LoadedFunctions();
  let websockets: Promise<WebSockets> | undefined;

  async function route(request: FunctionRequest, response: FunctionResponse): Promise<void> {
    const { method, path } = request;
    if (method === "POST" && (path === "/specialize" || path === "/v2/specialize")) {
      const body = await readBody(request, MAX_LOAD_CALL_BYTES);
      const call = path === "/specialize" ? { filepath: settings.codePath } : parseJson(body);
      await load(functions, call, settings);
      response.status(202).end();
    } else if (functions.generic && path === "/healthz") {
      response.end();
    } else {
      const handler = functions.handlerFor(request.headers[UID_HEADER]);
      await parseBody(request, settings.bodyLimitBytes);
      await invoke(handler, request, response);
    }
  }

  async function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const handler = functions.handlerFor(request.headers[UID_HEADER]);
    websockets ??= import("./websockets.js").then(({ WebSockets }) => new WebSockets(settings));
    (await websockets).accept(handler, request, socket, head);
  }

  const server = createServer(
    {
      IncomingMessage: FunctionRequest,
      ServerResponse: FunctionResponse as typeof import("node:http").ServerResponse,
    },
    (request, response) => {
      route(request as FunctionRequest, response as FunctionResponse).catch((error: unknown) =>
        answerFailure(response, error),
      );
    },
  );
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    upgrade(request, socket, head).catch((error: unknown) => {
      const status = error instanceof Refusal ? error.status : 500;
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n`);
    });
  });

  const { port, drain } = await listen(server, settings.port, settings.host);
  return {
    port,
    async drain() {
      (await websockets)?.close();
      await drain();
    },
  };
}
