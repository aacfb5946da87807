import { kinds, silentLogger } from "@fnexec/core";
import { execFile } from "node:child_process";
import type http from "node:http";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { httpProxy, socksProxy } from "./proxies.js";
import { connect, listen, pod, podName, reply, selfSigned, stubServer } from "./stub-server.js";

const { Pod } = kinds;
const outcome = (call: Promise<unknown>) => call.catch((error: unknown) => error);

test("50 calls in a row use one connection", async () => {
  const identity = selfSigned("server");
  const server = await stubServer(undefined, identity);
  const { kube, clock } = await connect(server, { cluster: identity.trust });
  for (let call = 0; call < 50; call++) await kube.patch(Pod, podName, {});
  expect(server.sockets).toHaveLength(1);
  expect(clock.pendingTimers).toBe(0);
});

test("a burst stays within maxConnections", async () => {
  const server = await stubServer();
  const { kube } = await connect(server, { maxConnections: 4 });
  await Promise.all(Array.from({ length: 40 }, () => kube.get(Pod, podName)));
  expect(server.sockets).toHaveLength(4);
});

test.each([
  ["before its headers", () => {}],
  ["within its body", (out: http.ServerResponse) => out.write("{")],
])("a server that falls mute %s is given up at the deadline", async (_, answer) => {
  const server = await stubServer((_, out) => answer(out));
  const { kube, clock } = await connect(server, { timeoutMs: 5_000 });
  const call = outcome(kube.get(Pod, podName));
  await expect.poll(() => server.requests).toHaveLength(1);
  await clock.advance(5_000);
  const message = `get Pod ns/a: no answer from ${server.url} within 5000 ms`;
  expect(await call).toMatchObject({ code: "timeout", message });
  await expect.poll(() => server.sockets[0]?.destroyed).toBe(true);
});

test.each([429, 500, 503])("a %i is retried after Retry-After, and not before", async (status) => {
  const sentAt: number[] = [];
  const server = await stubServer((_, out) => {
    if (sentAt.push(clock.now()) === 1) reply(out, {}, status, { "retry-after": "3" });
    else reply(out, pod);
  });
  const { kube, clock } = await connect(server);
  const call = kube.create(Pod, { metadata: podName, spec: { containers: [] } });
  await expect.poll(() => clock.pendingTimers).toBe(2);
  await clock.advance(2_999);
  expect(clock.pendingTimers).toBe(2);
  await clock.advance(1);
  expect(await call).toEqual(pod);
  expect(sentAt[1]! - sentAt[0]!).toBe(3_000);
});

test("a Retry-After beyond the deadline is handed to the caller at once", async () => {
  const server = await stubServer((_, out) => reply(out, {}, 429, { "retry-after": "60" }));
  const { kube } = await connect(server);
  const expected = { code: "throttled", retryAfterMs: 60_000 };
  await expect(kube.get(Pod, podName)).rejects.toMatchObject(expected);
});

test("qps spaces the calls after a burst, and refuses those that would miss their deadline", async () => {
  const server = await stubServer();
  const { kube, clock } = await connect(server, { qps: 1, burst: 2, timeoutMs: 1_500 });
  const [first, second, third, fourth] = [1, 2, 3, 4].map(() => outcome(kube.get(Pod, podName)));
  expect(await Promise.all([first, second, fourth])).toMatchObject([
    pod,
    pod,
    { code: "throttled" },
  ]);
  expect(server.requests).toHaveLength(2);
  await clock.advance(1_000);
  expect(await third).toEqual(pod);
});

test.each([{ qps: 1, burst: 1 }, { maxConnections: 1 }])(
  "Lease calls wait behind no other call, under %j",
  async (limit) => {
    const server = await stubServer(({ path }, out) => path.includes("/leases") && reply(out, pod));
    const { kube } = await connect(server, limit);
    for (let call = 0; call < 50; call++) void outcome(kube.get(Pod, podName));
    await expect.poll(() => server.requests).toHaveLength(1);
    const lease = { metadata: podName, spec: {} };
    await kube.get(kinds.Lease, podName);
    await kube.create(kinds.Lease, lease);
    await kube.update(kinds.Lease, lease);
    await kube.patch(kinds.Lease, podName, {});
    expect(server.requests.filter(({ path }) => path.includes("/pods"))).toHaveLength(1);
  },
);

