import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, expect, it } from "vitest";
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
  let fission, functions;

  beforeAll(async () => {
    fission = await Installation.start();
    await fission.upgrade(...WITH_STATE);
    const replacement = await Replacement.prepare(fission);
    await fission.rollOut(
      replacement.deployment({ EXECUTOR_PROVISIONED_CONCURRENCY_ENABLED: "true" }),
    );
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

  it("provisionedConcurrency loads pods before any request, and replaces a lost one", async () => {
    const fn = { name: "warm", type: "poolmgr", language: "python" };
    const warmPods = async () =>
      (await functions.pods("functionName=warm,fission.io/provisioned=true")).map(
        (it) => it.metadata.name,
      );
    const status = async () =>
      (await fission.node.kube.get(kinds.Function, { namespace, name: fn.name })).status;
    const condition = (reason) =>
      expect.arrayContaining([expect.objectContaining({ type: "Provisioned", reason })]);

    await functions.create(fn, "--provisioned-concurrency", "2");

    await expect.poll(status, PATIENTLY).toMatchObject({
      provisionedReady: 2,
      provisionedTarget: 2,
      conditions: condition("ProvisionedSatisfied"),
    });
    await expect.poll(warmPods, PATIENTLY).toHaveLength(2);
    const pods = await warmPods();
    expect(pods).toContain((await firstCall(fn.name)).pod);

    await fission.node.kube.delete(kinds.Pod, { namespace, name: pods[0] });
    await expect.poll(warmPods, PATIENTLY).toHaveLength(2);

    await fission.cli("fn", "update", "--name", fn.name, "--provisioned-concurrency", "0");
    await expect.poll(warmPods, PATIENTLY).toEqual([]);
    await expect
      .poll(status, PATIENTLY)
      .toMatchObject({ conditions: condition("ProvisionedDisabled") });
  });

  /** The CLI has no flag for this field. */
  async function mountSecret(name) {
    const secrets = [{ namespace, name: "password", mountPath: "app/login" }];
    const patch = JSON.stringify({ spec: { secrets } });
    await fission.node.kubectl([
      "patch",
      "functions.fission.io",
      name,
      "--type=merge",
      "-p",
      patch,
    ]);
  }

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
