// These load generators write ready-made bytes. Node's HTTP client costs more than the servers do,
// and could not keep them busy.
import { connect } from "node:net";
import type { FunctionResource } from "@fnexec/core";
import { tapRecord } from "./router.js";

const CONNECTIONS = 32;

/** One connection's requests. It is given each reply, and returns when it has no more to ask. */
type Dialogue = () => Generator<Buffer, void, string>;

/** Repeats get and unTap on each connection, and resolves to how many pairs were answered. */
export async function repeatGetAndUnTap(
  port: number,
  fn: FunctionResource,
  durationMs: number,
): Promise<number> {
  const get = requestBytes("/v2/getServiceForFunction", fn);
  const unTaps = new Map<string, Buffer>();
  const endAt = performance.now() + durationMs;
  let pairs = 0;
  await hammer(port, function* () {
    for (; performance.now() < endAt; pairs++) {
      const reply = yield get;
      const address = /[\d.]+:8888/.exec(reply)?.[0];
      if (!address) throw new Error(`unexpected reply: ${reply}`);
      if (!unTaps.has(address)) {
        unTaps.set(address, requestBytes("/v2/unTapService", tapRecord(fn, address)));
      }
      yield unTaps.get(address)!;
    }
  });
  return pairs;
}

/** Sends a request `count` times in all. Rejects unless every reply holds the `expected` text. */
export function repeatRequest(
  port: number,
  request: Buffer,
  { count, expected }: { count: number; expected: string },
): Promise<void> {
  let left = count;
  return hammer(port, function* () {
    while (left-- > 0) {
      const reply = yield request;
      if (!reply.includes(expected)) throw new Error(`unexpected reply: ${reply}`);
    }
  });
}

/** A POST of `body` as JSON, or without a body a GET. */
export function requestBytes(path: string, body?: object, headers: string[] = []): Buffer {
  const json = body ? JSON.stringify(body) : "";
  const lines = [`${body ? "POST" : "GET"} ${path} HTTP/1.1`, "Host: executor", ...headers];
  if (body) {
    lines.push("Content-Type: application/json", `Content-Length: ${Buffer.byteLength(json)}`);
  }
  return Buffer.from(`${lines.join("\r\n")}\r\n\r\n${json}`);
}

async function hammer(port: number, dialogue: Dialogue): Promise<void> {
  await Promise.all(Array.from({ length: CONNECTIONS }, () => converse(port, dialogue())));
}

/** Rejects if a reply's status is not 200. */
function converse(port: number, requests: ReturnType<Dialogue>): Promise<void> {
  return new Promise((resolve, reject) => {
    const socket = connect({ port, host: "127.0.0.1", noDelay: true }).setEncoding("latin1");
    let reply = "";
    const sendNext = (): void => {
      const { done, value } = requests.next(reply);
      reply = "";
      if (done) socket.end(resolve);
      else socket.write(value);
    };
    socket.on("error", reject).on("close", () => reject(new Error("the server hung up")));
    socket.on("data", (chunk: string) => {
      reply += chunk;
      if (!isComplete(reply)) return;
      try {
        if (!reply.startsWith("HTTP/1.1 200")) throw new Error(`unexpected reply: ${reply}`);
        sendNext();
      } catch (error) {
        socket.destroy(error as Error);
      }
    });
    sendNext();
  });
}

function isComplete(reply: string): boolean {
  const headEnd = reply.indexOf("\r\n\r\n");
  if (headEnd < 0) return false;
  const length = /content-length: (\d+)/i.exec(reply)?.[1];
  return length ? reply.length >= headEnd + 4 + Number(length) : reply.endsWith("\r\n0\r\n\r\n");
}
