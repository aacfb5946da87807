import {
  KubeError,
  abortable,
  isKubeError,
  messageOf,
  onAbort,
  sleep,
  withSignals,
} from "@fnexec/core";
import type { Clock } from "@fnexec/core";
import type { TokenBucket } from "@fnexec/core/internal";
import { LineSplitter } from "@fnexec/core/internal/pod-access";
import type http from "node:http";
import { finished } from "node:stream";
import type { Login, Session } from "./auth/login.js";
import { TCP_KEEP_ALIVE_MS } from "./connections/agent.js";
import type { LaneName } from "./connections/lanes.js";
import type { Incoming } from "./connections/messages.js";
import type { ServerWarnings } from "./server-warnings.js";
import { parseRetryAfter, parseStatus, statusError } from "./status-error.js";

const MAX_RETRIES = 10;
const DEFAULT_RETRY_AFTER_MS = 1_000;

export interface ApiRequest {
  /** Names the call in errors: `patch Pod default/a`. */
  what: string;
  lane: LaneName;
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: object;
  /** How a `PATCH` is applied. Default: `merge`. */
  patchType?: "merge" | "strategic-merge";
  /** Whether sending it twice has the same effect and reply as sending it once. */
  idempotent?: boolean;
  signal: AbortSignal | undefined;
}

export interface TransportOptions {
  server: URL;
  login: Login;
  clock: Clock;
  timeoutMs: number;
  userAgent: string;
  rateLimit: TokenBucket | undefined;
  warnings: ServerWarnings;
}

/** What another HTTP client needs to reach the API server as this one does. */
export interface Route {
  /** Its URL, with no slash at the end. */
  server: string;
  agent: http.Agent;
  headers: http.OutgoingHttpHeaders;
}

/** Sends a request once. Resolves to nothing if the server agreed to switch protocols. */
type Send<Reply> = (session: Session) => Promise<Incoming | Reply>;

/** HTTP to one API server: deadlines, and the retries that need no help from the caller. */
export class Transport {
  readonly #options: TransportOptions;
  readonly #pathPrefix: string;
  readonly #closing = new AbortController();

  constructor(options: TransportOptions) {
    this.#options = options;
    this.#pathPrefix = options.server.pathname.replace(/\/+$/, "");
  }

  /** Aborts when the client is closed. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Resolves to the parsed reply. */
  async call<T>(request: ApiRequest): Promise<T> {
    const chunks: Buffer[] = [];
    await this.read(request, (chunk) => chunks.push(chunk));
    return parseJson<T>(request.what, Buffer.concat(chunks).toString());
  }

  /** Hands the reply over as it arrives. One deadline covers credentials, retries and the body. */
  read(request: ApiRequest, onChunk: (chunk: Buffer) => void): Promise<void> {
    return this.#withDeadline(request, async (signal) =>
      readBody(await this.#exchange(request, signal), signal, onChunk),
    );
  }

  /**
   * Yields a reply's lines, a batch per network read. The deadline covers its headers only. As in
   * client-go, a stream that the other side cuts has simply ended, since proxies do that to idle
   * ones. Without `mayBeCut` that is a failure. What a line has past `maxLength` is dropped.
   */
  async *lines(
    request: ApiRequest,
    { maxLength = Infinity, mayBeCut = true } = {},
  ): AsyncGenerator<string[]> {
    const response = await this.#withDeadline(request, (signal) => this.#exchange(request, signal));
    // The stream may be quiet for minutes, and Node sets this only on sockets that wait for reuse.
    const socket = response.socket?.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
    const signals = [request.signal, this.#closing.signal];
    const listeners = signals.map((signal) => onAbort(signal, () => response.destroy()));
    try {
      const splitter = new LineSplitter(maxLength);
      for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
        yield splitter.push(chunk);
      }
      yield splitter.end();
    } catch (error) {
      // The response reports every loss as a reset. The socket knows if the peer stopped answering.
      const cause = (socket?.errored ?? error) as NodeJS.ErrnoException;
      const ended =
        (mayBeCut && cause.code === "ECONNRESET") || signals.some((signal) => signal?.aborted);
      if (!ended) throw this.#unreachable(request, cause);
    } finally {
      for (const stopListening of listeners) stopListening();
    }
    for (const signal of signals) signal?.throwIfAborted();
  }

  /**
   * Lets `connect` open a websocket, with the deadline, credentials and errors of any other request.
   * `connect` resolves to the server's response if that is a refusal.
   */
  async upgrade(
    request: ApiRequest,
    connect: (route: Route, signal: AbortSignal) => Promise<Incoming | undefined>,
  ): Promise<void> {
    const server = this.#options.server.origin + this.#pathPrefix;
    const routeOf = ({ lanes, headers }: Session): Route => ({
      server,
      agent: lanes[request.lane].agent,
      headers: { ...headers, "user-agent": this.#options.userAgent },
    });
    const response = await this.#withDeadline(request, (signal) =>
      this.#retrying(request, signal, (session) => connect(routeOf(session), signal)),
    );
    if (!response) return;
    response.destroy();
    const message = `${request.what}: the server, or a proxy before it, does not speak websockets`;
    throw new KubeError("server_error", message, { status: response.statusCode });
  }

