import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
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
      "OBJECT_REAPER_INTERVAL",
      "ADOPT_EXISTING_RESOURCES",
    ]);
  });

  it("follow the newer chart's variables", async () => {
    const settings = await read("--in-cluster --replace-fission", {
      ...CHART,
      EXECUTOR_PROVISIONED_CONCURRENCY_ENABLED: "true",
      EXECUTOR_PROVISIONED_MAX_PER_FUNCTION: "7",
      FISSION_INTERNAL_AUTH_SECRET_NAME: "own-master",
      FISSION_TENANCY_MODE: "Dynamic",
      OCI_POOL_IDLE_REAP_TIME: "90s",
      STATESVC_URL: "http://statesvc.fission:8893",
    });
    expect(settings).toMatchObject({
      imageVolumes: true,
      pools: { imagePoolIdleMs: 90_000 },
      fetcher: { requireTenantKey: true, stateUrl: "http://statesvc.fission:8893" },
      runtime: { tenancy: "dynamic", provisioning: { enabled: true, maxPerFunction: 7 } },
    });
    const master = settings.fetcher.env.find((it) => it.name === "FISSION_INTERNAL_AUTH_SECRET");
    expect(master.valueFrom.secretKeyRef.name).toBe("own-master");
  });

  it.each(["FISSION_INTERNAL_AUTH_SECRET", "FISSION_INTERNAL_AUTH_SECRET_OLD"])(
    "refuse an empty %s under the newer chart",
    async (name) => {
      const env = { ...CHART, FISSION_INTERNAL_AUTH_SECRET_NAME: "own-master", [name]: "" };
      await expect(read("--in-cluster --replace-fission", env)).rejects.toThrow(`${name} is set`);
    },
  );

  it("take the chart's false for an empty POD_READY_TIMEOUT as unset", async () => {
    expect((await read("", { POD_READY_TIMEOUT: "false" })).pools.startTimeoutMs).toBeUndefined();
  });

  it.each(["", "--in-cluster"])(
    "warn that an empty secret turns signatures off: %j",
    async (args) => {
      expect((await read(args, { FISSION_INTERNAL_AUTH_SECRET: "" })).notices).toEqual([
        expect.stringContaining("AUTHENTICATION IS OFF"),
      ]);
    },
  );

  const ENDPOINT = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:1/" };
  const HTTP = { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/protobuf" };

  it.each([
    [{ ...ENDPOINT, ...HTTP }, "http://127.0.0.1:1/v1/traces", []],
    [
      { ...HTTP, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "http://127.0.0.1:2/a" },
      "http://127.0.0.1:2/a",
      [],
    ],
    [{ ...ENDPOINT, OTEL_SDK_DISABLED: "true" }, undefined, []],
    [{ ...ENDPOINT, OTEL_TRACES_EXPORTER: "none" }, undefined, []],
    [
      { ...ENDPOINT, OTEL_TRACES_EXPORTER: "zipkin" },
      "http://127.0.0.1:1",
      ["OTEL_TRACES_EXPORTER"],
    ],
    [
      { ...ENDPOINT, OTEL_METRICS_EXPORTER: "otlp", OTEL_LOGS_EXPORTER: "none" },
      "http://127.0.0.1:1",
      ["OTEL_METRICS_EXPORTER"],
    ],
    [{ OTEL_SERVICE_NAME: "mine" }, undefined, ["OTEL_SERVICE_NAME"]],
  ])("honour or report each OpenTelemetry variable: %j", async (env, url, reported) => {
    const { tracing, notices } = await read("", env);
    expect([tracing?.url, notices.map((it) => it.split(" ")[0])]).toEqual([url, reported]);
  });

  it("collect repeated flags, and pass the pods' options on", async () => {
    const { pods, cluster } = await read(
      "--pod-label a=1 --pod-label b= --pod-annotation c=d=e --pod-drain 1m --image py=run",
    );
    expect(pods).toMatchObject({
      podLabels: { a: "1", b: "" },
      podAnnotations: { c: "d=e" },
      drainSeconds: 60,
    });
    expect(cluster).toMatchObject({ images: { py: "run" } });
    expect((await read("--pod-drain grace-period")).pods.drainSeconds).toBe(Infinity);
  });

  it("accept or refuse any text by the variable's name, in a short line", async () => {
    const name = fc.constantFrom(...Object.keys(CHART).filter((it) => !/SECRET|TENANCY/.test(it)));
    const piece = fc.constantFrom("1", ".", "s", "m", ",", ":", "[", "-", "a", " ", "\n");
    const repeated = fc.tuple(piece, piece).map(([many, last]) => many.repeat(2_000) + last);
    await fc.assert(
      fc.asyncProperty(name, fc.oneof(fc.string({ unit: piece }), repeated), (variable, value) =>
        read("", { [variable]: value }).then(
          () => {},
          ({ message }) => {
            expect(message).toMatch(new RegExp(`^${variable}\\b.{1,400}$`));
          },
        ),
      ),
      { seed: 20_260_101, numRuns: 300 },
    );
  });

  it("give pods their function's resources only when asked", async () => {
    expect((await read("")).pools.functionResources).toBeUndefined();
    expect((await read("--function-resources")).pools.functionResources).toBe(true);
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
    ["--image py", "--image must be NAME=COMMAND"],
    ["--image py= ", "--image must be NAME=COMMAND"],
    ["--image py=run --in-cluster", "--image and --in-cluster cannot be used together"],
    ["--pod-drain 1.5s", "--pod-drain must be"],
    ["stray", "stray"],
  ])("refuse %s", async (args, message) => {
    const refusal = { name: "UsageError", message: expect.stringContaining(message) };
    await expect(read(args)).rejects.toMatchObject(refusal);
  });

  it("read a pod patch, and point at the line of a broken one", async () => {
    const file = join(temporaryFolder(), "patch.yaml");
    writeFileSync(file, "\uFEFFnodeSelector:\r\n  pool: functions\r\n", "utf16le");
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
