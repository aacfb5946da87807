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
import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { closeIdleSockets } from "./agents.js";
import type { Login, Session } from "./login.js";
import type { RateLimit } from "./rate-limit.js";
import { parseStatus, statusError } from "./status-error.js";

const MAX_THROTTLED_RETRIES = 10;
const DEFAULT_RETRY_AFTER_MS = 1_000;

export interface ApiRequest {
  /** Names the call in errors: `patch Pod default/a`. */
  what: string;
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: object;
  /** Whether sending it twice has the effect and the answer of sending it once. */
  repeatable?: boolean;
  signal: AbortSignal | undefined;
}

export interface TransportOptions {
  server: URL;
  login: Login;
  clock: Clock;
  timeoutMs: number;
  userAgent: string;
  rateLimit: RateLimit | undefined;
}

type Pool = keyof Session["agents"];

/** HTTP to one API server: deadlines, and the retries that need no help from the caller. */
export class Transport {
  readonly #options: TransportOptions;
  readonly #target: http.RequestOptions;
  readonly #pathPrefix: string;
  readonly #closing = new AbortController();

  constructor(options: TransportOptions) {
    const { protocol, hostname, port } = urlToHttpOptions(options.server);
    this.#options = options;
    this.#target = { protocol, hostname, port };
    this.#pathPrefix = options.server.pathname.replace(/\/+$/, "");
  }

  /** Resolves to the parsed reply. One deadline covers credentials, retries and the whole body. */
  call<T>(request: ApiRequest): Promise<T> {
    return this.#withDeadline(request, async (signal) => {
      const response = await this.#exchange(request, "calls", signal);
      return parseJson<T>(request.what, await readBody(response, signal));
    });
  }

  /** Yields a reply's lines, a batch per network read. The deadline covers its headers only. */
  async *lines(request: ApiRequest): AsyncGenerator<string[]> {
    const response = await this.#withDeadline(request, (signal) =>
      this.#exchange(request, "watches", signal),
    );
    const signals = [request.signal, this.#closing.signal];
    const listeners = signals.map((signal) => onAbort(signal, () => response.destroy()));
    try {
      let partial = "";
      for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
        const lines = chunk.split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop()!;
        yield lines;
      }
      yield [partial];
    } catch (error) {
      if (!signals.some((signal) => signal?.aborted)) throw this.#unreachable(request, error);
    } finally {
      for (const stopListening of listeners) stopListening();
    }
    for (const signal of signals) signal?.throwIfAborted();
  }

  close(): void {
    this.#closing.abort(new KubeError("unreachable", "the Kubernetes client is closed"));
    this.#options.login.close();
  }

  #withDeadline<T>(request: ApiRequest, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { clock, timeoutMs, server, login } = this.#options;
    const reason = (): KubeError => {
      const session = login.current;
      // If the route to the server has silently gone, the idle connections are dead as well.
      if (session) closeIdleSockets(session.agents.calls);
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
  async #exchange(
    request: ApiRequest,
    pool: Pool,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    const { login, clock, timeoutMs, rateLimit } = this.#options;
    signal.throwIfAborted();
    const deadlineAt = clock.now() + timeoutMs;
    const waitMs = (pool === "calls" && rateLimit?.reserve(clock.now(), timeoutMs)) || 0;
    if (waitMs >= timeoutMs) {
      const message = `${request.what}: too many calls are waiting under the client's qps limit`;
      throw new KubeError("throttled", message, { retryAfterMs: waitMs });
    }
    if (waitMs > 0) await sleep(clock, waitMs, signal);

    let reloaded = false;
    for (let throttled = 0; ;) {
      const session = login.current ?? (await abortable(login.reload(), signal));
      const response = await this.#send(request, session, pool, signal);
      const { statusCode = 0, headers } = response;
      if (statusCode >= 200 && statusCode < 300) return response;
      const status = parseStatus(statusCode, await readBody(response, signal));
      const error = statusError(request.what, status, headers["retry-after"]);
      if (statusCode === 401 && !reloaded) {
        reloaded = true;
        login.refuse(session);
        continue;
      }
      const pauseMs = error.retryAfterMs ?? DEFAULT_RETRY_AFTER_MS;
      if (statusCode !== 429 || ++throttled > MAX_THROTTLED_RETRIES) throw error;
      if (clock.now() + pauseMs >= deadlineAt) throw error;
      await sleep(clock, pauseMs, signal);
    }
  }

  #send(
    request: ApiRequest,
    session: Session,
    pool: Pool,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    signal.throwIfAborted();
    const { method } = request;
    const body = request.body && JSON.stringify(request.body);
    const headers: http.OutgoingHttpHeaders = {
      ...session.headers,
      accept: "application/json",
      "user-agent": this.#options.userAgent,
    };
    if (body) {
      headers["content-type"] = `application/${method === "PATCH" ? "merge-patch+" : ""}json`;
      headers["content-length"] = Buffer.byteLength(body);
    }
    const agent = session.agents[pool];
    const options = { ...this.#target, method, path: this.#pathPrefix + request.path, headers };
    const protocol = this.#target.protocol === "https:" ? https : http;
    let outgoing: http.ClientRequest;
    const answered = new Promise<http.IncomingMessage>((resolve, reject) => {
      outgoing = protocol.request({ ...options, agent }, resolve).on("error", reject);
      outgoing.end(body);
    });
    return abortable(answered, signal).catch((error: NodeJS.ErrnoException) => {
      outgoing?.destroy();
      // The server closed an idle connection as we used it. With EPIPE, it never got the request.
      const safe = error?.code === "EPIPE" || (error?.code === "ECONNRESET" && request.repeatable);
      if (!safe || !outgoing.reusedSocket) throw error;
      closeIdleSockets(agent);
      return this.#send(request, session, pool, signal);
    });
  }

  #unreachable({ what }: ApiRequest, cause: unknown): KubeError {
    // When every address of a name fails, the error has a code but no message.
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    const message = `${what}: the API server at ${this.#options.server.origin} is unreachable`;
    return new KubeError("unreachable", `${message}: ${reason}`, { cause });
  }
}

function readBody(response: http.IncomingMessage, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
    response.on("error", reject);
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
