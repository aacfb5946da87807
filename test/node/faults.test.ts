import { isPodReady, kinds } from "@fnexec/core";
import { connectExecutor } from "@fnexec/http";
import { currentNode } from "@fnexec/test-cluster";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { runServer } from "../../examples/executor-server/test/server-process.ts";
import { createExecutorAccount } from "../cluster/shipped-role.ts";
import { steadyLoad } from "../steady-load.ts";

const TYPES = ["poolmgr", "newdeploy", "container"];
/** The node has a network of its own, in which these are free. */
const PORTS = [18_881, 18_882];
const OUTAGE_MS = 30_000;
const patiently = { timeout: 120_000, interval: 200 };

// `load` differs whenever the code is loaded anew, even in the same pod.
const ANSWER = `const answer = { pod: require("os").hostname(), load: require("crypto").randomUUID() };`;
const HANDLER = `${ANSWER} module.exports = () =>
  new Promise((resolve) => setTimeout(resolve, 100, { status: 200, body: answer }));`;
const SERVER = `${ANSWER} require("http").createServer((_, response) =>
  setTimeout(() => response.end(JSON.stringify(answer)), 100)).listen(3000);`;

const node = await currentNode();
const { kube, images } = node;
const account = await createExecutorAccount(node);
const namespace = await node.createNamespace("faults");
const named = (name) => ({ namespace, name });
const list = async (kind, labelSelector = "") =>
  (await kube.list(kind, { namespace, labelSelector })).items;
const urlOf = (port) => `http://127.0.0.1:${port}`;

function addFunction(name, ExecutorType, { MinScale = 1 } = {}) {
  const ports = [{ containerPort: 3000 }];
  const main = { name, image: images.node, args: ["node", "-e", SERVER], ports };
  const podspec = { containers: [main], terminationGracePeriodSeconds: 0 };
  return kube.create(kinds.Function, {
    metadata: named(name),
    spec: {
      environment: named("node"),
      package: { packageref: named("code") },
      InvokeStrategy: { ExecutionStrategy: { ExecutorType, MinScale, MaxScale: 1 } },
      idletimeout: 3600,
      requestsPerPod: 10,
      ...(ExecutorType === "container" && { podspec }),
    },
  });
}

/** Runs executor-server under the shipped Role, until the test ends. */
async function startReplica(port, { elect = false } = {}) {
  const flags = ["--kubeconfig", account.kubeconfig, "--namespaces", namespace, "--invoke"];
  const server = runServer([...flags, `--port=${port}`, ...(elect ? ["--leader-election"] : [])], {
    FETCHER_IMAGE: images.fetcher,
    METRICS_ADDR: "0",
  });
  onTestFinished(async ({ task }) => {
    await server.stop();
    if (task.result?.state === "fail") console.log(`The replica at ${port}:\n${server.output}`);
  });
  await server.url();
  const isReady = async () => (await fetch(`${urlOf(port)}/readyz`)).ok;
  return { ...server, port, isReady, kill: () => (server.child.kill("SIGKILL"), server.exited) };
}

async function read(response) {
  const text = await response.text();
  if (!response.ok) throw new Error(`${response.status}: ${text}`);
  return JSON.parse(text);
}

/** What no fault may change. */
async function workloads() {
  const pods = await list(kinds.Pod, `fnexec/function-name in (${TYPES.join(",")})`);
  const deployments = await list(kinds.Deployment, "fnexec/function-name notin (cold,asleep)");
  return {
    deployments: deployments.map(({ metadata, spec }) => [metadata.uid, spec.template]),
    pods: pods.map(({ metadata, status }) => [
      metadata.uid,
      metadata.deletionTimestamp,
      status.containerStatuses.map(({ restartCount }) => restartCount),
    ]),
  };
}

/** Keeps a call running on each strategy, as a control plane does that follows the leader. */
async function startTraffic(ports, { invoke = false } = {}) {
  const client = connectExecutor({ urls: ports.map(urlOf), failoverTimeoutMs: patiently.timeout });
  onTestFinished(() => client.close());
  const call = async (name) => read(await client.fetch(named(name)));
  const callByProxy = async (name) =>
    read(await fetch(`${urlOf(ports[0])}/fission-function/${namespace}/${name}`));
  const expected = await Promise.all(TYPES.map((type) => vi.waitFor(() => call(type), patiently)));
  await expect.poll(() => list(kinds.Pod, "fnexec/served=true"), patiently).toHaveLength(1);
  const before = await workloads();
  const ways = invoke ? [call, callByProxy] : [call];
  const load = steadyLoad(ways.flatMap((way) => TYPES.map((type) => () => way(type))));

  /** Resolves once each function has answered a call that began after now. */
  async function flows() {
    const seen = load.answers.length;
    await vi.waitFor(() => {
      for (const { pod } of load.failures.length > 0 ? [] : expected) {
        const answers = load.answers.slice(seen).filter((it) => it.pod === pod);
        expect(answers.length).toBeGreaterThan(ways.length);
      }
    }, patiently);
    expect(load.failures).toEqual([]);
  }
  await flows();
  return {
    call,
    flows,
    /** No request failed, all were answered by the same loads, and no workload has changed. */
    async expectUndisturbed() {
      await flows();
      expect(await load.stop()).toEqual([]);
      const distinct = (answers) => new Set(answers.map((it) => JSON.stringify(it)));
      expect(distinct(load.answers)).toEqual(distinct(expected));
      expect(await workloads()).toEqual(before);
    },
  };
}

