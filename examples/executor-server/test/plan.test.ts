import { join } from "node:path";
import { kinds, silentLogger } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { describe, expect, it, onTestFinished } from "vitest";
import { assembleExecutor } from "../src/assemble.js";
import { formatPlan } from "../src/plan/plan-steps.js";
import { makePlan } from "../src/plan/plan.js";
import { readSettings } from "../src/settings/settings.js";
import { APP } from "./server-process.js";

async function setUp() {
  const cluster = await startLocalCluster({ specs: join(APP, "specs"), pods: {} });
  onTestFinished(() => cluster.stop());
  const settings = await readSettings({ "replace-fission": true }, {});
  async function plan() {
    const writes: string[] = [];
    cluster.store.onWrite(({ by, object }) => by === "client" && writes.push(object.metadata.name));
    const text = formatPlan(await makePlan(settings, cluster, silentLogger));
    expect(writes).toEqual([]);
    return text;
  }
  return { cluster, settings, plan };
}

describe("--plan", () => {
  it("lists what a first start would create", async () => {
    const text = await (await setUp()).plan();
    expect(text).toMatch(/^create +Deployment default\/poolmgr-node/m);
    expect(text).toMatch(/^create +Service default\/container-echo/m);
    expect(text).toMatch(/0 to roll, 0 to delete, 0 to refuse/);
  });

  it("does not list the questions that it asks about an existing account", async () => {
    const { cluster, plan } = await setUp();
    const metadata = { namespace: "default", name: "fission-fetcher" };
    await cluster.kube.create(kinds.ServiceAccount, { metadata });
    expect(await plan()).not.toContain("AccessReview");
  });

  it("adopts a loaded pod, and deletes one whose function has changed", async () => {
    const { cluster, settings, plan } = await setUp();
    const earlier = createExecutor({
      ...settings.runtime,
      kube: cluster.kube,
      types: [poolmgr({ specializer: { preparePod: (pod) => pod, specialize: async () => {} } })],
    });
    await earlier.start();
    (await earlier.acquire("hello")).release();
    await earlier.settled();
    const { name } = earlier.snapshot().functions.flatMap((fn) => fn.services)[0]!;
    await earlier.stop();

    expect((await plan()).match(/^(adopt|delete) +Pod .*/gm)).toEqual([
      `adopt   Pod default/${name}`,
    ]);
    const hello = { namespace: "default", name: "hello" };
    await cluster.kube.patch(kinds.Function, hello, { spec: { requestsPerPod: 2 } });
    expect(await plan()).toContain(`delete  Pod default/${name}`);
  });

  it("lists what a take-over would adopt, roll, delete and refuse", async () => {
    const { cluster, settings, plan } = await setUp();
    const earlier = assembleExecutor(settings, cluster, silentLogger);
    await earlier.start();
    await earlier.settled();
    await earlier.stop();

    const { kube } = cluster;
    const named = (name: string) => ({ namespace: "default", name });
    const counter = await kube.get(kinds.Function, named("counter"));
    const resources = { limits: { cpu: "1" } };
    await kube.patch(kinds.Function, counter.metadata, { spec: { resources } });
    const annotations = { "fnexec/executor-type": "no-such-type" };
    await kube.patch(kinds.Function, named("hello"), { metadata: { annotations } });
    const echo = cluster.store.list(kinds.Service).find((it) => it.metadata.name.includes("echo"))!;
    const labels = { ...echo.metadata.labels, functionName: "gone", functionUid: "gone" };
    await kube.create(kinds.Service, {
      metadata: { ...named("left-over"), labels, annotations: echo.metadata.annotations },
      spec: { ports: [{ port: 80 }] },
    });

    const text = await plan();
    expect(text).toMatch(/^adopt +Deployment default\/poolmgr-node/m);
    expect(text).toMatch(/^adopt +Deployment default\/container-echo/m);
    expect(text.match(/^roll .*/gm)).toEqual([expect.stringContaining("newdeploy-counter")]);
    expect(text).toMatch(/^delete +Service default\/left-over/m);
    expect(text).toMatch(/^refuse +Function default\/hello: .*no-such-type/m);
  });
});
