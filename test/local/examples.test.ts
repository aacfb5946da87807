import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startLocalCluster } from "@fnexec/local";
import { executorTypeConformance } from "@fnexec/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { sandboxes } from "../../examples/sandboxes/src/sandboxes.ts";
import { testExamples } from "../example-scenarios.ts";

testExamples(
  async () => {
    const cluster = await startLocalCluster();
    onTestFinished(() => cluster.stop());
    return { kube: cluster.kube, network: cluster.network, namespace: "default" };
  },
  { runsCode: true },
);

describe("sandboxes conform", () => {
  const cases = executorTypeConformance({ type: sandboxes(), affinityKey: "workspace" });
  for (const { name, run } of cases) it(name, run);
});

describe("the program of", () => {
  const main = (name) =>
    fileURLToPath(new URL(`../../examples/${name}/dist/main.js`, import.meta.url));

  it.each([
    ["sandboxes", /"workspace":"red".*"notes":\["first","third"\]/],
    ["replicas", /^(\w) leads: {"pod".*\n(?!\1)\w leads: {"pod"/],
    ["warmstart", /newdeploy\W+\d+.*\n.*warmstart\W+\d+/],
  ])("%s prints its result and ends", async (name, result) => {
    const { stdout } = await promisify(execFile)(process.execPath, [main(name)]);
    expect(stdout).toMatch(result);
  });

  it("embed serves until it is told to stop", async () => {
    const child = spawn(process.execPath, [main("embed"), "--port", "0"]);
    onTestFinished(() => void child.kill("SIGKILL"));
    const [url] = /http:[\d/.:]+\d/.exec(String(await once(child.stdout, "data")));
    expect((await fetch(`${url}/executor/readyz`)).status).toBe(200);
    child.kill();
    expect(await once(child, "exit")).toEqual([0, null]);
  });
});
