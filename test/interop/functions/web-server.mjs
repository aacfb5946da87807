import { createServer } from "node:http";
import { hostname } from "node:os";

const answer = { version: process.argv[2], pod: hostname(), secret: process.env.WORD };

createServer((request, response) => {
  const workMs = Number(new URL(request.url, "http://pod").searchParams.get("workMs"));
  setTimeout(() => response.end(JSON.stringify(answer)), workMs);
}).listen(8888);
process.on("SIGTERM", () => process.exit(0));
