import { defineKind, deriveSigningKey, kinds, signRequest } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { Functions } from "./fission/functions.ts";
import { Installation, PATIENTLY } from "./fission/installation.ts";
import { Replacement } from "./fission/replacement.ts";
import { SteadyLoad, call, firstCall } from "./fission/traffic.ts";

const EndpointSlice = defineKind("discovery.k8s.io/v1", "EndpointSlice");

const BUSY = [
  { name: "pool-node", type: "poolmgr", language: "node" },
  { name: "pool-python", type: "poolmgr", language: "python" },
  { name: "deploy-node", type: "newdeploy", language: "node" },
  { name: "deploy-python", type: "newdeploy", language: "python" },
  { name: "image", type: "container" },
];
const IDLE = [
  { name: "idle-pool", type: "poolmgr", language: "node" },
  { name: "idle-deploy", type: "newdeploy", language: "node" },
  { name: "idle-image", type: "container" },
];
const namesOf = (list) => list.map(({ name }) => name);

let fission, replacement, functions;

beforeAll(async () => {
  fission = await Installation.start();
  replacement = await Replacement.prepare(fission);
  functions = new Functions(fission);
});

beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

afterAll(() => fission.remove("executor"));

describe.each(["on", "off"])("behind Fission's router, with EndpointSlices %s", (slices) => {
  beforeAll(async () => {
    await fission.rollOut(
      replacement.deployment({ ENABLE_FUNCTION_SERVICES: `${slices === "on"}` }),
    );
    await fission.rollOut(
      fission.deployment("router", { ROUTER_ENDPOINTSLICE_CACHE_MODE: slices }),
    );
    await functions.createEnvironments();
  });

  afterAll(() => functions.deleteEverything());

  async function underLoad() {
    const load = new SteadyLoad(namesOf(BUSY));
    onTestFinished(() => load.stop());
    await load.untilAllAnswer({}, 2);
    return load;
  }

  const executorCalls = (path) => replacement.metric("http_requests_total", path);

  it.each(BUSY)("serves $name, and says so in its status", async (fn) => {
    await functions.create(fn);

    const answer = await firstCall(fn.name);

    expect(answer).toMatchObject({ version: "v1", secret: "first" });
    expect(await fission.cli("fn", "pods", "--name", fn.name)).toContain(answer.pod);
    const conditions = async () =>
      (await functions.list(kinds.Function)).find((it) => it.metadata.name === fn.name).status
        ?.conditions;
    await expect
      .poll(conditions, PATIENTLY)
      .toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));
  });

  it("answers nobody but those who sign, and Fission's fetchers do the same", async () => {
    const [pod] = await functions.pods("functionName=pool-node");
    const targets = {
      executor: `${fission.urlOf("executor")}/v2/getServiceForFunction`,
      fetcher: `http://${pod.status.podIP}:8000/specialize`,
    };
    for (const [service, url] of Object.entries(targets)) {
      const content = { method: "POST", path: new URL(url).pathname, body: "{}" };
      const headers = signRequest(deriveSigningKey("another secret", service), content);
      expect((await fetch(url, content)).status).toBe(401);
      expect((await fetch(url, { ...content, headers })).status).toBe(401);
    }
  });

  it.runIf(slices === "on")("lets the router find warm pods without asking", async () => {
    const endpoints = async () =>
      (await functions.list(EndpointSlice, "functionName=pool-node")).flatMap(
        (it) => it.endpoints ?? [],
      );
    await expect
      .poll(endpoints, PATIENTLY)
      .toContainEqual(
        expect.objectContaining({ conditions: expect.objectContaining({ ready: true }) }),
      );
    const before = await executorCalls("/v2/getServiceForFunction");

    for (let i = 0; i < 10; i++) await call("pool-node");

    expect(await executorCalls("/v2/getServiceForFunction")).toBe(before);
    await expect.poll(() => executorCalls("/v2/tapServices"), PATIENTLY).toBeGreaterThan(0);
  });

  it.runIf(slices === "off")("lends one warm pod for each request, and gets it back", async () => {
    const before = await executorCalls("/v2/getServiceForFunction");
    const pods = new Set();

    // More than the pod has slots, so a slot that stayed taken would cost a second pod.
    for (let i = 0; i < 30; i++) pods.add((await call("pool-node", 10)).pod);

    expect(pods.size).toBe(1);
    expect(await executorCalls("/v2/getServiceForFunction")).toBe(before + 30);
    expect(await functions.list(kinds.Service, "executorType=poolmgr")).toEqual([]);
  });

  it("adds pods when the warm ones are full", async () => {
    const answers = await Promise.all(Array.from({ length: 15 }, () => call("pool-node", 8000)));

    expect(new Set(answers.map(({ pod }) => pod)).size).toBeGreaterThan(1);
  });

  it("moves to new code without failing a request", async () => {
    const load = await underLoad();

    for (const fn of BUSY) await functions.updateCode(fn, "v2");

    await load.untilAllAnswer({ version: "v2" });
    await load.stop();
    expect(load.failures).toEqual([]);
  });

  it("moves to a changed Secret without failing a request", async () => {
    const load = await underLoad();

    await functions.setSecret("second");

    await load.untilAllAnswer({ version: "v2", secret: "second" });
    await load.stop();
    expect(load.failures).toEqual([]);
  });

  it("lets go of deleted functions, and removes all that they had", async () => {
    for (const { metadata } of await functions.list(kinds.Function)) {
      expect(metadata.finalizers).toEqual(["fission.io/function-cleanup"]);
    }

    for (const fn of BUSY) await functions.delete(fn);

    await expect.poll(() => functions.list(kinds.Function), PATIENTLY).toEqual([]);
    await expect.poll(() => functions.objects("functionName"), PATIENTLY).toEqual([]);
  });

  it("retires idle pods, spares those in use, and starts new ones on demand", async () => {
    // The router reports use up to 5 s late.
    const idleSoon = ["--idletimeout", "10"];
    // Without EndpointSlices, the router keeps a Deployment's address for 60 s. In that time it does
    // not ask the executor again, even if the address refuses, so nothing would wake the Deployment.
    const toZero = ["--idletimeout", slices === "on" ? "10" : "60", "--minscale", "0"];
    const inUse = { name: "in-use", type: "poolmgr", language: "python" };
    await functions.create(inUse, ...idleSoon);
    const { pod } = await firstCall(inUse.name);
    const load = new SteadyLoad([inUse.name]);
    onTestFinished(() => load.stop());
    const before = await Promise.all(
      IDLE.map(async (fn) => {
        await functions.create(
          fn,
          ...(fn.type === "poolmgr" ? idleSoon : [...toZero, "--maxscale", "1"]),
        );
        return (await firstCall(fn.name)).pod;
      }),
    );

    const idlePods = () => functions.list(kinds.Pod, `functionName in (${namesOf(IDLE).join()})`);
    await expect.poll(idlePods, PATIENTLY).toEqual([]);

    for (const answer of await Promise.all(IDLE.map(({ name }) => call(name)))) {
      expect(before).not.toContain(answer.pod);
    }
    await load.stop();
    expect(load.failures).toEqual([]);
    const spared = await functions.pods(`functionName=${inUse.name},fission.io/served=true`);
    expect(spared.map((it) => it.metadata.name)).toContain(pod);
  });

  it("has needed no permission beyond its Role, and has not crashed", async () => {
    expect(await fission.logsOf("executor")).not.toMatch(/forbidden/i);
    const restarts = ["-l", "svc=executor", "-o", "jsonpath={..restartCount}"];
    expect(await fission.kubectl("get", "pods", ...restarts)).toBe("0");
  });
});
