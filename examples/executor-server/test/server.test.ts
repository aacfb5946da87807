import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import type { AddressInfo, Server } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { connectExecutor } from "@fnexec/http";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { PATIENTLY, copyOfExamples, runServer, temporaryFolder } from "./server-process.js";

async function portOf(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

describe("the server on the embedded cluster", () => {
  const project = copyOfExamples();
  let server: ReturnType<typeof runServer>;
  let url: string;
  const call = async (path: string, init?: RequestInit) =>
    (await fetch(`${url}/fission-function/${path}`, init)).text();
  const stateOf = async (name: string) => {
    const { functions } = await (await fetch(`${url}/v2/debugInfo`)).json();
    return functions.find((fn) => fn.name === name);
  };

  beforeAll(async () => {
    server = runServer(["--port", "0", "--specs", project.specs], { KUBECONFIG: "/not/read" });
    url = await server.url();
  });
  afterAll(async () => {
    await server.stop();
    project.remove();
  });

  it("serves the curl line that it prints, and logs the function's output", async () => {
    await expect
      .poll(() => server.output)
      .toContain(`curl '${url}/fission-function/hello?name=Mars'`);
    expect(await call("hello?name=Mars")).toBe("Hello, Mars!\n");
    await expect.poll(() => server.output).toContain("greeting Mars");
  });

  it("serves a function on each other strategy", async () => {
    const [counter, eager, echo] = await Promise.all([
      call("counter"),
      call("eager-counter"),
      call("default/echo/a?b", { method: "PUT", body: "ping" }),
    ]);
    expect([JSON.parse(counter).calls, JSON.parse(eager).calls]).toEqual([1, 1]);
    expect(echo).toBe("PUT /a?b\nping");
    expect(await (await fetch(`${url}/metrics`)).text()).toMatch(
      /^fission_function_cold_starts_total{function_name="echo".*} 1$/m,
    );
  });

  it("names a function that it does not know", async () => {
    const response = await fetch(`${url}/fission-function/nobody`);
    expect([response.status, await response.text()]).toEqual([
      404,
      expect.stringContaining("default/nobody"),
    ]);
  });

  it("lends slots to a router and to a remote client", async () => {
    const post = (path: string, body: object) =>
      fetch(url + path, { method: "POST", body: JSON.stringify(body) });
    const leases = async () =>
      (await stateOf("hello")).services.reduce((n, it) => n + it.leases, 0);
    const metadata = { name: "hello", namespace: "default" };
    const address = await (await post("/v2/getServiceForFunction", { metadata })).text();
    expect(await (await fetch(`http://${address}`)).text()).toBe("Hello, world!\n");
    expect(await leases()).toBe(1);
    await post("/v2/unTapService", { FnExecutorType: "poolmgr", ServiceURL: address });
    expect(await leases()).toBe(0);

    const client = connectExecutor({ urls: [url] });
    expect(await (await client.fetch("hello", "/?name=Io")).text()).toBe("Hello, Io!\n");
    await client.close();
    await expect.poll(leases).toBe(0);
  });

  it("applies a saved source, and keeps serving it past a broken spec", async () => {
    project.write("functions/hello.js", project.read("functions/hello.js").replace("Hello", "Hi"));
    await expect.poll(() => call("hello"), PATIENTLY).toBe("Hi, world!\n");
    project.write("specs/hello.yaml", `${project.read("specs/hello.yaml")}  concurrency: lots\n`);
    await expect.poll(() => server.output, PATIENTLY).toMatch(/hello.yaml:\d+: spec.concurrency/);
    expect(await call("hello")).toBe("Hi, world!\n");
  });

  it("serves an alias's version, whatever the live code is, and rolls back at a save", async () => {
    expect(await call("hello:prod")).toBe("Hello from v2!\n");
    const alias = project.read("specs/hello-prod.yaml");
    project.write("specs/hello-prod.yaml", alias.replace("version: hello-v2", "version: hello-v1"));
    await expect.poll(() => call("hello:prod"), PATIENTLY).toBe("Hello from v1!\n");
  });

  it("gives a router the version that it asks for, and refuses one that does not exist", async () => {
    const post = (path: string, body: object) =>
      fetch(url + path, { method: "POST", body: JSON.stringify(body) });
    const { uid } = await stateOf("hello");
    const { generation } = await stateOf("hello:hello-v2");
    const asking = (version: string, at = generation) => {
      const labels = { "fission.io/function-version": version };
      return { metadata: { name: "hello", namespace: "default", uid, generation: at, labels } };
    };
    const leases = async () =>
      (await stateOf("hello:hello-v2")).services.reduce((n, it) => n + it.leases, 0);

    const fn = asking("hello-v2");
    for (const [path, body] of [
      ["/v2/getServiceForFunction", fn],
      ["/v2/ensureCapacity", { function: fn }],
    ] as const) {
      const address = await (await post(path, body)).text();
      expect(await (await fetch(`http://${address}`)).text()).toBe("Hello from v2!\n");
      const tap = { FnMetadata: fn.metadata, FnExecutorType: "poolmgr", ServiceURL: address };
      expect([(await post("/v2/tapServices", [tap])).status, await leases()]).toEqual([200, 1]);
      expect([(await post("/v2/unTapService", tap)).status, await leases()]).toEqual([200, 0]);
    }
    for (const unknown of [asking("hello-v9"), asking("hello-v2", generation + 7)]) {
      expect((await post("/v2/getServiceForFunction", unknown)).status).toBe(404);
    }
  });

  it("finishes a running request on SIGTERM, refuses new ones, and exits cleanly", async () => {
    const upload = new TransformStream();
    const writer = upload.writable.getWriter();
    void writer.write(Buffer.from("before "));
    const running = call("echo", { method: "POST", body: upload.readable, duplex: "half" });
    await expect.poll(async () => (await stateOf("echo")).services[0]?.leases, PATIENTLY).toBe(1);

    server.child.kill("SIGTERM");
    await expect.poll(async () => (await fetch(`${url}/readyz`)).status, PATIENTLY).toBe(503);
    expect((await fetch(`${url}/fission-function/hello`)).status).toBe(503);
    await writer.write(Buffer.from("after"));
    await writer.close();
    expect(await running).toBe("POST /\nbefore after");
    expect(await server.exited).toBe(0);
  });
});

describe("a start that cannot succeed", () => {
  it("shows the help for --help, and points to it after a bad flag", async () => {
    const [help, bad] = [runServer(["--help"]), runServer(["--port", "x"])];
    expect([await help.exited, help.output]).toEqual([0, expect.stringContaining("--in-cluster")]);
    expect([await bad.exited, bad.output]).toEqual([2, expect.stringContaining("--help")]);
  });

  it("names a port that is in use", async () => {
    const port = await portOf(createServer());
    const server = runServer(["--port", `${port}`, "--specs", temporaryFolder()]);
    expect(await server.exited).toBe(1);
    expect(server.output).toContain(`cannot listen on 127.0.0.1:${port}: it is in use`);
  });

  it.each([
    ["lacks the CRDs", 404, /CRD/],
    ["denies access", 403, /cannot list/],
    ["hangs up", 0, /127\.0\.0\.1/],
  ])("says that the cluster %s", async (_case, code, message) => {
    const api = createServer((request, response) => {
      const status = {
        kind: "Status",
        code,
        message: code === 403 ? 'User "x" cannot list it' : "no",
      };
      if (code) response.writeHead(code).end(JSON.stringify(status));
      else request.socket.destroy();
    });
    const cluster = {
      server: `http://127.0.0.1:${await portOf(api)}`,
      "insecure-skip-tls-verify": true,
    };
    const file = join(temporaryFolder(), "kubeconfig");
    const config = {
      clusters: [{ name: "c", cluster }],
      users: [{ name: "u", user: {} }],
      contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
      "current-context": "x",
    };
    writeFileSync(file, JSON.stringify(config));
    const server = runServer(["--port", "0", "--kubeconfig", file, "--connect-timeout", "300ms"], {
      METRICS_ADDR: "0",
    });
    onTestFinished(server.stop);
    expect(await server.exited).toBe(1);
    expect(/^executor-server: .*/m.exec(server.output)?.[0]).toMatch(message);
  });
});

describe("tracing", () => {
  it.each([
    ["grpc", createHttp2Server],
    ["http/protobuf", createServer],
  ])("continues the caller's trace, and exports it over %s", async (protocol, create) => {
    let exported = Buffer.alloc(0);
    const collector = (create as typeof createServer)((request, response) => {
      void buffer(request).then((body) => {
        exported = Buffer.concat([exported, body]);
        response.setHeader("grpc-status", "0");
        response.end();
      });
    });
    const server = runServer(["--port", "0", "--specs", temporaryFolder()], {
      OTEL_EXPORTER_OTLP_ENDPOINT: `127.0.0.1:${await portOf(collector)}`,
      OTEL_EXPORTER_OTLP_INSECURE: "true",
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      OTEL_TRACES_SAMPLER: "parentbased_always_off",
    });
    onTestFinished(server.stop);
    const url = await server.url();
    const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
    const headers = { traceparent: `00-${traceId}-00f067aa0ba902b7-01` };
    await fetch(`${url}/v2/tapServices`, { method: "POST", body: "[]", headers });
    await fetch(`${url}/v2/debugInfo`);
    await server.stop();
    expect(exported.includes(Buffer.from(traceId, "hex"))).toBe(true);
    expect(exported.toString()).toContain("POST /v2/tapServices");
    expect(exported.toString()).not.toContain("debugInfo");
  });
});
