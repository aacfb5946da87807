import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { posix } from "node:path";
import { unescape } from "node:querystring";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { ConnectionPool } from "../src/proxy/connection-pool.js";
import { toOutgoingRequest } from "../src/proxy/fetch-request.js";
import { FunctionResponse } from "../src/proxy/function-response.js";
import { pairsOf } from "../src/proxy/headers.js";
import { endToEnd, proxyFetch, renewingAgent } from "../src/proxy/index.js";
import { refuseLoadPath } from "../src/proxy/load-paths.js";
import { ResponseBody } from "../src/proxy/response-body.js";
import { ManualClock } from "../src/testing/index.js";

fc.configureGlobal({ seed: 1 });

describe("load paths", () => {
  /** What one server or another does to a path before it routes. */
  const steps = [
    (path) => (URL.canParse(path, "http://pod") ? new URL(path, "http://pod").pathname : path),
    (path) => unescape(path),
    (path) => posix.normalize(path),
    (path) => path.replaceAll("\\", "/"),
    (path) => path.replace(/;[^/]*/g, ""),
    (path) => path.toLowerCase(),
  ];
  const noise = fc.constantFrom(
    ..."/ / // /. /.. /%2e%2E \\ %2f %5c ; %3b # %3f %09 %20 /a a /v2 /V2".split(" "),
  );
  const word = fc.constantFrom("/specialize", "/SPECIALIZE", "/%73pecialize", "/spe%0acialize");
  const around = fc.array(noise, { maxLength: 4 }).map((parts) => parts.join(""));

  it("are refused in every spelling that some order of steps turns into one", () => {
    let reaching = 0;
    fc.assert(
      fc.property(around, word, around, fc.shuffledSubarray(steps), (before, it, after, order) => {
        const path = `${before}${it}${after}`.replace(/^(?!\/)/, "/");
        const routed = order.reduce((current, step) => step(current), path);
        if (!/^(\/v2)?\/specialize\/?$/.test(routed)) return;
        reaching++;
        expect(() => refuseLoadPath(path)).toThrow("reserved");
      }),
      { numRuns: 5000 },
    );
    expect(reaching).toBeGreaterThan(100);
  });

  it("are not seen in other paths, nor in a query", () => {
    fc.assert(fc.property(fc.webPath(), (path) => refuseLoadPath(`${path}?/../specialize`)));
  });
});

it("makes a valid request line of any method and path, or refuses them", async () => {
  const method = fc.oneof(fc.constantFrom("get", "POST"), fc.string());
  await fc.assert(
    fc.asyncProperty(method, fc.string({ unit: "binary" }), async (method, path) => {
      const line = await toOutgoingRequest(path, { method }).then(
        (it) => `${it.method} ${it.path}`,
        (error) => error.code,
      );
      expect(line).toMatch(/^([!-~]+ \/[!"$-~]*|invalid_request)$/);
    }),
  );
});

it("reads an object of headers as `Headers` does", async () => {
  const name = fc.constantFrom("a", "A", "x-b", "Cookie", "cookie", "constructor", "a b", "");
  const text = fc.string({
    unit: fc.constantFrom("a", "b", " ", "\t", "\n", "é", "€"),
    maxLength: 3,
  });
  const sent = (headers) =>
    toOutgoingRequest("/", { headers }).then(
      (it) => Object.fromEntries(pairsOf(it.headers)),
      (error) => error.code,
    );
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(name, fc.oneof(text, fc.nat())), { maxLength: 3 }),
      async (pairs) => {
        const headers = Object.fromEntries(pairs);
        expect(await sent(headers)).toEqual(await sent(Object.entries(headers)));
      },
    ),
    { numRuns: 500 },
  );
});

it("closes an idle connection that no later request looks at", async () => {
  const server = createServer({ keepAliveTimeout: 0 }, (_, response) => response.end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const clock = new ManualClock(0);
  const head = { method: "GET", path: "/", headers: ["Host", "pod", "Connection", "keep-alive"] };
  const call = new ConnectionPool(clock).open(`127.0.0.1:${server.address().port}`, head, "always");
  call.end().on("response", (response) => response.resume());
  const [[socket]] = await Promise.all([once(server, "connection"), once(call, "close")]);
  expect(call.socket.destroyed).toBe(false);
  await Promise.all([once(socket, "close"), clock.advance(250)]);
});

it("drops exactly the headers that describe the connection", () => {
  const name = fc.constantFrom("x-a", "x-b", "x-c", "accept", "te", "upgrade");
  fc.assert(
    fc.property(fc.array(fc.tuple(name, fc.string())), fc.array(name), (headers, named) => {
      const connection = named.map((it) => ["connection", `close , ${it.toUpperCase()}`]);
      const dropped = ["te", "upgrade", ...named];
      expect(endToEnd([...headers, ...connection])).toEqual(
        headers.filter(([it]) => !dropped.includes(it)),
      );
    }),
  );
});

it("gives a response that behaves as a plain one does, in any order of uses", async () => {
  const uses = {
    text: (it) => it.text(),
    json: (it) => it.json(),
    arrayBuffer: async (it) => [...new Uint8Array(await it.arrayBuffer())],
    blob: async (it) => (await it.blob()).type,
    formData: async (it) => [...(await it.formData())],
    clone: (it) => it.clone().text(),
    rewrap: (it) => new Response(it.body, it).text(),
    inspect: (it) => [it instanceof Response, it.ok, it.bodyUsed, it.body.locked, [...it.headers]],
  };
  const outcomes = async (response, names) => {
    const results = [];
    for (const name of names) {
      results.push(await (async () => uses[name](response))().catch((error) => error.name));
    }
    return results;
  };
  const type = ["Content-Type", "application/x-www-form-urlencoded"];
  const names = fc.array(fc.constantFrom(...Object.keys(uses)), { maxLength: 3 });
  const text = fc.constantFrom("", "a=é", '\ufeff{"a":1}');
  await fc.assert(
    fc.asyncProperty(text, names, async (text, names) => {
      const body = new ResponseBody({ resume() {}, cancel() {} });
      for (const byte of Buffer.from(text)) body.push(Buffer.of(byte));
      body.end();
      expect(await outcomes(new FunctionResponse(201, type, body), names)).toEqual(
        await outcomes(new Response(text, { status: 201, headers: [type] }), names),
      );
    }),
  );
});

it("renews connections to a Service through a caller's own agent", async () => {
  const server = createServer((it, response) => response.end(`${it.socket.remotePort}`));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const [agent, clock] = [renewingAgent(new Agent({ keepAlive: true })), new ManualClock(0)];
  const address = `127.0.0.1:${server.address().port}`;
  const lease = { address, kind: "service", headers: {}, timeoutMs: 1000, release() {}, fail() {} };
  const ports = {
    lease: async () => ({ lease, object: "Function a", dialForMs: 0 }),
    open: (options) => request({ ...options, agent }),
    clock,
  };
  const seen = new Set();
  for (const pauseMs of [0, 1000, 0, 0]) {
    seen.add(await (await proxyFetch(ports, "/", {})).text());
    await clock.advance(pauseMs);
  }
  expect(seen.size).toBe(2);
});
