import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { SpecializeRequest } from "@fnexec/core";
import { MemoryCatalog, createExecutor } from "@fnexec/executor";
import type { ExecutorOptions } from "@fnexec/executor";
import { connectExecutor, createHandler } from "@fnexec/http";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { context, propagation, trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { describe, expect, it, onTestFinished } from "vitest";

const hello = { namespace: "default", name: "hello" };

async function setUp(spec: object, onLoad: (request: SpecializeRequest) => void = () => {}) {
  const cluster = await startLocalCluster({ pods: {} });
  onTestFinished(() => cluster.stop());
  const catalog = new MemoryCatalog();
  catalog.putEnvironment({
    name: "node",
    spec: { version: 3, poolsize: 2, runtime: { image: "x" } },
  });
  catalog.putFunction({ name: "hello", spec: { environment: { name: "node" }, ...spec } });

  return async function startReplica(options: ExecutorOptions = {}) {
    const types = [poolmgr({ specializer: { specialize: async (request) => onLoad(request) } })];
    const executor = createExecutor({ kube: cluster.kube, catalog, types, ...options });
    onTestFinished(() => executor.stop({ drainTimeoutMs: 0 }));
    await executor.start();
    const server = createServer(createHandler({ executor, tracing: true })).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const post = (route: string, body: object, init?: RequestInit) =>
      fetch(`${url}/v2/${route}`, { method: "POST", body: JSON.stringify(body), ...init });
    const state = () => executor.snapshot().functions[0]!;
    return { executor, url, post, state };
  };
}

describe("a real executor behind the handler", () => {
  it("queues at the limit, forgets a router that leaves, and refuses one too many", async () => {
    const { post, state } = await (await setUp({ concurrency: 1 }))({ maxQueued: 1 });
    const get = (init?: RequestInit) => post("getServiceForFunction", { metadata: hello }, init);
    const address = await (await get()).text();

    const leave = new AbortController();
    void get({ signal: leave.signal }).catch(() => {});
    await expect.poll(() => state().waiting).toBe(1);
    const refused = await get();
    expect([refused.status, refused.headers.has("retry-after")]).toEqual([429, false]);
    leave.abort();
    await expect.poll(() => state().waiting).toBe(0);

    const next = get();
    await post("unTapService", { FnExecutorType: "poolmgr", ServiceURL: address });
    expect(await (await next).text()).toBe(address);
  });

  it("carries a router's trace and request id into the load", async () => {
    new NodeTracerProvider().register();
    onTestFinished(() => [context, propagation, trace].forEach((api) => api.disable()));
    const seen: unknown[] = [];
    const startReplica = await setUp({}, ({ requestId }) =>
      seen.push(requestId, trace.getActiveSpan()?.spanContext().traceId),
    );
    const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
    const headers = {
      traceparent: `00-${traceId}-00f067aa0ba902b7-01`,
      "x-fission-request-id": "r1",
    };
    await (await startReplica()).post("getServiceForFunction", { metadata: hello }, { headers });
    expect(seen).toEqual(["r1", traceId]);
  });

  it("gives a client another pod when it cannot dial the first", async () => {
    const pod = createServer((_, response) => response.end("served")).listen(0, "127.0.0.1");
    onTestFinished(() => pod.close().closeAllConnections());
    await once(pod, "listening");
    const closed = createServer().listen(0, "127.0.0.1");
    await once(closed, "listening");
    const ports = [pod.address().port, closed.address().port];
    closed.close();
    const network = { resolve: () => ({ host: "127.0.0.1", port: ports.pop() }) };
    const { url } = await (await setUp({}))({ network });
    const client = connectExecutor({ urls: [url] });
    onTestFinished(() => client.close());
    expect(await (await client.fetch(hello)).text()).toBe("served");
  });

  it("is followed by a client from one leader to the next, to the same pod", async () => {
    const startReplica = await setUp({});
    const elected = (identity: string) => ({ leaderElection: { namespace: "default", identity } });
    const first = await startReplica(elected("first"));
    await expect.poll(() => first.executor.state).toBe("ready");
    const second = await startReplica(elected("second"));
    const client = connectExecutor({ urls: [second.url, first.url] });
    onTestFinished(() => client.close());

    const before = await client.acquire(hello);
    before.release();
    await first.executor.settled();
    const [, after] = await Promise.all([first.executor.stop(), client.acquire(hello)]);
    expect([after.address, second.executor.state]).toEqual([before.address, "ready"]);
  });
});
