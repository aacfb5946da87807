import { kinds } from "@fnexec/core";
import type { KubeClient } from "@fnexec/core";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { constants, createSecureServer } from "node:http2";
import type { Http2ServerRequest, Http2ServerResponse, SecureServerOptions } from "node:http2";
import net from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { httpProxy, socksProxy } from "./proxies.js";
import { connect, listen, pod, podName, secureServer, selfSigned } from "./stub-server.js";
import { temporaryFolder } from "./stub-server.js";

const { Pod, Lease } = kinds;
const EVENT = `${JSON.stringify({ type: "ADDED", object: pod })}\n`;
const outcome = (call: Promise<unknown>) => call.catch((error: unknown) => error);
const openWatch = (kube: KubeClient, signal?: AbortSignal) =>
  kube.watch(Pod, { resourceVersion: "1", signal })[Symbol.asyncIterator]();

type Handler = (request: Http2ServerRequest, response: Http2ServerResponse) => unknown;

/** Sends one event to a watch and leaves it open. Answers anything else with a pod. */
const answer: Handler = (request, response) =>
  request.url.includes("watch=") ? response.write(EVENT) : response.end(JSON.stringify(pod));

let identity: ReturnType<typeof selfSigned> | undefined;

async function http2Server(handle = answer, options: SecureServerOptions = {}) {
  identity ??= selfSigned("server");
  const requests: Http2ServerRequest[] = [];
  const responses: Http2ServerResponse[] = [];
  const server = createSecureServer({ ...identity, allowHTTP1: true, ...options }, (it, out) => {
    requests.push(it);
    responses.push(out);
    handle(it, out);
  });
  const { port, sockets } = await listen(server);
  const open = () => sockets.filter((socket) => !socket.destroyed).length;
  const url = `https://127.0.0.1:${port}`;
  return { url, port, trust: identity.trust, server, requests, responses, sockets, open };
}

test("watches fill each connection up to the server's limit, and reuse the room of ended ones", async () => {
  const server = await http2Server(answer, { settings: { maxConcurrentStreams: 10 } });
  const { kube } = await connect(server);
  const watches = Array.from({ length: 40 }, () => openWatch(kube));
  await Promise.all(watches.map((watch) => watch.next()));
  expect([server.requests.length, server.sockets.length]).toEqual([40, 4]);
  await Promise.all(watches.slice(0, 15).map(async (watch) => watch.return?.()));
  await expect.poll(() => server.requests.filter(({ stream }) => stream.closed)).toHaveLength(15);
  await Promise.all(Array.from({ length: 15 }, () => openWatch(kube).next()));
  expect(server.sockets).toHaveLength(4);
  kube.close();
  await expect.poll(server.open).toBe(0);
});

test("calls share a connection, carry their bodies, and stay within maxConnections", async () => {
  let [running, most] = [0, 0];
  const server = await http2Server(async (request, response) => {
    most = Math.max(most, ++running);
    const body = await text(request);
    running--;
    response.end(body);
  });
  const { kube, clock } = await connect(server, { maxConnections: 4 });
  const patches = Array.from({ length: 20 }, (_, id) => ({ id, data: "ü".repeat(50_000) }));
  expect(await Promise.all(patches.map((it) => kube.patch(Pod, podName, it)))).toEqual(patches);
  expect([most, server.sockets.length]).toEqual([4, 1]);
  await expect.poll(() => clock.pendingTimers).toBe(0);
});

test("a Lease shares no connection with calls or watches", async () => {
  const server = await http2Server((it, out) => it.url.includes("/leases") && answer(it, out));
  const { kube } = await connect(server, { maxConnections: 1 });
  void outcome(openWatch(kube).next());
  for (let call = 0; call < 5; call++) void outcome(kube.get(Pod, podName));
  await expect.poll(() => server.requests).toHaveLength(2);
  await kube.update(Lease, { metadata: podName, spec: {} });
  expect(server.sockets).toHaveLength(3);
});

