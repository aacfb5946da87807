import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { helpText, parseFlags } from "../src/settings/flags.js";
import { readSettings } from "../src/settings/settings.js";
import { APP, temporaryFolder } from "./server-process.js";

const read = async (args: string, env: Record<string, string> = {}) =>
  readSettings(parseFlags(args.split(" ").filter(Boolean)), env);

const CHART = {
  ADOPT_EXISTING_RESOURCES: "false",
  ENABLE_FUNCTION_SERVICES: "true",
  ENABLE_OCI_IMAGE_VOLUME: "true",
  FETCHER_MAXCPU: "",
  FETCHER_MINCPU: "10m",
  FINALIZER_ENABLED: "True",
  FISSION_DEFAULT_NAMESPACE: "default",
  FISSION_FUNCTION_NAMESPACE: "",
  FISSION_INTERNAL_AUTH_SECRET: "hush",
  FISSION_RESOURCE_NAMESPACES: "default,team-a",
  FISSION_TENANCY_MODE: "static",
  KUBE_CLIENT_QPS: "200",
  OBJECT_REAPER_INTERVAL: "5",
  OTEL_EXPORTER_OTLP_ENDPOINT: "",
  OTEL_PROPAGATORS: "tracecontext,baggage",
  POD_READY_TIMEOUT: "5m0.5s",
  PPROF_ENABLED: "false",
};

describe("settings", () => {
  it("default to the embedded cluster on loopback, whatever KUBECONFIG says", async () => {
    expect(await read("", { KUBECONFIG: "/somewhere" })).toMatchObject({
      cluster: { kind: "embedded" },
      serving: { api: { host: "127.0.0.1", port: 8888 }, invoke: true, statusPage: true },
      notices: [],
    });
  });

  it("keep the invoke route and the page off a real cluster, and warn of a missing secret", async () => {
    expect(await read("--in-cluster")).toMatchObject({
      serving: {
        api: { host: undefined },
        metrics: { port: 8080 },
        invoke: false,
        statusPage: false,
      },
      notices: [expect.stringContaining("FISSION_INTERNAL_AUTH_SECRET is not set")],
    });
    expect((await read("--in-cluster --invoke")).serving.invoke).toBe(true);
  });

  it("follow the chart's variables, and say which have no effect", async () => {
    const settings = await read("--in-cluster --replace-fission --executorPort 1234", CHART);
    expect(settings).toMatchObject({
      serving: { api: { port: 1234 } },
      apiRate: { qps: 200 },
      runtime: { adopt: true, finalizer: true, namespaces: ["default", "team-a"] },
      pools: { endpointSlices: true, startTimeoutMs: 300_500 },
      tracing: undefined,
    });
    expect(settings.fetcher.resources).toEqual({ requests: { cpu: "10m" } });
    expect(settings.fetcher.env).toEqual([
      { name: "OTEL_PROPAGATORS", value: CHART.OTEL_PROPAGATORS },
    ]);
    expect(settings.notices.map((notice) => /^\w+/.exec(notice)![0])).toEqual([
      "ENABLE_OCI_IMAGE_VOLUME",
      "OBJECT_REAPER_INTERVAL",
      "ADOPT_EXISTING_RESOURCES",
    ]);
  });

  it("warn that a router's requests scale nothing on requests", async () => {
    expect((await read("--replace-fission --scale-on-requests")).notices).toEqual([
      expect.stringContaining("--scale-on-requests"),
    ]);
  });

  it("take a signing Secret with dots in its name", async () => {
    const { fetcher } = await read("", { FISSION_INTERNAL_AUTH_SECRET_NAME: "auth.v2" });
    expect(fetcher.env!.map((it) => it.valueFrom)).toMatchObject([
      { secretKeyRef: { name: "auth.v2", key: "secret" } },
      { secretKeyRef: { name: "auth.v2", key: "oldSecret" } },
    ]);
  });

  it("let a flag win over a variable", async () => {
    const env = { ...CHART, LEADER_ELECTION_ENABLED: "1" };
    const { runtime } = await read("--namespaces b --no-leader-election", env);
    expect(runtime).toMatchObject({ namespaces: ["b"], leaderElection: undefined, adopt: false });
  });

  it.each([
    ["9090", { host: "127.0.0.1", port: 9090 }],
    [":9090", { host: "127.0.0.1", port: 9090 }],
    ["[::1]:9090", { host: "::1", port: 9090 }],
  ])("read METRICS_ADDR=%s", async (METRICS_ADDR, address) => {
    expect((await read("", { METRICS_ADDR })).serving.metrics).toEqual(address);
  });

  it.each([
    ["FINALIZER_ENABLED", "yes"],
    ["POD_READY_TIMEOUT", "300"],
    ["POD_READY_TIMEOUT", "0s"],
    ["FETCHER_MINMEM", "16 MB"],
    ["FETCHER_MAXCPU", "1m"],
    ["RUNTIME_IMAGE_PULL_POLICY", "Sometimes"],
    ["FISSION_RESOURCE_NAMESPACES", "a,Not_One"],
    ["FISSION_TENANCY_MODE", "dynamic"],
    ["FISSION_INTERNAL_AUTH_SECRET", " "],
    ["METRICS_ADDR", "70000"],
    ["OBJECT_REAPER_INTERVAL", "5s"],
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "ftp://collector"],
  ])("name %s when it is %j", async (name, value) => {
    const refusal = { name: "UsageError", message: expect.stringContaining(name) };
    await expect(read("--in-cluster", { ...CHART, [name]: value })).rejects.toMatchObject(refusal);
  });

  it.each([
    ["--prot 1", "--prot"],
    ["--port", "--port"],
    ["--port eighty", '--port must be a whole number from 0 to 65535, not "eighty"'],
    ["--selector a==b==c", "--selector must be"],
    ["--specs /no/such/folder", "--specs must be a folder"],
    ["--specs . --in-cluster", "--specs and --in-cluster cannot be used together"],
    ["--name 1st", "--name must be"],
    ["--max-queued 0", "--max-queued must be"],
    ["--name a --replace-fission", "cannot be used together"],
    ["--context x", "--context needs --kubeconfig"],
    ["--pod-patch /no/such/file", "the pod patch /no/such/file cannot be used"],
    ["stray", "stray"],
  ])("refuse %s", async (args, message) => {
    const refusal = { name: "UsageError", message: expect.stringContaining(message) };
    await expect(read(args)).rejects.toMatchObject(refusal);
  });

  it("read a pod patch, and point at the line of a broken one", async () => {
    const file = join(temporaryFolder(), "patch.yaml");
    writeFileSync(file, "nodeSelector:\n  pool: functions\n");
    const { pods } = await read(`--pod-patch ${file}`);
    expect(pods.podPatch).toEqual({ nodeSelector: { pool: "functions" } });
    writeFileSync(file, "a: 1\na: 2\n");
    await expect(read(`--pod-patch ${file}`)).rejects.toThrow("line 2");
  });

  it("are all in the manual", () => {
    const manual = readFileSync(join(APP, "../../docs/configuration.md"), "utf8");
    const flags = helpText().match(/(?<=^ {2})--[\w-]+/gm)!;
    expect(flags.length).toBeGreaterThan(20);
    expect(flags.filter((flag) => !manual.includes(`\`${flag}`))).toEqual([]);
  });
});
