import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { Functions } from "./fission/functions.ts";
import { Installation, PATIENTLY } from "./fission/installation.ts";
import { describeGiven } from "./fission/needs.ts";
import { Replacement } from "./fission/replacement.ts";
import { SteadyLoad, call } from "./fission/traffic.ts";

const FUNCTIONS = [
  { name: "pool", type: "poolmgr", language: "python" },
  { name: "deploy", type: "newdeploy", language: "python" },
];
const aliasOf = ({ name }) => `${name}-prod`;

// Each function has the versions v1 and v2, and the live code v3. Its alias starts at v1.
describeGiven(["newer"], "functions whose versions Fission's executor is serving", () => {
  let fission, replacement, functions;

  beforeAll(async () => {
    fission = await Installation.start();
    replacement = await Replacement.prepare(fission);
    functions = new Functions(fission);
    await fission.rollOut(fission.deployment("executor"));
    await fission.rollOut(fission.deployment("router"));
    await functions.createEnvironments();
    await Promise.all(FUNCTIONS.map(publishAndServe));
  });

  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

  afterAll(async () => {
    await functions.deleteEverything();
    await fission.remove("executor");
  });

  async function publishAndServe(fn) {
    await functions.create(fn);
    // Fission's programs write the status meanwhile, and the CLI does not retry a conflict.
    const update = (code) => vi.waitFor(() => functions.updateCode(fn, code), PATIENTLY);
    // Fission's executor answers a version of a Deployment's first generation with the live code.
    for (const code of ["v0", "v1"]) await update(code);
    for (const code of ["v2", "v3"]) {
      await fission.cli("fn", "publish", "--name", fn.name, "--wait");
      await update(code);
    }
    // This comes first, because under Fission's executor a version's pods get live requests too.
    await untilItAnswers(fn.name, "v3");
    const alias = aliasOf(fn);
    const target = ["--function", fn.name, "--version", `${fn.name}-v1`];
    await fission.cli("alias", "create", "--name", alias, ...target);
    await functions.route(alias, "--function", fn.name, "--function-alias", alias);
    await untilItAnswers(alias, "v1");
  }

  async function untilItAnswers(route, version) {
    await vi.waitFor(async () => expect((await call(route)).version).toBe(version), PATIENTLY);
  }

  async function versionsInAnswers(route) {
    const answers = [];
    for (let i = 0; i < 20; i++) answers.push(await call(route));
    return [...new Set(answers.map(({ version }) => version))];
  }

  it("are taken over under load, with no pod restarted and no request failed", async () => {
    const deploymentPods = () => functions.list(kinds.Pod, "functionName=deploy");
    await expect.poll(deploymentPods, PATIENTLY).toHaveLength(2);
    const load = new SteadyLoad(FUNCTIONS.map(aliasOf));
    onTestFinished(() => load.stop());
    await load.untilAllAnswer({ version: "v1" }, 5);
    const pods = await functions.servingPods();

    await fission.rollOut(replacement.deployment());

    await load.untilAllAnswer({ version: "v1" }, 80);
    await load.stop();
    expect(load.failures).toEqual([]);
    expect(await functions.servingPods()).toEqual(expect.arrayContaining(pods));
    expect(await deploymentPods()).toHaveLength(2);
  });

  it.for(FUNCTIONS)("follow an alias forward, and back to the same pod: $type", async (fn) => {
    const alias = aliasOf(fn);
    const pods = await functions.pods(`fission.io/function-version=${fn.name}-v1`);

    await fission.cli("alias", "update", "--name", alias, "--version", `${fn.name}-v2`);
    await untilItAnswers(alias, "v2");
    expect(await versionsInAnswers(alias)).toEqual(["v2"]);
    await fission.cli("fn", "rollback", "--name", fn.name, "--alias", alias, "--wait");
    await untilItAnswers(alias, "v1");

    expect(await versionsInAnswers(alias)).toEqual(["v1"]);
    expect(pods.map((it) => it.metadata.name)).toContain((await call(alias)).pod);
  });

  it.for(FUNCTIONS)("keep a version's code apart from an edit: $type", async (fn) => {
    await functions.updateCode(fn, "v4");

    await untilItAnswers(fn.name, "v4");
    await expect.poll(() => versionsInAnswers(fn.name), PATIENTLY).toEqual(["v4"]);
    expect(await versionsInAnswers(aliasOf(fn))).toEqual(["v1"]);
  });

  it.for(FUNCTIONS)("share an alias's calls by its weight: $type", async (fn) => {
    const split = ["--secondary-version", `${fn.name}-v2`, "--weight", "50"];
    const update = (...flags) => fission.cli("alias", "update", "--name", aliasOf(fn), ...flags);
    const versions = async () => (await versionsInAnswers(aliasOf(fn))).sort();

    await update(...split);
    await expect.poll(versions, PATIENTLY).toEqual(["v1", "v2"]);

    await update("--clear-weight");
    await expect.poll(versions, PATIENTLY).toEqual(["v1"]);
  });

  it.for(FUNCTIONS)("are found by version with Fission's CLI: $type", async (fn) => {
    const [aliased, live] = [await call(aliasOf(fn)), await call(fn.name)];

    const listing = await fission.cli("fn", "pods", "--name", fn.name, "--alias", aliasOf(fn));

    expect(listing).toContain(aliased.pod);
    expect(listing).not.toContain(live.pod);
  });

  it("refuse a version that does not exist", async () => {
    const [fn] = await functions.list(kinds.Function);
    fn.metadata.labels = { "fission.io/function-version": `${fn.metadata.name}-v9` };
    const path = "/v2/getServiceForFunction";

    const response = await replacement.request({ method: "POST", path, body: JSON.stringify(fn) });

    expect(response.status).toBe(404);
    expect(await response.text()).toContain(`${fn.metadata.name}-v9`);
  });

  it("lose all that a version had when it is deleted", async () => {
    const names = FUNCTIONS.map(({ name }) => `${name}-v2`);
    const objects = () => functions.objects(`fission.io/function-version in (${names.join()})`);
    expect(await objects()).not.toEqual([]);

    await fission.node.kubectl(["delete", "functionversions", ...names]);

    await expect.poll(objects, PATIENTLY).toEqual([]);
    expect(await fission.logsOf("executor")).not.toMatch(/forbidden/i);
  });
});