test("a watch that is not read holds up no other, and loses nothing", async () => {
  const large = `${JSON.stringify({ type: "ADDED", object: { data: "x".repeat(1 << 20) } })}\n`;
  const server = await http2Server(answer, { maxSessionMemory: 100 });
  const { kube } = await connect(server);
  const slow = openWatch(kube);
  await slow.next();
  // This is more than the window of the whole connection.
  for (let event = 0; event < 20; event++) server.responses[0]!.write(large);
  const { stream } = server.requests[0]!;
  const other = openWatch(kube);
  await other.next();
  for (let event = 0; event < 20; event++) {
    server.responses[1]!.write(large);
    await other.next();
  }
  expect([server.sockets.length, stream.writableLength > 10 << 20]).toEqual([1, true]);
  for (let event = 0; event < 20; event++) expect((await slow.next()).done).toBe(false);
});

test("after GOAWAY, running watches go on and new ones take a new connection", async () => {
  const server = await http2Server();
  const { kube } = await connect(server);
  const old = openWatch(kube);
  await old.next();
  server.requests[0]!.stream.session!.goaway();
  await openWatch(kube).next();
  server.responses[0]!.end(EVENT);
  expect([(await old.next()).done, (await old.next()).done]).toEqual([false, true]);
  await expect.poll(() => [server.sockets.length, server.open()]).toEqual([2, 1]);
});

test("a write that the server refused is sent again, but not for ever", async () => {
  let refusals = 2;
  const server = await http2Server((it, out) =>
    refusals-- > 0 ? it.stream.close(constants.NGHTTP2_REFUSED_STREAM) : answer(it, out),
  );
  const { kube } = await connect(server);
  const create = () => kube.create(Pod, { metadata: podName, spec: { containers: [] } });
  expect(await create()).toEqual(pod);
  refusals = Infinity;
  await expect(create()).rejects.toMatchObject({ code: "unreachable" });
  expect(server.requests).toHaveLength(3 + 5);
});

test("when a connection in use dies, a read is repeated and a guarded write is not", async () => {
  const server = await http2Server((it, out) =>
    it.stream.id === 1 ? answer(it, out) : server.sockets.at(-1)!.destroy(),
  );
  const { kube } = await connect(server);
  await kube.get(Pod, podName);
  expect(await kube.get(Pod, podName)).toEqual(pod);
  const claim = kube.patch(Pod, podName, { metadata: { resourceVersion: "1" } });
  await expect(claim).rejects.toMatchObject({ code: "unreachable" });
  expect(server.requests.map(({ method }) => method)).toEqual(["GET", "GET", "GET", "PATCH"]);
});

test.each<[string, (request: Http2ServerRequest, socket: net.Socket) => unknown]>([
  ["a reset stream", ({ stream }) => stream.destroy(new Error("broken"))],
  ["a closed connection", (_, socket) => socket.destroy()],
])("%s fails a call, and quietly ends a watch", async (_, cut) => {
  const server = await http2Server((it, out) =>
    it.url.includes("watch=")
      ? out.write(`${EVENT}{"type":`)
      : out.write("{}", () => cut(it, server.sockets.at(-1)!)),
  );
  const { kube } = await connect(server);
  const watch = openWatch(kube);
  await watch.next();
  cut(server.requests[0]!, server.sockets[0]!);
  expect((await watch.next()).done).toBe(true);
  await expect(kube.get(Pod, podName)).rejects.toMatchObject({ code: "unreachable" });
});

/** Passes bytes on until `mute` drops those of the connections that exist by then. */
async function lossyRoute(port: number) {
  const route = await listen(
    net.createServer((client) => {
      const upstream = net.connect(port, "127.0.0.1").on("error", () => client.destroy());
      client.pipe(upstream).pipe(client);
    }),
  );
  const mute = () => route.sockets.forEach((socket) => socket.unpipe().resume());
  return { url: `https://127.0.0.1:${route.port}`, mute };
}

test("a quiet watch lasts while pings are answered, and fails when they are not", async () => {
  const server = await http2Server();
  const route = await lossyRoute(server.port);
  const { kube, clock } = await connect({ ...server, url: route.url });
  const watch = openWatch(kube);
  await watch.next();
  const next = outcome(watch.next());
  for (let round = 0; round < 3; round++) {
    const pinged = once(server.requests[0]!.stream.session!, "ping");
    await clock.advance(15_000);
    await pinged;
    // The answer to the ping arrives before that to a later request on another connection.
    await kube.get(Lease, podName);
  }
  expect(server.requests[0]!.stream.closed).toBe(false);
  route.mute();
  await clock.advance(30_000);
  expect(await next).toMatchObject({
    code: "unreachable",
    message: expect.stringMatching(/did not answer a ping/),
  });
  expect((await openWatch(kube).next()).done).toBe(false);
});

