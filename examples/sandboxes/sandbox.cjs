// The program in each pod: it is opened once, for one workspace, and then keeps that one's notes.
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");

let workspace;
const notes = [];

async function answer(request) {
  const body = await text(request);
  if (request.url === "/open") {
    workspace ??= body;
    return [workspace === body ? 200 : 409, {}];
  }
  if (workspace === undefined) return [503, {}];
  if (request.method === "POST") notes.push(body);
  return [200, { workspace, pod: process.env.HOSTNAME, notes }];
}

createServer((request, response) => {
  answer(request).then(
    ([status, body]) => response.writeHead(status).end(JSON.stringify(body)),
    () => response.destroy(),
  );
}).listen(process.env.PORT ?? 8888, process.env.HOST);
