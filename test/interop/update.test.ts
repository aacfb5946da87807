import { kinds } from "@fnexec/core";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import { Functions } from "./fission/functions.ts";
import { IMAGES } from "./fission/images.ts";
import { inputs } from "./fission/inputs.ts";
import { Installation, PATIENTLY } from "./fission/installation.ts";
import { Replacement } from "./fission/replacement.ts";
import { SteadyLoad, firstCall } from "./fission/traffic.ts";

let fission, functions;

beforeAll(async () => {
  fission = await Installation.start();
  await fission.rollOut((await Replacement.prepare(fission)).deployment());
  await fission.rollOut(fission.deployment("router"));
  functions = new Functions(fission);
  await functions.setSecret("first");
});

beforeEach(({ onTestFailed }) => onTestFailed(async () => console.log(await fission.describe())));

afterAll(async () => {
  await functions.deleteEverything();
  await fission.remove("executor");
});

it.each([
  ["node", IMAGES.nodeEnv],
  ["python", IMAGES.pythonEnv],
])(
  "with default settings, a %s Deployment serves only new code 10 s after its rollout, and fails no GET",
  async (language, image) => {
    const fn = { name: `update-${language}`, type: "newdeploy", language };
    // The newer CLI writes a grace period of 0 unless it is given one.
    const flags = ["--poolsize", "0", ...(inputs.isNewer ? ["--graceperiod", "90"] : [])];
    await fission.cli("env", "create", "--name", language, "--image", image, ...flags);
    await functions.create(fn);
    await firstCall(fn.name);
    const load = new SteadyLoad([fn.name]);
    onTestFinished(() => load.stop());
    await load.untilAllAnswer({ version: "v1" });
    const selector = `functionName=${fn.name}`;
    const [old] = await functions.pods(selector);
    expect(old.spec.terminationGracePeriodSeconds).toBe(90);

    await functions.updateCode(fn, "v2");

    // The rollout is complete when the new pod is ready, which is when the old one is deleted.
    const oldPod = async () =>
      (await functions.list(kinds.Pod, selector)).find(
        (it) => it.metadata.uid === old.metadata.uid,
      );
    const isDeleted = async () => (await oldPod())?.metadata.deletionTimestamp !== undefined;
    await expect.poll(isDeleted, { ...PATIENTLY, interval: 100 }).toBe(true);
    const rolledOutAt = Date.now();
    await expect.poll(oldPod, PATIENTLY).toBeUndefined();
    await load.untilAllAnswer({ version: "v2" });
    await load.stop();

    const oldCodeUntil = load.lastAnswerAt(fn.name, "v1");
    console.log(
      `${fn.name}: old code answered until ${oldCodeUntil - rolledOutAt} ms after the rollout`,
    );
    expect(load.failures).toEqual([]);
    // The old pod's preStop sleep decides this time, whatever the speed of the machine.
    expect(oldCodeUntil - rolledOutAt).toBeLessThanOrEqual(10_000);
  },
);