/** New functions start, from the pool and from zero, and leave nothing when they are deleted. */
async function expectColdStarts({ call }) {
  await addFunction("cold", "poolmgr");
  await addFunction("asleep", "container", { MinScale: 0 });
  const names = ["cold", "asleep"];
  try {
    // A leader has yet to renew its lease, and kube-proxy to find its API server again.
    const answers = await Promise.all(names.map((it) => vi.waitFor(() => call(it), patiently)));
    expect(answers[0].pod).toContain("poolmgr");
    expect(answers[1].pod).toContain("asleep");
  } finally {
    for (const name of names) await kube.delete(kinds.Function, named(name));
  }
  const left = () => list(kinds.Pod, "fnexec/function-name in (cold,asleep)");
  await expect.poll(left, patiently).toEqual([]);
}

beforeAll(async () => {
  await account.grant(namespace);
  const environment = named("node");
  await kube.create(kinds.Environment, {
    metadata: environment,
    spec: {
      version: 3,
      runtime: { image: images.nodeEnv },
      poolsize: 2,
      terminationGracePeriod: 0,
    },
  });
  const deployment = { type: "literal", literal: btoa(HANDLER) };
  await kube.create(kinds.Package, { metadata: named("code"), spec: { environment, deployment } });
  const built = { status: { buildstatus: "none" } };
  await kube.patch(kinds.Package, named("code"), built, { subresource: "status" });
  for (const type of TYPES) await addFunction(type, type);
});

afterAll(() => node.deleteNamespace(namespace));

describe("under steady load on all three strategies", { timeout: 420_000 }, () => {
  it("an executor that is killed and restarted loses no pod, and loads none again", async () => {
    const first = await startReplica(PORTS[0]);
    const traffic = await startTraffic([first.port]);
    await first.kill();
    await startReplica(first.port);
    await traffic.flows();
    await expectColdStarts(traffic);
    const pool = async () => (await list(kinds.Pod, "fnexec/pooled=true")).map(isPodReady);
    await expect.poll(pool, patiently).toEqual([true, true]);
    await traffic.expectUndisturbed();
  });

  it("a standby takes over from a leader that stops, and from one that is killed", async () => {
    const first = await startReplica(PORTS[0], { elect: true });
    await vi.waitUntil(first.isReady, patiently);
    const second = await startReplica(PORTS[1], { elect: true });
    const traffic = await startTraffic(PORTS);
    async function handOver(how, end, heir) {
      expect(await heir.isReady()).toBe(false);
      const since = performance.now();
      const ended = end();
      await vi.waitUntil(heir.isReady, { ...patiently, interval: 20 });
      console.log(`The hand-over after ${how} took ${Math.round(performance.now() - since)} ms`);
      await traffic.flows();
      return ended;
    }

    expect(await handOver("SIGTERM", first.stop, second)).toBe(0);
    await handOver("SIGKILL", second.kill, await startReplica(first.port, { elect: true }));
    await expectColdStarts(traffic);
    await traffic.expectUndisturbed();
  });

  it.each([
    { fault: "a restart of the API server", outageMs: 0, elect: false },
    { fault: "30 s without the API server", outageMs: OUTAGE_MS, elect: false },
    { fault: "30 s without the API server, with a standby", outageMs: OUTAGE_MS, elect: true },
  ])(
    "$fault fails no warm request, and cold starts work afterwards",
    async ({ outageMs, elect }) => {
      const leader = await startReplica(PORTS[0], { elect });
      await vi.waitUntil(leader.isReady, patiently);
      if (elect) await startReplica(PORTS[1], { elect });
      // Either replica may get the lease afterwards, and only the client follows it.
      const traffic = await startTraffic(elect ? PORTS : [leader.port], { invoke: !elect });

      await node.stopApiServer();
      try {
        const over = AbortSignal.timeout(outageMs);
        do await traffic.flows();
        while (!over.aborted);
        expect(await leader.isReady()).toBe(true);
      } finally {
        await node.startApiServer();
      }
      await expectColdStarts(traffic);
      await traffic.expectUndisturbed();
    },
  );
});
