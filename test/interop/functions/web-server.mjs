import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { hostname } from "node:os";

const MOUNTED = "/secrets/app/login/WORD";

const { WORD: secret, PLAIN: plain } = process.env;
const file = existsSync(MOUNTED) ? readFileSync(MOUNTED, "utf8") : undefined;
const answer = { version: process.argv[2], pod: hostname(), secret, plain, file };

createServer((request, response) => {
  const workMs = Number(new URL(request.url, "http://pod").searchParams.get("workMs"));
  setTimeout(() => response.end(JSON.stringify(answer)), workMs);
}).listen(8888);
process.on("SIGTERM", () => process.exit(0));