test("a call that is given up unanswered does not leave its connection to the next", async () => {
  const server = await http2Server();
  const route = await lossyRoute(server.port);
  const { kube, clock } = await connect({ ...server, url: route.url }, { timeoutMs: 2000 });
  await kube.get(Pod, podName);
  await expect.poll(() => clock.pendingTimers).toBe(0);
  route.mute();
  const lost = outcome(kube.get(Pod, podName));
  await expect.poll(() => clock.pendingTimers).toBe(2);
  await clock.advance(2000);
  expect(await lost).toMatchObject({ code: "timeout" });
  expect(await kube.get(Pod, podName)).toEqual(pod);
});

test("a request that gives up while connecting does not fail those that wait with it", async () => {
  const server = await http2Server();
  const { kube } = await connect(server);
  const caller = new AbortController();
  const first = outcome(kube.get(Pod, podName, { signal: caller.signal }));
  const second = kube.get(Pod, podName);
  server.server.once("connection", () => caller.abort("gave up"));
  expect(await Promise.all([first, second])).toEqual(["gave up", pod]);
});

test("a new certificate gets new connections, and the old ones close when their watches end", async () => {
  const server = await http2Server(answer, { requestCert: true, rejectUnauthorized: false });
  const folder = temporaryFolder();
  const rotate = (name: string) => {
    const { cert, key } = selfSigned(name);
    writeFileSync(join(folder, "pair"), cert + key);
  };
  rotate("old");
  const user = { "client-certificate": "pair", "client-key": "pair" };
  const { kube, clock } = await connect(server, { user, folder });
  const old = openWatch(kube);
  await old.next();
  await kube.get(Pod, podName);
  rotate("new");
  for (let step = 0; step < 12; step++) {
    await clock.advance(5000);
    server.responses[0]!.write(EVENT);
    await old.next();
  }
  await openWatch(kube).next();
  const { subject } = (server.requests.at(-1)!.socket as TLSSocket).getPeerCertificate();
  expect(subject.CN).toBe("new");
  await expect.poll(server.open).toBe(2);
  await old.return?.();
  await expect.poll(server.open).toBe(1);
});

test.each([
  ["http", httpProxy],
  ["socks5", socksProxy],
])(
  "watches share a tunnel through a %s proxy, and still verify the server",
  async (scheme, create) => {
    const server = await http2Server();
    const proxy = await listen(create());
    const cluster = { "proxy-url": `${scheme}://127.0.0.1:${proxy.port}` };
    const { kube } = await connect(server, { cluster });
    await Promise.all(Array.from({ length: 5 }, () => openWatch(kube).next()));
    expect(proxy.sockets).toHaveLength(1);
    const untrusting = await connect({ url: server.url }, { cluster });
    await expect(openWatch(untrusting.kube).next()).rejects.toThrow(/self.signed/);
  },
);

test("each watch has a connection if the server declines HTTP/2, or the option does", async () => {
  const plain = await secureServer((_, out) => out.write(EVENT));
  const capable = await http2Server();
  for (const { kube } of [await connect(plain), await connect(capable, { http2: false })]) {
    await Promise.all(Array.from({ length: 5 }, () => openWatch(kube).next()));
  }
  expect([plain.sockets.length, capable.sockets.length]).toEqual([5, 5]);
});

test("a connection holds the process open only while it is in use", async () => {
  const { kubeconfig } = await connect(await http2Server());
  const program = `
    import { kinds } from "@fnexec/core";
    import { connectKube } from "@fnexec/kube";
    const kube = await connectKube({ kubeconfig: process.argv[1] });
    for (const name of "ab") console.log((await kube.get(kinds.Pod, { namespace: "ns", name })).metadata.uid);`;
  const args = ["--input-type=module", "-e", program, kubeconfig];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 30_000 });
  expect(stdout).toBe("u\nu\n");
});