  close(): void {
    this.#closing.abort(new KubeError("unreachable", "the Kubernetes client is closed"));
    this.#options.login.close();
  }

  #withDeadline<T>(request: ApiRequest, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { clock, timeoutMs, server, login } = this.#options;
    const reason = (): KubeError => {
      // If the route to the server has silently gone, the idle connections are dead as well.
      login.current?.lanes[request.lane].closeIdle();
      const missing = login.loading ? "no credentials for" : "no answer from";
      const message = `${request.what}: ${missing} ${server.origin} within ${timeoutMs} ms`;
      return new KubeError("timeout", message);
    };
    const attempt = (signal: AbortSignal): Promise<T> =>
      work(signal).catch((error: unknown) => {
        signal.throwIfAborted();
        throw isKubeError(error) ? error : this.#unreachable(request, error);
      });
    const deadline = { clock, afterMs: timeoutMs, reason };
    return withSignals([request.signal, this.#closing.signal], attempt, deadline);
  }

  /** Resolves to a successful response whose body is still to be read. */
  #exchange(request: ApiRequest, signal: AbortSignal): Promise<Incoming> {
    return this.#retrying<never>(request, signal, (session) =>
      this.#send(request, session, signal),
    );
  }

  /** Sends again after a 401, with new credentials, and when the server asks for a later retry. */
  async #retrying<Reply extends undefined>(
    request: ApiRequest,
    signal: AbortSignal,
    send: Send<Reply>,
  ): Promise<Incoming | Reply> {
    const { login, clock, timeoutMs, rateLimit, warnings } = this.#options;
    signal.throwIfAborted();
    const deadlineAt = clock.now() + timeoutMs;
    const waitMs = (request.lane === "calls" && rateLimit?.reserve(clock.now(), timeoutMs)) || 0;
    if (waitMs >= timeoutMs) {
      const message = `${request.what}: too many calls are waiting under the client's qps limit`;
      throw new KubeError("throttled", message, { retryAfterMs: waitMs });
    }
    if (waitMs > 0) await sleep(clock, waitMs, signal);

    let reloaded = false;
    for (let retries = 0; ;) {
      const session = login.current ?? (await abortable(login.reload(), signal));
      const response = await send(session);
      if (!response) return response;
      const { statusCode = 0, headers } = response;
      if (headers.warning) warnings.report(request.what, headers.warning);
      if (statusCode >= 200 && statusCode < 300) return response;

      const chunks: Buffer[] = [];
      await readBody(response, signal, (chunk) => chunks.push(chunk));
      const status = parseStatus(statusCode, Buffer.concat(chunks).toString());
      const error = statusError(request.what, status, headers["retry-after"]);
      if (statusCode === 401 && !reloaded) {
        reloaded = true;
        login.invalidate(session);
        continue;
      }
      const pauseMs = error.retryAfterMs ?? DEFAULT_RETRY_AFTER_MS;
      if (!invitesRetry(response) || ++retries > MAX_RETRIES) throw error;
      if (clock.now() + pauseMs >= deadlineAt) throw error;
      await sleep(clock, pauseMs, signal);
    }
  }

  #send(request: ApiRequest, session: Session, signal: AbortSignal): Promise<Incoming> {
    const { method, patchType = "merge", idempotent = false } = request;
    // With a body that is a string, Node would encode the headers' bytes a second time.
    const body = request.body && Buffer.from(JSON.stringify(request.body));
    const headers: http.OutgoingHttpHeaders = {
      ...session.headers,
      accept: "application/json",
      "user-agent": this.#options.userAgent,
    };
    if (body) {
      headers["content-type"] =
        `application/${method === "PATCH" ? `${patchType}-patch+` : ""}json`;
      headers["content-length"] = body.length;
    }
    const path = this.#pathPrefix + request.path;
    return session.lanes[request.lane].send({ method, path, headers, body, idempotent }, signal);
  }

  #unreachable({ what }: ApiRequest, cause: unknown): KubeError {
    // When every address of a name fails, the error has a code but no message.
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    const message = `${what}: the API server at ${this.#options.server.origin} is unreachable`;
    return new KubeError("unreachable", `${message}: ${reason}`, { cause });
  }
}

function invitesRetry({ statusCode = 0, headers }: Incoming): boolean {
  if (statusCode === 429) return true;
  return statusCode >= 500 && parseRetryAfter(headers["retry-after"]) !== undefined;
}

/** Rejects with what `onChunk` throws. */
function readBody(
  response: Incoming,
  signal: AbortSignal,
  onChunk: (chunk: Buffer) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    response.on("data", (chunk: Buffer) => {
      try {
        onChunk(chunk);
      } catch (error) {
        reject(error);
        response.destroy();
      }
    });
    finished(response, (error) => (error ? reject(error) : resolve()));
    // The signal lives no longer than this call, so the listener need not be removed.
    onAbort(signal, () => {
      response.destroy();
      reject(signal.reason);
    });
  });
}

/** The parser's own error is left out: it quotes the text, which may be a Secret. */
export function parseJson<T>(what: string, text: string): T {
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value === "object" && value !== null) return value as T;
  } catch {
    // Reported below.
  }
  throw new KubeError("server_error", `${what}: the reply is not a JSON object`);
}
