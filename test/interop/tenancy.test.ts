import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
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
    // `default` was a tenant too. Its fetchers would go on expecting that tenant's key.
    await fission.node.kubectl([
      "delete",
      "secret",
      "fission-internal-auth-keys",
      "--ignore-not-found",
    ]);
  });

  const executorContainers = () =>
    fission.kubectl("get", "pods", "-l", "svc=executor", "-o", "jsonpath={..containerID}");

  describe.each(["dynamic", "cluster"])("in the mode %s", (mode) => {
    const names = ["poolmgr", "newdeploy"].map((type) => `${mode}-${type}`);
    let namespace, executor;

    const cli = (...args) => fission.cliIn(namespace, ...args);
    const list = async (kind) => (await fission.node.kube.list(kind, { namespace })).items;

    function setSecret(WORD) {
      const metadata = { namespace, name: "password" };
      return fission.apply([{ apiVersion: "v1", kind: "Secret", metadata, stringData: { WORD } }]);
    }

    async function untilAllAnswer(secret) {
      for (const name of names) {
        await expect.poll(() => call(name), PATIENTLY).toMatchObject({ secret });
      }
    }

    beforeAll(async () => {
      await fission.upgrade(`tenancy.mode=${mode}`);
      await fission.rollOut(replacement.deployment());
      await fission.rollOut(fission.deployment("router"));
      executor = await executorContainers();
      namespace = await fission.node.createNamespace(mode);
      await setSecret("first");
      const runtime = ["--image", IMAGES.pythonEnv, "--poolsize", "1", "--graceperiod", "1"];
      await cli("env", "create", "--name", "python", ...runtime);
      for (const name of names) {
        const code = ["--env", "python", "--code", sourceFile("handler.py")];
        const type = ["--executortype", name.split("-")[1]];
        await cli("fn", "create", "--name", name, "--secret", "password", ...code, ...type);
        await cli("route", "create", "--name", name, "--function", name, "--url", `/${name}`);
      }
    });

    afterAll(() => fission.node.deleteNamespace(namespace));

    it("is served once it is a tenant", async () => {
      if (mode === "dynamic") {
        expect(await list(kinds.Deployment)).toEqual([]);
        await cli("tenant", "enable");
      }

      await untilAllAnswer("first");
    });

    it("has fetchers that hold its own key, and answer nobody who lacks that", async () => {
      for (const name of names) {
        const { pod } = await call(name);
        const { spec, status } = await fission.node.kube.get(kinds.Pod, { namespace, name: pod });
        const { env } = spec.containers.find((it) => it.name === "fetcher");
        const key = env.find((it) => it.name === "FISSION_FETCHER_KEY").valueFrom.secretKeyRef;
        const unsigned = { method: "POST", body: "{}" };

        expect(key.optional).toBe(false);
        expect((await fetch(`http://${status.podIP}:8000/specialize`, unsigned)).status).toBe(401);
      }
    });

    it("has its pods replaced when a Secret changes", async () => {
      await setSecret("second");

      await untilAllAnswer("second");
    });

    it.runIf(mode === "dynamic")("loses nothing by leaving, and can join again", async () => {
      const uids = async () => (await list(kinds.Deployment)).map((it) => it.metadata.uid);
      const before = await uids();

      await cli("tenant", "disable", "--force");
      const served = async () => JSON.parse(await replacement.debugInfo()).functions;
      await expect.poll(served, PATIENTLY).toEqual([]);
      const tenants = () =>
        fission.kubectl("get", "fissiontenants", "-o", "jsonpath={..namespace}");
      await expect.poll(tenants, PATIENTLY).not.toContain(namespace);
      await cli("tenant", "enable");
      await setSecret("third");

      await untilAllAnswer("third");
      expect(await uids()).toEqual(before);
    });

    it("is left empty when its functions go, by an executor that never restarted", async () => {
      const all = "httptriggers.fission.io,functions.fission.io,environments.fission.io";

      await fission.node.kubectl(["delete", all, "--all", "-n", namespace, "--timeout=2m"]);

      await expect.poll(() => list(kinds.Deployment), PATIENTLY).toEqual([]);
      await expect.poll(() => list(kinds.Service), PATIENTLY).toEqual([]);
      expect(await executorContainers()).toBe(executor);
    });
  });
});
