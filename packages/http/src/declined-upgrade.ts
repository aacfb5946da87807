import type { Server } from "node:http";
import { headersOf } from "@fnexec/core/proxy";
import type { Upgrade } from "./websocket-tunnel.js";

/**
 * Serves an upgrade as the plain request that it also is. Clients offer `h2c` unasked, and once a
 * server has an `upgrade` listener, Node sends it every such request with its body unparsed.
 */
export function declineUpgrade(server: Server, { request, socket, head }: Upgrade): void {
  const lines = headersOf(request)
    .filter(([name]) => name !== "upgrade")
    .map(([name, value]) => `${name}: ${value}\r\n`);
  const text = `${request.method} ${request.url} HTTP/${request.httpVersion}\r\n${lines.join("")}\r\n`;
  socket.unshift(Buffer.concat([Buffer.from(text, "latin1"), head]));
  server.emit("encrypted" in socket ? "secureConnection" : "connection", socket);
}
