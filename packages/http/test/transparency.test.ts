import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { invocation, rawConnection, rawRequest, serveFunction } from "./fixtures.js";

/** A function that answers with exactly these bytes. */
const answering = (bytes: string) => serveFunction(({ socket }) => socket.write(bytes, "latin1"));
const UTF8_BYTES = Buffer.from("résumé.pdf").toString("latin1");

describe("the invoke route passes on", () => {
  it.each([
    ["Content-Length: 2", "hi"],
    ["Transfer-Encoding: chunked", "2\r\nhi\r\n0\r\n\r\n"],
  ])("bytes above 0x7f both ways, with %s", async (framing, body) => {
    const headers = `${framing}\r\nContent-Disposition: ${UTF8_BYTES}`;
    const { pod, url } = await answering(`HTTP/1.1 200 Tr\xe8s bien\r\n${headers}\r\n\r\n${body}`);
    const client = rawConnection(url, invocation("POST", "/", headers));
    const [seen] = await once(pod.server, "request");
    expect(seen.headers["content-disposition"]).toBe(UTF8_BYTES);
    await expect.poll(() => client.received).toContain("hi");
    expect(client.received).toContain("200 Tr\xe8s bien\r\n");
    expect(client.received).toContain(`Content-Disposition: ${UTF8_BYTES}\r\n`);
  });

  it("trailers both ways, but none that a header could not be", async () => {
    const { base } = await serveFunction((incoming, response) => {
      incoming.resume().on("end", () => {
        response.writeHead(200, { trailer: "x-saw" }).write("body");
        const saw = JSON.stringify([incoming.headers.trailer, incoming.trailers]);
        response.addTrailers({ "x-saw": saw, "x-fnexec-error": "internal" });
        response.end();
      });
    });
    const call = request(`${base}/f`, { method: "POST", headers: { trailer: "x-sum" } });
    call.write("body");
    call.addTrailers({ "x-sum": "1", "x-fission-function-name": "other" });
    const [reply] = await once(call.end(), "response");
    expect([await text(reply), reply.headers.trailer]).toEqual(["body", "x-saw"]);
    expect(reply.trailers).toEqual({ "x-saw": '["x-sum",{"x-sum":"1"}]' });
  });

  it.each([
    ["GET", "205 Reset Content\r\nContent-Length: 2\r\n\r\nhi", 205, "hi"],
    ["GET", "304 Not Modified\r\nContent-Length: 2\r\n\r\n", 304, ""],
    ["HEAD", "200 OK\r\nContent-Length: 2\r\nTrailer: a\r\n\r\n", 200, ""],
    ["GET", "100 Continue\r\n\r\nHTTP/1.1 799 \x01\r\nContent-Length: 2\r\n\r\nhi", 799, "hi"],
  ])("the answer to a %s that is %j", async (method, answer, status, body) => {
    const { base, executor } = await answering(`HTTP/1.1 ${answer}`);
    const headers = { "content-length": "2" };
    expect(await rawRequest(`${base}/f`, { method })).toMatchObject({ status, body, headers });
    expect(executor.slotsOut).toBe(0);
  });

  it("early hints", async () => {
    const link = "</a.css>; rel=preload";
    const { base } = await serveFunction((_it, response) => response.writeEarlyHints({ link }));
    const call = request(`${base}/f`).on("error", () => {});
    expect(await once(call.end(), "information")).toMatchObject([
      { statusCode: 103, headers: { link } },
    ]);
  });

  it("large headers, and names the limit past it", async () => {
    const { base } = await serveFunction(({ url }, response) =>
      response.setHeader("x-large", "x".repeat(Number(url!.slice(2)))).end(),
    );
    const { headers } = await rawRequest(`${base}/f?200000`, { maxHeaderSize: 1 << 20 });
    expect(headers["x-large"]).toHaveLength(200_000);
    expect(await rawRequest(`${base}/f?300000`, {})).toMatchObject({
      status: 502,
      body: expect.stringContaining("limit of 262144 bytes"),
    });
  });

  it("a refusal that the function sends during an upload, before it hangs up", async () => {
    const { url, executor } = await serveFunction(({ socket }) => {
      socket.write("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno");
      socket.destroy();
    });
    for (let turn = 0; turn < 5; turn++) {
      const client = rawConnection(url, invocation("POST", "/", `Content-Length: ${4 << 20}`));
      client.write(Buffer.alloc(4 << 20));
      await expect.poll(() => client.received, { interval: 5 }).toMatch(/\r\n\r\n./s);
      expect(client.received).toMatch(/^HTTP\/1.1 413.*no$/s);
    }
    expect([executor.slotsOut, executor.faults]).toEqual([0, []]);
  });

  it("a body's length, also when Connection names it", async () => {
    const { url } = await serveFunction((incoming, response) => incoming.pipe(response));
    const head = invocation("GET", "/", "Connection: content-length", "Content-Length: 4");
    const client = rawConnection(url, `${head}body`);
    await expect.poll(() => client.received).toContain("body");
  });

  it("bodies that arrived with their heads, and ends their requests", async () => {
    const { server, url } = await serveFunction((incoming, response) => incoming.pipe(response));
    let ended = 0;
    server.on("request", (incoming) => incoming.on("end", () => ended++));
    const post = (body: string) => invocation("POST", "/", "Content-Length: 3") + body;
    const client = rawConnection(url, post("<a>") + post("<b>"));
    await expect.poll(() => [client.received.match(/<.>/g), ended]).toEqual([["<a>", "<b>"], 2]);
  });

  it("a response beside the headers that the app's middleware has set", async () => {
    const { server, base } = await serveFunction((_it, response) =>
      response.setHeader("set-cookie", ["b=2", "c=3"]).end(),
    );
    server.prependListener("request", (_it, response) => response.setHeader("set-cookie", "a=1"));
    expect((await fetch(`${base}/f`)).headers.getSetCookie()).toEqual(["a=1", "b=2", "c=3"]);
  });

  it("the response to a client that has half-closed, whose server stays as it was", async () => {
    const { server, pod, url } = await serveFunction();
    const halfClosed = once(server, "connection").then(([socket]) => once(socket, "end"));
    const client = rawConnection(url, invocation("GET")).end();
    const [[, answer]] = await Promise.all([once(pod.server, "request"), halfClosed]);
    answer.end("all of it");
    await once(client, "close");
    expect(client.received).toMatch(/HTTP\/1.1 200 .*all of it$/s);
    expect(server.httpAllowHalfOpen).toBe(false);
  });
});
