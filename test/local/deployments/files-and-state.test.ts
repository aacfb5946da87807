import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { TYPES, named, podspec, startWorld } from "./world.ts";

const stateUrl = "http://statesvc.fission:8893";
const LONG = `site.${"x".repeat(60)}`;

async function start(strategy) {
  const world = await startWorld({ strategy });
  for (const name of ["tls", "api"]) {
    await world.kube.create(kinds.Secret, { metadata: named(name) });
  }
  await world.kube.create(kinds.ConfigMap, { metadata: named(LONG) });
  const pod = () => world.readyPods()[0].spec;
  return Object.assign(world, { pod, load: () => JSON.parse(pod().containers[1].command.at(-2)) });
}

describe("mountPath", () => {
  const files = {
    secrets: [{ name: "api" }, { name: "tls", mountPath: "./certs//web/" }],
    configmaps: [{ name: LONG, mountPath: "certs/web" }],
  };

  it("goes to newdeploy's fetcher", async () => {
    const world = await start();
    await world.deploy("newdeploy", files);
    await world.call();
    const { secretList, configMapList } = world.load().FetchReq;
    expect([secretList, configMapList]).toEqual([
      [named("api"), { ...named("tls"), mountPath: "./certs//web/" }],
      [{ ...named(LONG), mountPath: "certs/web" }],
    ]);
  });

  it("gives a container a read-only volume, beside the variables", async () => {
    const world = await start();
    await world.deploy("container", files);
    await world.call();
    const { volumes, containers } = world.pod();
    const names = ["fission-secret-tls-0", `fission-configmap-site-${"x".repeat(38)}-1`];
    expect(volumes).toEqual([
      { name: names[0], secret: { secretName: "tls", defaultMode: 488 } },
      { name: names[1], configMap: { name: LONG, defaultMode: 488 } },
    ]);
    expect(containers[0].volumeMounts).toEqual([
      { name: names[0], mountPath: "/secrets/certs/web", readOnly: true },
      { name: names[1], mountPath: "/configs/certs/web", readOnly: true },
    ]);
    expect(containers[0].envFrom).toHaveLength(3);
  });

  it.each(TYPES)("rolls %s's pods when it changes, but not when it is empty", async (type) => {
    const world = await start();
    await world.deploy(type, { secrets: [{ name: "tls" }], scales: { MinScale: 1 } });
    const seen = new Set();
    const counts = [];
    for (const mountPath of [undefined, "", "a", "b"]) {
      await world.edit({ secrets: [{ name: "tls", mountPath }] });
      await world.clock.advance(30_000);
      counts.push(seen.add(world.podUids().join()).size);
    }
    expect(counts).toEqual([1, 1, 2, 3]);
  });
});

describe("spec.state", () => {
  it("gives the runtime the state service's address, and the fetcher the keyspace", async () => {
    const world = await start({ fetcher: { stateUrl } });
    await world.deploy("newdeploy", { scales: { MinScale: 1 } });
    const keyspaces = [];
    for (const state of [null, {}, { keyspace: "carts" }]) {
      await world.edit({ state });
      await world.clock.advance(30_000);
      keyspaces.push(world.load().LoadReq.stateKeyspace);
      expect(world.pod().containers[0].env).toEqual([
        { name: "FISSION_STATE_URL", value: stateUrl },
        { name: "FISSION_STATE_TOKEN_PATH", value: "/userfunc/.fission-state-token" },
      ]);
    }
    expect(keyspaces).toEqual([undefined, "hello", "carts"]);
  });

  it("is warned about once without a state service, and alone rolls when one comes", async () => {
    const world = await start();
    await world.deploy("newdeploy", { state: {}, scales: { MinScale: 1 } });
    await world.deploy("newdeploy", { name: "plain", scales: { MinScale: 1 } });
    await world.edit({ idletimeout: 20 });
    await world.clock.advance(30_000);
    const warnings = () => world.warnings.filter(({ message }) => message.includes("spec.state"));
    expect(warnings()).toHaveLength(1);
    const [plain] = world.readyPods("plain");
    await world.stop();
    await world.start({ strategy: { fetcher: { stateUrl } } });
    await world.clock.advance(30_000);
    expect(world.pod().containers[0].env[0].value).toBe(stateUrl);
    expect([world.readyPods("plain"), warnings().length]).toEqual([[plain], 1]);
  });
});

it("refuses, by name, what cannot be honoured", async () => {
  const world = await start();
  await world.kube.create(kinds.Environment, {
    metadata: named("shared"),
    spec: { version: 3, runtime: { image: "x" }, allowedFunctionsPerContainer: "infinite" },
  });
  const secrets = (...paths) => ({
    secrets: paths.map((mountPath, index) => ({ name: ["tls", "api"][index], mountPath })),
  });
  const outside = ["/etc", "..", "a/../../b", ".", "a/..", "a/../", "a\\b", "a".repeat(1025), 5];
  const clash = podspec({ volumeMounts: [{ name: "own", mountPath: "/secrets/a" }] });
  const cases = [
    ...outside.map((path) => ["newdeploy", secrets(path), "spec.secrets[0].mountPath"]),
    ["container", secrets("a", "./a/"), "spec.secrets[1].mountPath"],
    ["container", secrets("default/api", undefined), "spec.secrets[0].mountPath"],
    [
      "container",
      { ...secrets("a"), podspec: clash },
      "spec.podspec.containers[0].volumeMounts[0].mountPath",
    ],
    ["container", { state: {} }, "spec.state"],
    ["newdeploy", { state: { keyspace: 1 } }, "spec.state.keyspace"],
    ["newdeploy", { state: {}, environment: named("shared") }, "spec.state"],
    ["newdeploy", { ...secrets("a"), environment: named("shared") }, "spec.secrets[0].mountPath"],
  ];
  for (const [index, [type, spec, field]] of cases.entries()) {
    const name = `case-${index}`;
    await world.deploy(type, { ...spec, name });
    await expect(world.call(name), name).rejects.toMatchObject({ code: "invalid_spec", field });
  }
  expect(world.store.list(kinds.Deployment)).toEqual([]);
});
