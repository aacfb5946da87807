import { createServer } from "node:http";
import type { IncomingMessage } from "node:http";
import { silentLogger, sleep, systemClock, verifyRequest } from "@fnexec/core";
import { BodyReader } from "../body-reader.js";
import { answerFailure, listen, parseJson, pathOf } from "../http-server.js";
import { FETCHER_PORT, PROBE_HOLD_MS } from "../protocol.js";
import type { FetchRequest, SpecializeBody } from "../protocol.js";
import { Refusal } from "../refusal.js";
import { callRuntime } from "./call-runtime.js";
import { verificationKeys } from "./keys.js";
import { checkFetcherOptions } from "./options.js";
import type { StartFetcherOptions } from "./options.js";
import { PodFiles } from "./pod-files.js";
import { writeStateToken } from "./state-token.js";
import { recordWebsocketEvent } from "./websocket-event.js";

const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** A signature covers the body, so anyone can make the fetcher hold one until it is checked. */
const MAX_HELD_BYTES = 4 * MAX_BODY_BYTES;

export interface Fetcher {
  readonly port: number;
  /** What the readiness probe answers. */
  readonly ready: boolean;
  /** The start-up load, if any. After a rejection the fetcher stays up and unready. */
  readonly started: Promise<void>;
  /** Aborts what is being fetched, and resolves when nothing more will be written. */
  stop(): Promise<void>;
}

/** Serves the protocol of Fission's fetcher sidecar. Resolves once it listens. */
export async function startFetcher(options: StartFetcherOptions): Promise<Fetcher> {
  checkFetcherOptions(options);
  const { clock = systemClock, logger = silentLogger, specializeOnStartup } = options;
  const keys = verificationKeys(options.env ?? {});
  const stopping = new AbortController();
  const { signal } = stopping;
  const files = new PodFiles(options, signal);
  const bodies = new BodyReader(MAX_BODY_BYTES, MAX_HELD_BYTES);
  let ready = !specializeOnStartup;
  const startupOver = new AbortController();

  async function specialize(body: Partial<SpecializeBody> | null): Promise<void> {
    if (!body?.LoadReq) throw new Refusal(400, "LoadReq is missing");
    await files.fetch(body.FetchReq);
    await writeStateToken(body.LoadReq, options);
    await callRuntime(body.LoadReq, options, signal);
  }

  async function route(request: IncomingMessage): Promise<void> {
    const { method = "", url = "", headers } = request;
    const path = pathOf(request);
    if (path === "/healthz") return;
    if (path === "/readiness-healthz") {
      await sleep(clock, PROBE_HOLD_MS, startupOver.signal).catch(() => {});
      if (ready) return;
      throw new Refusal(503, "the function is not loaded");
    }

    const body = await bodies.read(request);
    const trusted =
      keys.length === 0 ||
      (path.startsWith("/wsevent/") && isFromThisPod(request)) ||
      verifyRequest(keys, { method, path: url, body }, headers, clock.now());
    if (!trusted) throw new Refusal(401, "");

    if (path === "/wsevent/start") {
      return recordWebsocketEvent("WsConnectionStarted", options, signal);
    }
    if (path === "/wsevent/end") {
      return recordWebsocketEvent("NoActiveConnections", options, signal);
    }
    if (path !== "/specialize" && path !== "/fetch") throw new Refusal(404, `no route ${path}`);
    if (method !== "POST") throw new Refusal(405, `${path} takes only POST`);
    if (path === "/fetch") return files.fetch(parseJson(body) as FetchRequest);
    return specialize(parseJson(body) as SpecializeBody);
  }

  const running = new Set<Promise<unknown>>();
  const track = (work: Promise<unknown>): void => {
    running.add(work);
    void work.finally(() => running.delete(work));
  };
  const server = createServer((request, response) =>
    track(
      route(request).then(
        () => response.end(),
        (error: unknown) => answerFailure(response, error),
      ),
    ),
  );
  const { port, drain } = await listen(server, options.port ?? FETCHER_PORT, options.host);

  async function loadAtStartup(): Promise<void> {
    if (specializeOnStartup) await specialize(specializeOnStartup);
    ready = true;
  }
  const started = loadAtStartup().finally(() => startupOver.abort());
  track(
    started.catch((err: unknown) => {
      if (!signal.aborted) logger.error({ err }, "the function was not loaded at start-up");
    }),
  );

  return {
    port,
    started,
    get ready() {
      return ready;
    },
    async stop() {
      stopping.abort(new Refusal(503, "the fetcher is stopping"));
      server.closeAllConnections();
      await Promise.all([drain(), ...running]);
    },
  };
}

/** The runtime holds no key to sign its websocket reports with, so their address is trusted. */
function isFromThisPod({ socket }: IncomingMessage): boolean {
  // The rest of 127/8 is not trusted: a mesh's proxy delivers outside traffic from 127.0.0.6.
  return ["127.0.0.1", "::ffff:127.0.0.1", "::1"].includes(socket.remoteAddress ?? "");
}
