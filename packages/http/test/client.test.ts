import { once } from "node:events";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { ExecutorError } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { connectExecutor } from "../src/index.js";
import type { ConnectExecutorOptions } from "../src/index.js";
import { failure, listen, serve } from "./fixtures.js";

function connect(urls: string[], options: Partial<ConnectExecutorOptions> = {}) {
  const client = connectExecutor({ urls, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** A URL on which nothing listens any more. */
async function closedUrl() {
  const { server, url } = await listen();
  await once(server.close(), "close");
  return url;
}

/** Moves the clock on in steps, with the network running in between, until `promise` settles. */
async function stepUntil<T>(clock: ManualClock, promise: Promise<T>, stepMs: number) {
  let settled = false;
  const watched = promise.finally(() => (settled = true));
  watched.catch(() => {});
  await expect
    .poll(() => clock.advance(stepMs).then(() => settled), { timeout: 20_000, interval: 20 })
    .toBe(true);
  return watched;
}

describe("a remote executor's leases", () => {
  it("are signed, carry their key, and are released once", async () => {
    const { executor, url } = await serve({ authSecret: "s", prefix: "/x" });
    const client = connect([`${url}/x/`], { authSecret: "s" });
    const [lease] = [
      await client.acquire("team/a", { affinityKey: "ü" }),
      await client.acquire("b"),
    ];
    expect(lease).toMatchObject({
      address: executor.address,
      headers: { "x-fission-function-name": "team/a" },
    });
    expect(executor.calls.map(({ options }) => options.affinityKey)).toEqual(["ü", undefined]);
    lease.release();
    lease.release();
    await expect.poll(() => executor.slotsOut).toBe(1);
    await client.close();
    expect(executor.slotsOut).toBe(0);
    await expect(client.acquire("b")).rejects.toMatchObject({ code: "not_running" });
    const unsigned = connect([`${url}/x`]).acquire("a");
    await expect(unsigned).rejects.toMatchObject({ code: "permission_denied" });
  });

  it("fail with the executor's own error", async () => {
    const { executor, url } = await serve();
    const error = failure("invalid_spec", { object: "Function a/b", field: "spec.concurrency" });
    executor.admit = () => Promise.reject(error);
    const rebuilt = await connect([url])
      .acquire("a/b")
      .catch((it) => it);
    expect(rebuilt).toBeInstanceOf(ExecutorError);
    expect(rebuilt.toJSON()).toEqual(error.toJSON());
  });

  it("leave the queue on abort", async () => {
    const { executor, url } = await serve();
    executor.neverAdmit();
    const leave = new AbortController();
    const waiting = connect([url]).acquire("a", { signal: leave.signal });
    await expect.poll(() => executor.calls).toHaveLength(1);
    leave.abort("enough");
    await expect(waiting).rejects.toBe("enough");
    await expect.poll(() => executor.calls[0]!.options.signal?.aborted).toBe(true);
  });

  it("last as long as heartbeats come, and expire when they stop", async () => {
    const [serverClock, clientClock] = [new ManualClock(), new ManualClock()];
    const { executor, server, url } = await serve({ clock: serverClock });
    await connect([url], { clock: clientClock }).acquire("a");
    for (let beat = 0; beat < 4; beat++) {
      await serverClock.advance(20_000);
      const renewed = once(server, "request").then(([, response]) => once(response, "finish"));
      await clientClock.advance(5000);
      await renewed;
    }
    expect(executor.slotsOut).toBe(1);
    await serverClock.advance(30_000);
    expect([executor.slotsOut, serverClock.pendingTimers]).toEqual([0, 0]);
  });
});

describe("several replicas", () => {
  it("lead to the leader, and to the next one after a hand-over", async () => {
    const clock = new ManualClock();
    const [a, b] = [await serve(), await serve()];
    a.executor.state = "standby";
    const client = connect([await closedUrl(), a.url, b.url], { clock });
    const lease = await client.acquire("f");
    (await client.acquire("f")).release();
    expect([a.executor.calls.length, b.executor.calls.length]).toEqual([1, 2]);

    b.executor.state = "stopping";
    const waiting = client.acquire("f");
    await expect.poll(() => a.executor.calls).toHaveLength(2);
    a.executor.state = "ready";
    (await stepUntil(clock, waiting, 50)).release();

    await clock.advance(5000);
    await expect.poll(() => a.executor.taps).toContain(lease.address);
    lease.release();
    await expect.poll(() => [a.executor.slotsOut, b.executor.slotsOut]).toEqual([0, 0]);
  });

  it("pass over one that accepts a call and then says nothing", async () => {
    const clock = new ManualClock();
    const [frozen, leader] = [await listen(() => {}), await serve()];
    await stepUntil(clock, connect([frozen.url, leader.url], { clock }).acquire("f"), 500);
    expect(leader.executor.slotsOut).toBe(1);
  });

  it("give up when none leads for long enough", async () => {
    const clock = new ManualClock();
    const standby = await serve();
    standby.executor.state = "standby";
    const client = connect([standby.url, await closedUrl()], { clock, failoverTimeoutMs: 1000 });
    await expect(stepUntil(clock, client.acquire("f"), 200)).rejects.toMatchObject({
      code: "not_leader",
      leader: "other",
    });
  });

  it.each([[[]], [["executor:80"]]])("must be named by URL, unlike %j", (urls) => {
    expect(() => connectExecutor({ urls })).toThrow("connectExecutor: urls:");
  });
});

describe("fetch through a remote executor", () => {
  it("leaves a body compressed, and releases when it ends or is cancelled", async () => {
    const { executor, url } = await serve();
    const pod = await listen((request, response) => {
      if (request.url === "/endless") return void response.write("...");
      void text(request).then((body) => {
        response.writeHead(200, { "content-encoding": "gzip" });
        response.end(gzipSync(`${request.headers["content-length"]} ${body}`));
      });
    });
    executor.address = pod.address;
    const client = connect([url]);
    const response = await client.fetch("a", "/", { method: "POST", body: "né" });
    expect(Buffer.from(await response.arrayBuffer())).toEqual(gzipSync("3 né"));
    await expect.poll(() => executor.slotsOut).toBe(0);

    const endless = await client.fetch("a", "/endless");
    expect(executor.slotsOut).toBe(1);
    await endless.body!.cancel();
    await expect.poll(() => executor.slotsOut).toBe(0);
  });

  it("takes a streamed body to another pod when a dial is refused", async () => {
    const { executor, url } = await serve();
    const pod = await listen((request, response) => request.pipe(response));
    const addresses = [new URL(await closedUrl()).host, pod.address];
    executor.admit = () => (executor.address = addresses.shift()!);
    const body = new Blob(["whole"]).stream();
    const response = await connect([url]).fetch("a", "/", { method: "POST", body });
    expect(await response.text()).toBe("whole");
    await expect.poll(() => executor.slotsOut).toBe(0);
  });

  it("ends a request at the function's timeout, and reports the pod", async () => {
    const { executor, url } = await serve();
    const [clock, handler] = [new ManualClock(), vi.fn()];
    executor.address = (await listen(handler)).address;
    const outcome = connect([url], { clock })
      .fetch("a")
      .catch((error: unknown) => error);
    await vi.waitFor(() => expect(handler).toHaveBeenCalled());
    await clock.advance(60_000);
    expect(await outcome).toMatchObject({ code: "timeout", phase: "invoke" });
    await expect.poll(() => [executor.faults, executor.slotsOut]).toEqual([["unresponsive"], 0]);
  });

  it("never sends a request twice", async () => {
    const { executor, url } = await serve();
    executor.address = (await listen((request) => request.socket.destroy())).address;
    const failed = { code: "unreachable", phase: "invoke", retryable: false };
    await expect(connect([url]).fetch("a")).rejects.toMatchObject(failed);
    expect(executor.calls).toHaveLength(1);
  });
});
