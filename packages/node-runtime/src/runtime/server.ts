import { STATUS_CODES } from "node:http";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import type { Request, Response } from "express";
import { listen, pathOf } from "../http-server.js";
import type { Listening } from "../http-server.js";
import { LOAD_PATH, PROBE_HOLD_MS } from "../protocol.js";
import { Refusal } from "../refusal.js";
import { createExpressServer } from "./express-app.js";
import { invoke } from "./invoke.js";
import { LoadCalls } from "./load-calls.js";
import { LoadedFunctions } from "./loaded-functions.js";
import { BodyParser } from "./request-body.js";
import type { RuntimeSettings } from "./settings.js";
import { warmUp } from "./warm-up.js";
import type { WebSockets } from "./websockets.js";

const UID_HEADER = "x-fission-function-uid";

/** Serves Fission's environment protocol. It listens only once Express is loaded and has run. */
export async function startRuntime(settings: RuntimeSettings): Promise<Listening> {
  const functions = new LoadedFunctions();
  const bodies = new BodyParser(settings.bodyLimitBytes);
  const loadCalls = new LoadCalls(functions, settings);
  let websockets: Promise<WebSockets> | undefined;

  async function route(request: Request, response: Response): Promise<void> {
    // Express's own routing would take `/Specialize/` for a load too.
    const path = pathOf(request);
    if (request.method === "POST" && (path === "/specialize" || path === LOAD_PATH)) {
      await loadCalls.answer(request, response);
    } else if (path === LOAD_PATH && request.method === "GET" && settings.acceptCode) {
      await delay(PROBE_HOLD_MS, undefined, { signal: functions.loaded }).catch(() => {});
      response.status(functions.loaded.aborted ? 200 : 503).end();
    } else if (functions.generic && path === "/healthz") {
      response.end();
    } else {
      const handler = functions.handlerFor(request.headers[UID_HEADER]);
      await bodies.parse(request, response);
      await invoke(handler, request, response);
    }
  }

  async function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const handler = functions.handlerFor(request.headers[UID_HEADER]);
    websockets ??= import("./websockets.js").then(({ WebSockets }) => new WebSockets(settings));
    (await websockets).accept(handler, request, socket, head);
  }

  const server = createExpressServer(route);
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    upgrade(request, socket, head).catch((error: unknown) => {
      const status = error instanceof Refusal ? error.status : 500;
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n`);
    });
  });

  await warmUp();
  const { port, drain } = await listen(server, settings.port, settings.host);
  return {
    port,
    async drain() {
      (await websockets)?.close();
      await drain();
    },
  };
}
