import { Registry } from "prom-client";
import { describe, expect, it } from "vitest";
import { metricsPage, registerMetrics } from "../src/index.js";
import type { MetricsOptions } from "../src/index.js";
import { OneAddressExecutor, failure, hello, serve } from "./fixtures.js";

const fn = hello.metadata;
const labelsOf = (name: string) => `function_name="${name}",function_namespace="default"`;
const LABELS = labelsOf("hello");
const OTHER = 'function_name="(other)",function_namespace="(other)"';
const start = {
  function: fn,
  strategy: "poolmgr",
  durationMs: 30,
  phasesMs: { claim: 5, load: 25 },
};
const state = { function: fn, service: { strategy: "poolmgr" }, addedAt: 0, lastUsedAt: 3000 };

function observed(options?: MetricsOptions) {
  const [executor, registry] = [new OneAddressExecutor(), new Registry()];
  registerMetrics(executor.asExecutor, registry, options);
  return { executor, lines: async () => (await registry.metrics()).split("\n") };
}

describe("metrics", () => {
  it("count requests by route, whatever paths are asked for", async () => {
    const registry = new Registry();
    const pages = { "/metrics": metricsPage(registry) };
    const { executor, url, post } = await serve({ registry, pages, invoke: true });
    await post("/v2/getServiceForFunction", hello);
    await post("/v2/getServiceForFunction", "{");
    executor.admit = () => Promise.reject(failure("unknown_function"));
    for (const path of ["/a", "/b", "/fission-function/a", "/fission-function/b"]) {
      await fetch(url + path);
    }
    const get = 'path="/v2/getServiceForFunction",method="POST"';
    expect((await (await fetch(`${url}/metrics`)).text()).split("\n")).toEqual(
      expect.arrayContaining([
        `http_requests_total{${get},code="200"} 1`,
        `http_requests_total{${get},code="400"} 1`,
        'http_requests_total{path="unmatched",method="GET",code="404"} 2',
        'http_requests_total{path="/fission-function/*",method="GET",code="404"} 2',
        "# TYPE http_requests_duration_seconds histogram",
        `http_requests_duration_seconds_bucket{le="+Inf",${get}} 2`,
        `http_requests_duration_seconds_count{${get}} 2`,
        `http_requests_in_flight{${get}} 0`,
        'http_requests_in_flight{path="/metrics",method="GET"} 1',
      ]),
    );
  });

  it("count a version towards its function, whose series outlive it", async () => {
    const { executor, lines } = observed();
    const version = { ...fn, name: "hello:v1", uid: "u2" };
    executor.view.functions = [fn, version].map((it) => ({
      ...it,
      waiting: 2,
      warmFloor: 1,
      services: [],
    }));
    for (const it of [fn, version]) executor.events.emit("coldStart", { ...start, function: it });
    executor.events.emit("functionRemoved", { function: version });
    expect(await lines()).toEqual(
      expect.arrayContaining([
        `fission_function_cold_starts_total{${LABELS}} 2`,
        `fnexec_function_queue_depth{${LABELS}} 4`,
        `fnexec_function_warm_floor{${LABELS}} 2`,
      ]),
    );
  });

  it("follow events, and drop a deleted function's series for good", async () => {
    const { executor, lines } = observed();
    executor.events.emit("coldStart", start);
    executor.events.emit("coldStart", { ...start, error: failure("load_failed") });
    executor.events.emit("serviceRemoved", { state, reason: "idle" });
    executor.events.emit("waited", { function: fn, waitedMs: 500 });
    expect(await lines()).toEqual(
      expect.arrayContaining([
        `fission_function_cold_starts_total{${LABELS}} 1`,
        `fission_function_cold_start_errors_total{${LABELS}} 1`,
        `fission_function_running_seconds_sum{${LABELS}} 3`,
        'fnexec_cold_start_phase_seconds_sum{strategy="poolmgr",phase="load"} 0.05',
        "fnexec_queue_wait_seconds_sum 0.5",
      ]),
    );

    executor.events.emit("functionRemoved", { function: fn });
    executor.events.emit("serviceRemoved", { state, reason: "deleted" });
    executor.events.emit("coldStart", { ...start, error: failure("unknown_function") });
    expect((await lines()).filter((line) => line.includes("hello"))).toEqual([]);
  });

  it("report warm floors of pools under Fission's names", async () => {
    const { executor, lines } = observed();
    const idle = { ...fn, strategy: "poolmgr", starting: 0, waiting: 0, services: [] };
    executor.view.functions = [
      { ...idle, warmFloor: 3, warmPods: 2 },
      { ...idle, name: "warming", warmFloor: 1 },
      { ...idle, name: "deployed", strategy: "newdeploy", warmFloor: 1 },
      { ...idle, name: "plain" },
    ];
    const eager = { ...start, forWarmFloor: true };
    for (const it of [start, eager, eager, { ...eager, error: failure("load_failed") }]) {
      executor.events.emit("coldStart", it);
    }
    executor.events.emit("warmWindowChanged", { function: fn, size: 3 });
    const provisioned = async () => (await lines()).filter((it) => it.startsWith("fission_prov"));
    expect(await provisioned()).toEqual([
      `fission_provisioned_eager_specializations_total{${LABELS},outcome="success"} 2`,
      `fission_provisioned_eager_specializations_total{${LABELS},outcome="error"} 1`,
      `fission_provisioned_window_transitions_total{${LABELS}} 1`,
      `fission_provisioned_target{${LABELS}} 3`,
      `fission_provisioned_target{${labelsOf("warming")}} 1`,
      `fission_provisioned_ready{${LABELS}} 2`,
      `fission_provisioned_ready{${labelsOf("warming")}} 0`,
    ]);

    executor.view = {};
    executor.events.emit("functionRemoved", { function: fn });
    expect(await provisioned()).toEqual([]);
  });

  it("count the pools of an image that were reaped, and those that could not be", async () => {
    const { executor, lines } = observed();
    for (const error of [undefined, undefined, new Error("forbidden")]) {
      executor.events.emit("poolReaped", { strategy: "poolmgr", environment: fn, error });
    }
    expect((await lines()).filter((it) => it.startsWith("fission_executor_oci"))).toEqual([
      "fission_executor_oci_pools_reaped_total 2",
      "fission_executor_oci_pool_reap_failures_total 1",
    ]);
  });

  it("count the 429s that routers get, and no other refusal", async () => {
    const { executor, post } = await serve();
    const registry = new Registry();
    registerMetrics(executor.asExecutor, registry);
    for (const code of ["capacity_exceeded", "load_failed", "capacity_exceeded"] as const) {
      executor.admit = () => Promise.reject(failure(code));
      await post("/v2/getServiceForFunction", hello);
    }
    expect((await registry.metrics()).split("\n")).toContain(
      `fission_executor_specializations_rejected_total{${LABELS}} 2`,
    );
  });

  it("add up the functions beyond the limit, and give a deleted one's place to the next", async () => {
    const { executor, lines } = observed({ maxFunctions: 2 });
    const named = (name: string) => ({ ...fn, name, uid: name });
    const startAll = (...names: string[]) =>
      names.forEach((it) => executor.events.emit("coldStart", { ...start, function: named(it) }));
    const name = "fission_function_cold_starts_total";
    const starts = async () => (await lines()).filter((it) => it.startsWith(name));
    startAll("a", "b", "c", "d", "a:v1");
    expect(await starts()).toEqual([
      `${name}{${labelsOf("a")}} 2`,
      `${name}{${labelsOf("b")}} 1`,
      `${name}{${OTHER}} 2`,
    ]);

    for (const it of ["a", "c"]) executor.events.emit("functionRemoved", { function: named(it) });
    startAll("e", "f");
    expect(await starts()).toEqual([
      `${name}{${labelsOf("b")}} 1`,
      `${name}{${OTHER}} 3`,
      `${name}{${labelsOf("e")}} 1`,
    ]);
  });

  it("grow no further with more functions and Environments, in any metric", async () => {
    const scrapeOf = async (count: number) => {
      const { executor, lines } = observed({ maxFunctions: 3 });
      const all = Array.from({ length: count }, (_, i) => ({ ...fn, name: `n${i}`, uid: `u${i}` }));
      const strategy = "poolmgr";
      executor.view = {
        functions: all.map((it) => ({
          ...it,
          strategy,
          starting: 0,
          waiting: 1,
          warmFloor: 1,
          services: [],
        })),
        pools: all.map((environment) => ({ strategy, environment, size: 1, waiting: 0, pods: [] })),
      };
      for (const it of all) {
        executor.events.emit("coldStart", { ...start, function: it, forWarmFloor: true });
        executor.events.emit("coldStart", {
          ...start,
          function: it,
          error: failure("load_failed"),
        });
        executor.events.emit("serviceRemoved", {
          state: { ...state, function: it },
          reason: "idle",
        });
        executor.events.emit("warmWindowChanged", { function: it, size: 1 });
      }
      return lines();
    };
    const many = await scrapeOf(2500);
    expect(many).toHaveLength((await scrapeOf(4)).length);
    expect(many).toEqual(
      expect.arrayContaining([
        "fnexec_queue_depth 2500",
        `fnexec_function_queue_depth{${OTHER}} 2497`,
        `fission_function_running_seconds_count{${OTHER}} 2497`,
        'fnexec_pool_size{strategy="poolmgr",environment_name="(other)",environment_namespace="(other)"} 2497',
      ]),
    );
  });

  it.each(["/metrics", "/v2/debugInfo"])(
    "let other callbacks run while %s reads 5,000 functions",
    async (path) => {
      const registry = new Registry();
      const { executor, url } = await serve({ pages: { "/metrics": metricsPage(registry) } });
      registerMetrics(executor.asExecutor, registry);
      let described = 0;
      let atNextTurn = Infinity;
      function* functions() {
        setImmediate(() => (atNextTurn = described));
        while (described < 5000) yield { ...fn, name: `f${described++}`, waiting: 1, services: [] };
      }
      const lazySnapshot = () => ({ ...executor.snapshot(), functions: functions() });
      Object.assign(executor, { lazySnapshot });
      expect(await (await fetch(url + path)).text()).toMatch(/fnexec_queue_depth 5000|"f4999"/);
      expect(atNextTurn).toBeLessThan(500);
    },
  );

  it.each([-1, 1.5, NaN, "9"])("refuse maxFunctions: %o", (maxFunctions) => {
    expect(() => observed({ maxFunctions } as MetricsOptions)).toThrow(/maxFunctions/);
  });

  it("read pools, queues and watches at each scrape", async () => {
    const { executor, lines } = observed();
    const environment = { namespace: "default", name: "node" };
    executor.view = {
      pools: [{ strategy: "poolmgr", environment, size: 3, waiting: 0, pods: [] }],
      functions: [{ ...fn, strategy: "poolmgr", starting: 1, waiting: 4, services: [] }],
      watches: [9000, 1000].map((staleMs) => ({ kind: "Pod", objects: 1, staleMs })),
    };
    expect(await lines()).toEqual(
      expect.arrayContaining([
        'fnexec_pool_size{strategy="poolmgr",environment_name="node",environment_namespace="default"} 3',
        `fnexec_function_queue_depth{${LABELS}} 4`,
        'fnexec_watch_staleness_seconds{kind="Pod"} 9',
      ]),
    );
    executor.view = {};
    expect((await lines()).filter((line) => /hello|"node"/.test(line))).toEqual([]);
    expect(await lines()).toContain("fnexec_queue_depth 0");
  });
});
