// This program is a plain streaming proxy on node:http, with keep-alive.
// Its arguments are its own port, and the address to which it sends every request.
import { Agent, createServer, request } from "node:http";

const [host, port] = process.argv[3]!.split(":");
const agent = new Agent({ keepAlive: true });

createServer((incoming, response) => {
  const { method, url: path, headers } = incoming;
  const outgoing = request({ host, port, agent, method, path, headers }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode!, answer.headers));
  });
  incoming.pipe(outgoing.on("error", () => response.destroy()));
}).listen(Number(process.argv[2]), "127.0.0.1");
