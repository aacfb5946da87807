import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { Functions } from "./fission/functions.ts";
import { Installation, PATIENTLY } from "./fission/installation.ts";
import { Replacement } from "./fission/replacement.ts";
import { SteadyLoad, call, firstCall } from "./fission/traffic.ts";

const WARM = [
  { name: "pool-node", type: "poolmgr", language: "node" },
  { name: "pool-python", type: "poolmgr", language: "python" },
  { name: "deploy-node", type: "newdeploy", language: "node" },
  { name: "image", type: "container" },
];
const COLD = { name: "cold", type: "poolmgr", language: "node" };
const NAMES = WARM.map(({ name }) => name);

// The steps of docs/replacing-fission.md, in order, with the chart's defaults.
describe("a Fission installation that changes its executor", () => {
  let fission, replacement, functions;

  beforeAll(async () => {
    fission = await Installation.start();
    replacement = await Replacement.prepare(fission);
    functions = new Functions(fission);
    await fission.rollOut(fission.deployment("executor"));
    await fission.rollOut(fission.deployment("router"));
    await functions.createEnvironments();
    for (const fn of [...WARM, COLD]) await functions.create(fn);
    for (const name of NAMES) await firstCall(name);
    await untilPoolsAreFull();
  });

  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

  afterAll(async () => {
    await functions.deleteEverything();
    await fission.remove("executor");
  });

  async function untilPoolsAreFull() {
    const pools = async () =>
      (await functions.pods("managed=true")).map((pod) =>
        pod.status.containerStatuses?.every((it) => it.ready),
      );
    await vi.waitFor(async () => expect(await pools()).toEqual([true, true]), PATIENTLY);
  }

  async function underLoad() {
    const load = new SteadyLoad(NAMES);
    onTestFinished(() => load.stop());
    await load.untilAllAnswer({}, 5);
    return load;
  }

  async function workloadUids() {
    const made = [kinds.Deployment, kinds.Service, kinds.HorizontalPodAutoscaler];
    const objects = await Promise.all(made.map((kind) => functions.list(kind, "executorType")));
    return objects.flat().map(({ metadata }) => metadata.uid);
  }

  it("is told by --plan what would be adopted, and nothing is written", async () => {
    const versions = async () => {
      const read = [kinds.Function, kinds.Deployment, kinds.Service, kinds.Pod, kinds.Lease];
      const objects = await Promise.all(read.map((kind) => functions.list(kind)));
      return objects.flat().map(({ metadata: { uid, generation, labels, annotations } }) => ({
        uid,
        generation,
        labels,
        annotations,
      }));
    };
    const before = await versions();

    const plan = await replacement.plan();

    expect(await versions()).toEqual(before);
    const steps = plan.split("\n").map((line) => line.split(/[: ]+/).slice(0, 3).join(" "));
    for (const { metadata } of await functions.list(kinds.Deployment, "functionName")) {
      expect(steps).toContain(`adopt Deployment default/${metadata.name}`);
    }
    for (const { metadata } of await functions.pods("managed=false")) {
      expect(steps).toContain(`adopt Pod default/${metadata.name}`);
    }
    expect(plan).toMatch(/ 0 to create, .* 0 to delete, 0 to refuse/);
  });

  it("is taken over under load, with no pod restarted and no request failed", async () => {
    const load = await underLoad();
    const pods = await functions.servingPods();
    const loaded = await functions.pods("fission.io/served=true");
    const workloads = await workloadUids();

    // The default of v1.27.0's chart, with which Fission's executor would delete everything.
    await fission.rollOut(replacement.deployment({ ADOPT_EXISTING_RESOURCES: "false" }));

    await load.untilAllAnswer({ version: "v1" }, 40);
    await load.stop();
    expect(load.failures).toEqual([]);
    // A router that finds a pod slow to accept asks for another, so there may be more.
    expect(await functions.servingPods()).toEqual(expect.arrayContaining(pods));
    expect(await workloadUids()).toEqual(workloads);
    const state = await replacement.debugInfo();
    for (const { metadata } of loaded) expect(state).toContain(metadata.name);
    const log = await fission.logsOf("executor");
    expect(log).toContain("ADOPT_EXISTING_RESOURCES");
    expect(log).not.toMatch(/forbidden/i);
  });

  it("then starts cold functions from the pools that it had", async () => {
    expect((await call(COLD.name)).version).toBe("v1");
    expect(await functions.list(kinds.Deployment, "executorType=poolmgr")).toHaveLength(2);
  });

  it("then updates the functions that it had", async () => {
    const load = await underLoad();

    for (const fn of WARM) await functions.updateCode(fn, "v2");

    await load.untilAllAnswer({ version: "v2" });
    await load.stop();
    expect(load.failures).toEqual([]);
  });

  it("goes back to Fission's executor under load, with no request failed", async () => {
    await untilPoolsAreFull();
    const load = await underLoad();
    const original = fission.deployment("executor", { ADOPT_EXISTING_RESOURCES: "true" });
    original.spec.strategy = { type: "Recreate" };

    await fission.rollOut(original);

    // Past any rollout that it began, and the end of the pods that the rollout replaced.
    await load.untilAllAnswer({ version: "v2" }, 40);
    const unsettled = async () =>
      (await functions.list(kinds.Pod, "executorType in (newdeploy,container)")).length;
    await expect.poll(unsettled, PATIENTLY).toBe(2);
    await load.untilAllAnswer({ version: "v2" });
    await load.stop();
    expect(load.failures).toEqual([]);
  });

  it("then has Fission's executor start, update and delete functions again", async () => {
    for (const fn of [...WARM, COLD]) await functions.updateCode(fn, "v3");
    for (const { name } of [...WARM, COLD]) {
      await expect.poll(async () => (await call(name)).version, PATIENTLY).toBe("v3");
    }

    for (const fn of [...WARM, COLD]) await functions.delete(fn);

    await expect.poll(() => functions.list(kinds.Function), PATIENTLY).toEqual([]);
    await expect
      .poll(() => functions.list(kinds.Deployment, "functionName"), PATIENTLY)
      .toEqual([]);
  });
});
