import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { Functions, sourceFile } from "./fission/functions.ts";
import { Installation, PATIENTLY } from "./fission/installation.ts";
import { FUNCTION_NAMESPACE as namespace } from "./fission/manifests.ts";
import { describeGiven } from "./fission/needs.ts";
import { Replacement } from "./fission/replacement.ts";
import { call, firstCall } from "./fission/traffic.ts";

const WITH_STATE = [
  "functionState.enabled=true",
  "statestore.enabled=true",
  "statestore.mode=embedded",
];

describeGiven(["newer"], "the fields that Functions gained after v1.27.0", () => {
  let fission, replacement, functions;
  const executor = () =>
    replacement.deployment({ EXECUTOR_PROVISIONED_CONCURRENCY_ENABLED: "true" });

  beforeAll(async () => {
    fission = await Installation.start();
    await fission.upgrade(...WITH_STATE);
    replacement = await Replacement.prepare(fission);
    await fission.rollOut(executor());
    await fission.rollOut(fission.deployment("router"));
    functions = new Functions(fission);
    await functions.createEnvironments();
  });

  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

  afterAll(async () => {
    await functions.deleteEverything();
    await fission.remove("executor");
    await fission.upgrade();
  });

  async function create(name, source, ...flags) {
    const code = ["--env", "node", "--code", sourceFile(source)];
    await fission.cli("fn", "create", "--name", name, ...code, ...flags);
    await functions.route(name, "--function", name);
  }

  describe("provisionedConcurrency", () => {
    const fn = { name: "warm", type: "poolmgr", language: "python" };
    const warmPods = async () =>
      (await functions.pods("functionName=warm,fission.io/provisioned=true")).map(
        (it) => it.metadata.name,
      );
    const status = async () =>
      (await fission.node.kube.get(kinds.Function, { namespace, name: fn.name })).status;
    const metric = (name) => replacement.metric(`fission_provisioned_${name}`, '"warm"');
    const condition = (reason) =>
      expect.arrayContaining([expect.objectContaining({ type: "Provisioned", reason })]);

    async function untilWarm(count) {
      await expect.poll(warmPods, PATIENTLY).toHaveLength(count);
      await expect.poll(status, PATIENTLY).toMatchObject({
        provisionedReady: count,
        provisionedTarget: count,
        conditions: condition("ProvisionedSatisfied"),
      });
      return warmPods();
    }

    it("loads pods before any request, and shows them in labels, status and metrics", async () => {
      await functions.create(fn, "--provisioned-concurrency", "2");

      const pods = await untilWarm(2);

      expect(await Promise.all(["target", "ready"].map(metric))).toEqual([2, 2]);
      expect(await metric("eager_specializations_total")).toBe(2);
      expect(pods).toContain((await firstCall(fn.name)).pod);
    });

    it("replaces a lost pod, and keeps the other", async () => {
      const [lost, other] = await warmPods();

      await fission.node.kube.delete(kinds.Pod, { namespace, name: lost });

      const pods = await untilWarm(2);
      expect(pods).toContain(other);
      expect(pods).not.toContain(lost);
    });

    it("keeps its pods through a restart of the executor", async () => {
      const pods = await warmPods();

      await fission.remove("executor");
      await fission.rollOut(executor());

      await expect.poll(() => metric("ready"), PATIENTLY).toBe(2);
      expect(await untilWarm(2)).toEqual(pods);
    });

    it("follows an open window, even below the base", async () => {
      const always = {
        name: "always",
        start: "CRON_TZ=UTC 0/5 * * * *",
        duration: "1h",
        target: 1,
      };

      await functions.patch(fn.name, { provisionedConcurrency: { windows: [always] } });

      await untilWarm(1);
      expect(await status()).toMatchObject({ provisionedSpecTarget: 2 });
    });

    it("lets go of its pods when the field is removed", async () => {
      await functions.patch(fn.name, { provisionedConcurrency: null });

      await expect.poll(warmPods, PATIENTLY).toEqual([]);
      await expect
        .poll(status, PATIENTLY)
        .toMatchObject({ conditions: condition("ProvisionedDisabled") });
      await functions.delete(fn);
    });
  });

  const mountSecret = (name) =>
    functions.patch(name, { secrets: [{ namespace, name: "password", mountPath: "app/login" }] });

  it("mountPath decides where a pool's fetcher writes a Secret", async () => {
    await create("mounted", "settings.cjs");

    await mountSecret("mounted");

    await expect.poll(() => call("mounted"), PATIENTLY).toMatchObject({ file: "first" });
  });

  it("env, envFrom and mountPath reach a Deployment, and follow their sources", async () => {
    const setColour = (COLOUR) =>
      fission.apply([
        {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { namespace, name: "look" },
          data: { COLOUR },
        },
      ]);
    await setColour("red");
    await create(
      "variables",
      "settings.cjs",
      ...["--executortype", "newdeploy", "--env-var", "PLAIN=text"],
      ...["--env-from-secret", "password/WORD:RENAMED", "--env-from-configmap", "look"],
    );
    await mountSecret("variables");
    await expect
      .poll(() => call("variables"), PATIENTLY)
      .toMatchObject({
        file: "first",
        variables: { PLAIN: "text", RENAMED: "first", COLOUR: "red" },
      });

    await setColour("blue");

    await expect
      .poll(() => call("variables"), PATIENTLY)
      .toMatchObject({ variables: { COLOUR: "blue" } });
  });

  it("env and mountPath reach a container function", async () => {
    await functions.create({ name: "image", type: "container" });

    await functions.patch("image", { env: [{ name: "PLAIN", value: "text" }] });
    await mountSecret("image");

    await expect
      .poll(() => call("image"), PATIENTLY)
      .toMatchObject({ plain: "text", file: "first", secret: "first" });
  });

  describeGiven(["chart"], "with Fission's state service", () => {
    it("state gives each function its own keyspace, or the one that it names", async () => {
      await create("own", "counter.cjs", "--state");
      const shared = ["--state", "--state-keyspace", "shared"];
      await create("in-pool", "counter.cjs", ...shared);
      await create("in-deployment", "counter.cjs", ...shared, "--executortype", "newdeploy");

      expect(await firstCall("own")).toEqual({ keyspace: "own", calls: 1 });
      expect(await firstCall("in-pool")).toEqual({ keyspace: "shared", calls: 1 });
      expect(await firstCall("in-deployment")).toEqual({ keyspace: "shared", calls: 2 });
    });
  });
});
