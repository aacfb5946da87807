import { request } from "node:http";
import type { Agent, IncomingMessage, RequestOptions } from "node:http";
import { ExecutorError, messageOf, onAbort, signRequest, sleep, withSignals } from "@fnexec/core";
import type { Clock, ErrorCode } from "@fnexec/core";
import { quote } from "@fnexec/core/internal";
import { LineSplitter } from "@fnexec/core/internal/pod-access";
import { context, propagation } from "@opentelemetry/api";
import { ERROR_CODE_HEADER, REQUEST_ID_HEADER, isUsableRequestId } from "../wire-names.js";
import type { StreamLine } from "../wire-names.js";

/**
 * A cold start may take minutes, so a call has no deadline. While it waits, its replica is probed
 * this often, and has this long to answer.
 */
const PROBE_MS = 3000;
const MAX_REPLY_BYTES = 1024 * 1024;

export interface ReplicaOptions {
  agent: Agent;
  signingKey: Uint8Array | undefined;
  clock: Clock;
}

export interface PostOptions {
  signal?: AbortSignal;
  requestId?: string;
  /** The call may be repeated, which it is if a kept-alive connection turns out to be closed. */
  isIdempotent?: boolean;
}

/** One executor process, at one URL. */
export class Replica {
  readonly #base: string;
  readonly #options: ReplicaOptions;
  #probe: Promise<boolean> | undefined;

  constructor(url: URL, options: ReplicaOptions) {
    this.#base = url.origin + url.pathname.replace(/\/$/, "");
    this.#options = options;
  }

