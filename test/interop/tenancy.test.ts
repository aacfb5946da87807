import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, expect, it } from "vitest";
import { sourceFile } from "./fission/functions.ts";
import { IMAGES } from "./fission/images.ts";
import { Installation, PATIENTLY } from "./fission/installation.ts";
import { describeGiven } from "./fission/needs.ts";
import { Replacement } from "./fission/replacement.ts";
import { call } from "./fission/traffic.ts";

// The executor has only the grants of Fission's chart and those of its tenant controller.
describeGiven(["chart"], "a namespace that is made while the executor runs", () => {
  let fission, replacement;

  beforeAll(async () => {
    fission = await Installation.start();
    replacement = await Replacement.prepare(fission);
  });

  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

  afterAll(async () => {
    await fission.remove("executor");
    await fission.upgrade();
  });

  async function createFunctions(namespace) {
    const cli = (...args) => fission.cliIn(namespace, ...args);
    const runtime = ["--image", IMAGES.pythonEnv, "--poolsize", "1", "--graceperiod", "1"];
    await cli("env", "create", "--name", "python", ...runtime);
    const names = [];
    for (const type of ["poolmgr", "newdeploy"]) {
      const name = `${namespace}-${type}`;
      const code = ["--env", "python", "--code", sourceFile("hello.py")];
      await cli("fn", "create", "--name", name, "--executortype", type, ...code);
      await cli("route", "create", "--name", name, "--function", name, "--url", `/${name}`);
      names.push(name);
    }
    return names;
  }

  const executorPods = () =>
    fission.kubectl("get", "pods", "-l", "svc=executor", "-o", "jsonpath={..containerID}");

  it.for(["dynamic", "cluster"])("is served with its own key in the mode %s", async (mode) => {
    const { kube, kubectl, createNamespace, deleteNamespace } = fission.node;
    await fission.upgrade(`tenancy.mode=${mode}`);
    await fission.rollOut(replacement.deployment());
    await fission.rollOut(fission.deployment("router"));
    const executor = await executorPods();
    const namespace = await createNamespace(mode);
    const names = await createFunctions(namespace);

    if (mode === "dynamic") {
      expect((await kube.list(kinds.Deployment, { namespace })).items).toEqual([]);
      await fission.cliIn(namespace, "tenant", "enable");
    }

    for (const name of names) await expect.poll(() => call(name), PATIENTLY).toHaveProperty("pod");
    const { pod: name } = await call(names[0]);
    const { metadata } = await kube.get(kinds.Pod, { namespace, name });
    expect(metadata.annotations).toMatchObject({ "fission.io/auth-key-scheme": "namespace" });

    const all = "httptriggers.fission.io,functions.fission.io,environments.fission.io";
    await kubectl(["delete", all, "--all", "--namespace", namespace, "--timeout=2m"]);
    const deployments = async () => (await kube.list(kinds.Deployment, { namespace })).items;
    await expect.poll(deployments, PATIENTLY).toEqual([]);
    if (mode === "dynamic") await fission.cliIn(namespace, "tenant", "disable");
    await deleteNamespace(namespace);
    expect(await executorPods()).toBe(executor);
  });
});