test("each of the server's warnings is logged once, from a refusal too", async () => {
  const warning = ['299 - "violates \\"restricted\\", twice"', '299 - "deprecated"'];
  const server = await stubServer(({ method }, out) =>
    method === "GET"
      ? reply(out, pod, 200, { warning })
      : reply(out, {}, 403, { warning: '299 - "refused"' }),
  );
  const logger = { ...silentLogger, warn: vi.fn() };
  const { kube } = await connect(server, { logger });
  await kube.get(Pod, podName);
  await kube.get(Pod, podName);
  await outcome(kube.delete(Pod, podName));
  expect(logger.warn.mock.calls.map(([fields]) => fields)).toEqual([
    { call: "get Pod ns/a", warning: 'violates "restricted", twice' },
    { call: "get Pod ns/a", warning: "deprecated" },
    { call: "delete Pod ns/a", warning: "refused" },
  ]);
});

test("when a reused connection dies, a read is repeated and a guarded write is not", async () => {
  const used = new Set<unknown>();
  const server = await stubServer(({ socket }, out) => {
    if (used.has(socket)) socket.destroy();
    else reply(out, pod);
    used.add(socket);
  });
  const { kube } = await connect(server);
  await kube.get(Pod, podName);
  expect(await kube.get(Pod, podName)).toEqual(pod);
  const claim = kube.patch(Pod, podName, { metadata: { resourceVersion: "1" } });
  await expect(claim).rejects.toMatchObject({ code: "unreachable" });
  expect(server.requests.map(({ method }) => method)).toEqual(["GET", "GET", "GET", "PATCH"]);
});

test("a server that is down is unreachable, by name and cause", async () => {
  const server = await stubServer();
  server.server.close();
  const { kube } = await connect(server);
  const message = expect.stringMatching(`${server.url} is unreachable: .*ECONNREFUSED`);
  await expect(kube.get(Pod, podName)).rejects.toMatchObject({ code: "unreachable", message });
});

test("abort and close end pending calls and their connections", async () => {
  const server = await stubServer(() => {});
  const { kube, clock } = await connect(server);
  const caller = new AbortController();
  const aborted = outcome(kube.get(Pod, podName, { signal: caller.signal }));
  const closed = outcome(kube.get(Pod, podName));
  await expect.poll(() => server.requests).toHaveLength(2);
  caller.abort("gave up");
  expect(await aborted).toBe("gave up");
  kube.close();
  expect(await closed).toMatchObject({ code: "unreachable" });
  await expect(kube.get(Pod, podName)).rejects.toThrow("closed");
  await expect.poll(() => server.sockets.every((socket) => socket.destroyed)).toBe(true);
  expect(clock.pendingTimers).toBe(0);
});

test("a program that never closes its client exits, without having loaded the large library", async () => {
  const { kubeconfig } = await connect(await stubServer());
  const program = `
    import { kinds } from "@fnexec/core";
    import { connectKube } from "@fnexec/kube";
    import { createRequire } from "node:module";
    const kube = await connectKube({ kubeconfig: process.argv[1] });
    const pod = await kube.get(kinds.Pod, { namespace: "ns", name: "a" });
    const loaded = Object.keys(createRequire(import.meta.url).cache);
    console.log(pod.metadata.uid, loaded.some((file) => /form-data|hpagent/.test(file)));`;
  const args = ["--input-type=module", "-e", program, kubeconfig];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 30_000 });
  expect(stdout).toBe("u false\n");
});

test.each([
  ["http", httpProxy],
  ["socks5", socksProxy],
])(
  "calls share one tunnel through a %s proxy, and still verify the server",
  async (scheme, create) => {
    const identity = selfSigned("server");
    const server = await stubServer(undefined, identity);
    const proxy = await listen(create());
    const via = { "proxy-url": `${scheme}://127.0.0.1:${proxy.port}` };
    const { kube } = await connect(server, { cluster: { ...identity.trust, ...via } });
    for (let call = 0; call < 5; call++) expect(await kube.get(Pod, podName)).toEqual(pod);
    expect(proxy.sockets).toHaveLength(1);
    const untrusting = await connect(server, { cluster: via });
    await expect(untrusting.kube.get(Pod, podName)).rejects.toThrow(/self.signed/);
  },
);
