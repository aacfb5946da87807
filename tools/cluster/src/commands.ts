import { once } from "node:events";
import { createServer, request } from "node:http";
import type { IncomingMessage, Server } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { messageOf } from "@fnexec/core";

// Tests run in other processes, and other namespaces, than the cluster's owner. They ask it for
// things through a socket file in the cluster's private folder.

export type Commands = Record<string, (argument: string) => Promise<unknown>>;

export async function serveCommands(stateDir: string, commands: Commands): Promise<Server> {
  const server = createServer((incoming, response) => {
    const name = incoming.url?.slice(1) ?? "";
    text(incoming)
      .then(
        (argument) => commands[name]?.(argument) ?? Promise.reject(`This cluster cannot ${name}`),
      )
      .then(
        () => response.end(),
        (error: unknown) => response.writeHead(500).end(messageOf(error)),
      );
  });
  await once(server.listen(join(stateDir, "commands.sock")), "listening");
  return server;
}

export async function sendCommand(stateDir: string, name: string, argument = ""): Promise<void> {
  const socketPath = join(stateDir, "commands.sock");
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ socketPath, method: "POST", path: `/${name}`, agent: false }, resolve)
      .on("error", reject)
      .end(argument);
  });
  const answer = await text(response);
  if (response.statusCode !== 200) throw new Error(answer);
}