  /**
   * Resolves to the reply's JSON, if any. Rejects with the executor's own error, with `unreachable`
   * if the replica is down or stops answering probes, or with the signal's reason.
   */
  async post(path: string, json: unknown, options: PostOptions = {}): Promise<unknown> {
    const call = this.#begin(options.signal);
    try {
      const body = await textOf(await this.#post(path, json, call.signal, options));
      return body ? JSON.parse(body) : undefined;
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }

  /** Yields the items of a streamed reply, and fails as `post` does. */
  async *stream<Item>(
    path: string,
    json: unknown,
    signal: AbortSignal,
  ): AsyncGenerator<Item, undefined> {
    const call = this.#begin(signal);
    try {
      const reply = (await this.#post(path, json, call.signal)).setEncoding("utf8");
      const splitter = new LineSplitter(MAX_REPLY_BYTES);
      let isComplete = false;
      for await (const piece of reply as AsyncIterable<string>) {
        for (const text of splitter.push(piece)) {
          signal.throwIfAborted();
          const line = JSON.parse(text) as StreamLine<Item>;
          if ("error" in line) throw new ExecutorError(line.error.reason, line.error);
          if ("item" in line) yield line.item;
          else isComplete = true;
        }
      }
      if (!isComplete) throw new Error("its reply was cut off");
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }

  /** Rejects with `not_leader` unless this replica leads, or fails as `post` does. */
  async assertLeads(signal: AbortSignal): Promise<void> {
    const call = this.#begin(signal);
    try {
      const reply = await this.#send(new URL(`${this.#base}/readyz`), { signal: call.signal });
      const body = await textOf(reply);
      if (reply.statusCode === 503) throw this.#failure("not_leader", "it does not lead");
      if (reply.statusCode !== 200) throw this.#refusal(reply, body);
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }

  /** Probes the replica until `end`. The result's signal aborts if it stops answering. */
  #begin(signal: AbortSignal | undefined) {
    const [finished, stopped] = [new AbortController(), new AbortController()];
    const stopListening = onAbort(signal, () => stopped.abort());
    this.#untilUnresponsive(finished.signal).then(
      () => stopped.abort(),
      () => {},
    );
    return {
      signal: stopped.signal,
      explain: (error: unknown): unknown => {
        if (signal?.aborted) return signal.reason;
        if (error instanceof ExecutorError) return error;
        const reason = stopped.signal.aborted ? "it stopped answering" : messageOf(error);
        return this.#failure("unreachable", reason, error);
      },
      end(): void {
        stopListening();
        finished.abort(null);
      },
    };
  }

  /** Resolves to a successful reply whose body is still to be read. */
  async #post(
    path: string,
    json: unknown,
    signal: AbortSignal,
    { requestId, isIdempotent }: PostOptions = {},
  ): Promise<IncomingMessage> {
    const url = new URL(this.#base + path);
    const body = JSON.stringify(json);
    const { signingKey, clock } = this.#options;
    const signed = { method: "POST", path: url.pathname, body };
    const headers = {
      "content-type": "application/json",
      accept: "application/json",
      ...(isUsableRequestId(requestId) && { [REQUEST_ID_HEADER]: requestId }),
      ...(signingKey && signRequest(signingKey, signed, clock.now())),
    };
    propagation.inject(context.active(), headers);
    const reply = await this.#send(url, { method: "POST", headers, signal }, body, isIdempotent);
    if (reply.statusCode === 200) return reply;

    const text = await textOf(reply);
    if (reply.statusCode !== 404 || reply.headers[ERROR_CODE_HEADER]) {
      throw this.#refusal(reply, text);
    }
    // In the middle of an upgrade, a standby may lack a route that the leader has.
    await this.assertLeads(signal);
    const reason = `it answered 404 to ${path}: it is too old for this call, so upgrade it first`;
    throw this.#failure("invalid_request", reason);
  }

  #send(
    url: URL,
    options: RequestOptions,
    body?: string,
    isIdempotent = false,
  ): Promise<IncomingMessage> {
    const { agent } = this.#options;
    return new Promise((resolve, reject) => {
      const sent = request(url, { ...options, agent }, resolve);
      sent.on("error", (error: NodeJS.ErrnoException) => {
        const wasClosed = sent.reusedSocket && ["ECONNRESET", "EPIPE"].includes(error.code ?? "");
        if (wasClosed && isIdempotent) resolve(this.#send(url, options, body, true));
        else reject(error);
      });
      sent.end(body);
    });
  }

  #refusal({ statusCode: status = 0, headers }: IncomingMessage, body: string): ExecutorError {
    if (headers[ERROR_CODE_HEADER]) {
      const json = JSON.parse(body) as ReturnType<ExecutorError["toJSON"]>;
      return new ExecutorError(json.reason, json);
    }
    if (status === 401) {
      return this.#failure("permission_denied", "it refused us: check authSecret and both clocks");
    }
    // This reply comes from a proxy in front of the executor, or from another server altogether.
    const reason = `it answered ${status} ${quote(body.trim(), 200)}`;
    return this.#failure(status >= 500 ? "unreachable" : "invalid_request", reason);
  }

  #failure(code: ErrorCode, reason: string, cause?: unknown): ExecutorError {
    const details = { object: `Executor ${this.#base}`, retryable: code === "unreachable", cause };
    return new ExecutorError(reason, { code, phase: "lookup", ...details });
  }

  async #untilUnresponsive(signal: AbortSignal): Promise<void> {
    do await sleep(this.#options.clock, PROBE_MS, signal);
    while (await (this.#probe ??= this.#isAlive().finally(() => (this.#probe = undefined))));
  }

  #isAlive(): Promise<boolean> {
    const url = new URL(`${this.#base}/healthz`);
    const deadline = { clock: this.#options.clock, afterMs: PROBE_MS, reason: () => null };
    const probe = async (signal: AbortSignal) => textOf(await this.#send(url, { signal }));
    return withSignals([], probe, deadline).then(
      () => true,
      // A draining replica may have closed its port, and will still answer the calls that it has.
      (error: NodeJS.ErrnoException) => error.code === "ECONNREFUSED",
    );
  }
}

async function textOf(reply: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of reply) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) {
      throw new Error(`its reply is larger than the limit of ${MAX_REPLY_BYTES} bytes`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
