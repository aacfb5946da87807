import { STATUS_CODES, request as httpRequest } from "node:http";
import type { IncomingMessage } from "node:http";
import { pipeline } from "node:stream";
import type { Duplex } from "node:stream";
import {
  ExecutorError,
  describeObject,
  isExecutorError,
  messageOf,
  toExecutorError,
} from "@fnexec/core";
import type { Clock, FunctionClient, Lease, Timer } from "@fnexec/core";
import { headersOf } from "@fnexec/core/proxy";
import type { HeaderList } from "@fnexec/core/proxy";
import { errorHeadersOf, errorLineOf, statusOf } from "./error-status.js";
import { CLIENT_LEFT, requestIdOf } from "./exchange.js";
import { headersForCaller, headersForFunction } from "./forwarded-headers.js";
import { affinityKeyOf, parseInvokeTarget } from "./invoke-target.js";
import type { InvokeTarget } from "./invoke-target.js";
import { dialPatiently } from "./patient-dial.js";

/** A client must wait for the handshake's answer, so it has no reason to send much before. */
const MAX_EARLY_BYTES = 65_536;
const KEEP_ALIVE_PROBE_MS = 30_000;
const BODILESS = new Set([204, 205, 304]);
const CLOSE = ["Connection", "close"];

export interface Upgrade {
  request: IncomingMessage;
  socket: Duplex;
  /** What the client sent after the request. */
  head: Buffer;
}

/**
 * Joins the client to the function that `rest` names, and holds a lease until the client's socket
 * closes. Resolves to the status that the client was sent, and never rejects.
 */
export async function tunnel(
  functions: FunctionClient,
  rest: string,
  { request, socket, head }: Upgrade,
  clock: Clock,
): Promise<number> {
  const requestId = requestIdOf(request);
  const closed = new AbortController();
  const { signal } = closed;
  socket.on("error", () => socket.destroy()).once("close", () => closed.abort());
  // A client that vanishes without a word would otherwise hold its slot for good.
  request.socket.setKeepAlive(true, KEEP_ALIVE_PROBE_MS);
  const stopHolding = holdEarlyBytes(socket, head);

  try {
    const target = parseInvokeTarget(rest);
    const affinityKey = affinityKeyOf(request);
    const lease = await functions.acquire(target.fn, { signal, requestId, affinityKey });
    if (socket.closed) lease.release();
    else socket.once("close", () => lease.release());

    const headers = headersForFunction(request, requestId);
    const { answer, peer } = await handshake(lease, target, headers, { clock, signal });
    const status = answer.statusCode!;
    if (peer) {
      socket.write(responseHead(status, headersOf(answer).flat()));
      peer.write(stopHolding());
      join(socket, peer);
    } else {
      const passedOn = headersForCaller(headersOf(answer), requestId);
      relay(answer, socket, passedOn.flat(), request.httpVersion !== "1.0");
    }
    return status;
  } catch (cause) {
    if (signal.aborted) return CLIENT_LEFT;
    const error = toExecutorError(cause, "invoke");
    const headers = [...errorHeadersOf(error), "X-Fission-Request-ID", requestId];
    refuse(socket, statusOf(error), headers, errorLineOf(error));
    return statusOf(error);
  }
}

/** Answers an upgrade with a plain response, and closes. `headers` is a flat list. */
export function refuse(socket: Duplex, status: number, headers: string[] = [], text = ""): void {
  const body = Buffer.from(text);
  const own = ["Content-Type", "text/plain; charset=utf-8", "Content-Length", `${body.length}`];
  const head = responseHead(status, [...own, ...headers, ...CLOSE]);
  socket.on("error", () => socket.destroy());
  socket.end(Buffer.concat([head, body]), () => socket.destroy());
}

/** Only a socket that is being read tells when its client leaves. Returns what it read meanwhile. */
function holdEarlyBytes(socket: Duplex, head: Buffer): () => Buffer {
  let held = head;
  const leave = (): void => void socket.destroy();
  const hold = (chunk: Buffer): void => {
    held = Buffer.concat([held, chunk]);
    if (held.length > MAX_EARLY_BYTES) leave();
  };
  socket.on("data", hold).on("end", leave);
  return () => {
    socket.off("data", hold).off("end", leave);
    return held;
  };
}

/** `peer` is set if the function agreed to switch protocols. `signal` also ends a refusal's body. */
async function handshake(
  { address, headers: identity, timeoutMs }: Lease,
  { fn, path }: InvokeTarget,
  forwarded: HeaderList,
  { clock, signal }: { clock: Clock; signal: AbortSignal },
): Promise<{ answer: IncomingMessage; peer?: Duplex }> {
  const own = { ...identity, host: address, connection: "Upgrade", upgrade: "websocket" };
  const headers = [...forwarded, ...Object.entries(own)].flat();
  const details = { object: describeObject("Function", fn), phase: "invoke" } as const;
  let deadline: Timer | undefined;
  try {
    const connection = await dialPatiently(address, clock, signal);
    return await new Promise((resolve, reject) => {
      const request = httpRequest({ createConnection: () => connection, path, headers, signal })
        .on("response", (answer) => resolve({ answer }))
        .on("upgrade", (answer, peer, head) => {
          peer.on("error", () => peer.destroy()).unshift(head);
          resolve({ answer, peer });
        })
        .on("error", reject)
        .end();
      deadline = clock.setTimer(() => {
        const reason = `no answer to the websocket handshake within ${timeoutMs / 1000} s`;
        request.destroy(new ExecutorError(reason, { ...details, code: "timeout" }));
      }, timeoutMs);
    });
  } catch (cause) {
    if (isExecutorError(cause, "timeout")) throw cause;
    const reason = `the handshake with ${address} failed: ${messageOf(cause)}`;
    throw new ExecutorError(reason, { ...details, code: "unreachable", retryable: true, cause });
  } finally {
    deadline?.cancel();
  }
}

/** Streams the function's refusal like any response, and closes. `headers` is a flat list. */
function relay(
  answer: IncomingMessage,
  client: Duplex,
  headers: string[],
  mayChunk: boolean,
): void {
  const status = answer.statusCode!;
  const hasBody = status >= 200 && !BODILESS.has(status);
  // If only the close marked the body's end, one that was cut off would look complete.
  const isChunked = hasBody && mayChunk && answer.headers["content-length"] === undefined;
  const framing = isChunked ? ["Transfer-Encoding", "chunked"] : [];
  const head = responseHead(status, [...headers, ...framing, ...CLOSE]);
  const close = (): void => void client.destroy();
  answer.on("error", close);
  if (!hasBody) return void client.end(head, close);
  client.write(head);
  pipeline(isChunked ? inChunks(answer) : answer, client, close);
}

async function* inChunks(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const data of body) {
    yield Buffer.concat([
      Buffer.from(`${data.length.toString(16)}\r\n`),
      data,
      Buffer.from("\r\n"),
    ]);
  }
  yield Buffer.from("0\r\n\r\n");
}

/** When one side closes, the other gets what is still on its way and is closed too. */
function join(client: Duplex, peer: Duplex): void {
  for (const [from, to] of [
    [client, peer],
    [peer, client],
  ] as const) {
    const close = (): void => void to.end(() => to.destroy());
    from.once("end", close).once("close", close).pipe(to, { end: false });
    if (from.destroyed) close();
  }
}

function responseHead(status: number, headers: string[]): Buffer {
  const lines = headers.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  const statusLine = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}\r\n`;
  return Buffer.from(`${statusLine}${lines.join("")}\r\n`, "latin1");
}
