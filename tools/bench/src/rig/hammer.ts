import { connect } from "node:net";
import type { FunctionResource } from "@fnexec/core";
import { tapRecord } from "./router.js";

export interface HammerOptions {
  port: number;
  fn: FunctionResource;
  connections: number;
  durationMs: number;
}

/**
 * Repeats get and unTap on each connection, and resolves to how many pairs were answered. It writes
 * ready-made bytes: Node's HTTP client costs more than the servers do, and could not keep them busy.
 */
export async function hammer(options: HammerOptions): Promise<number> {
  const { port, fn, connections, durationMs } = options;
  const get = post("/v2/getServiceForFunction", fn);
  const unTaps = new Map<string, Buffer>();
  const unTapFor = (address: string): Buffer => {
    if (!unTaps.has(address)) unTaps.set(address, post("/v2/unTapService", tapRecord(fn, address)));
    return unTaps.get(address)!;
  };
  const endAt = performance.now() + durationMs;
  let pairs = 0;
  const loop = (resolve: () => void, reject: (error: Error) => void): void => {
    const socket = connect({ port, host: "127.0.0.1", noDelay: true }).setEncoding("latin1");
    let [sent, reply] = [get, ""];
    socket.on("error", reject).on("close", () => reject(new Error("the server hung up")));
    socket.on("data", (chunk: string) => {
      if (!isComplete((reply += chunk))) return;
      const address = /[\d.]+:8888/.exec(reply)?.[0];
      if (!reply.startsWith("HTTP/1.1 200") || (sent === get && !address)) {
        return void socket.destroy(new Error(`unexpected reply: ${reply}`));
      }
      if (sent !== get) pairs++;
      if (sent !== get && performance.now() > endAt) return void socket.end(resolve);
      [sent, reply] = [sent === get ? unTapFor(address!) : get, ""];
      socket.write(sent);
    });
    socket.write(get);
  };
  await Promise.all(Array.from({ length: connections }, () => new Promise<void>(loop)));
  return pairs;
}

function post(path: string, body: object): Buffer {
  const json = JSON.stringify(body);
  const headers = `Host: executor\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(json)}`;
  return Buffer.from(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n${json}`);
}

function isComplete(reply: string): boolean {
  const headEnd = reply.indexOf("\r\n\r\n");
  if (headEnd < 0) return false;
  const length = /content-length: (\d+)/i.exec(reply)?.[1];
  return length ? reply.length >= headEnd + 4 + Number(length) : reply.endsWith("\r\n0\r\n\r\n");
}
