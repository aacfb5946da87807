import { environmentInputs } from "@fnexec/workloads";
import { untracked } from "@fnexec/workloads/internal";
import { describe, expect, it } from "vitest";
import { unseenRequestsMs } from "../src/claimed/unseen-requests.ts";
import { whyOutdated } from "../src/outdated/why-outdated.ts";
import { classifyPod } from "../src/pods/classify-pod.ts";
import { chooseVictim, Shares } from "../src/pool/fair-share.ts";
import { paceStarts } from "../src/pool/pace-starts.ts";
import { planSupply } from "../src/pool/plan-supply.ts";
import { PodQueue } from "../src/pool/pod-queue.ts";

const keys = {
  pooled: "pooled",
  address: "address",
  functionName: "fn",
  functionNamespace: "ns",
  functionUid: "uid",
  environmentName: "env",
};

function pod({ labels, annotations, restarts = 0, waiting, ...rest } = {}) {
  const { deletionTimestamp, phase = "Running", podIP = "10.0.0.1", proxyRestarts = 0 } = rest;
  return {
    metadata: { labels: { env: "node", ...labels }, annotations, deletionTimestamp },
    spec: { containers: [{ name: "mesh-proxy" }, { name: "node" }] },
    status: {
      phase,
      podIP,
      containerStatuses: [
        { name: "mesh-proxy", restartCount: proxyRestarts },
        { name: "node", restartCount: restarts, state: waiting && { waiting } },
      ],
    },
  };
}

describe("classifyPod", () => {
  const pooled = { pooled: "true" };
  const owned = { pooled: "false", fn: "hello", ns: "default", uid: "1" };
  const loaded = { labels: owned, annotations: { address: "10.0.0.1:8888" } };
  const shared = { pooled: "false", "fnexec/shared": "true" };

  it.each([
    ["unclaimed", { labels: pooled }],
    ["unclaimed", { labels: pooled, annotations: { "fnexec/reserved-by": "us" } }],
    ["reserved-elsewhere", { labels: pooled, annotations: { "fnexec/reserved-by": "them" } }],
    ["terminating", { ...loaded, deletionTimestamp: "now" }],
    ["retiring", { labels: owned, annotations: { "fnexec/retire-at": "later" } }],
    ["set-aside", { ...loaded, labels: { ...owned, pooled: "debug" } }],
    ["dedicated", loaded],
    ["dedicated", { ...loaded, proxyRestarts: 2 }],
    ["stray", { ...loaded, restarts: 1 }],
    ["stray", { ...loaded, phase: "Failed" }],
    ["stray", { ...loaded, podIP: "" }],
    ["stray", { labels: owned }],
    ["stray", { labels: shared }],
    ["shared", { labels: shared, annotations: { "fnexec/loaded-a": "1/" } }],
  ])("says %s of %j", (expected, fields) => {
    expect(classifyPod({ naming: { keys }, instanceId: "us" }, pod(fields))).toBe(expected);
  });
});

describe("whyOutdated", () => {
  const environment = { metadata: { uid: "e" }, spec: { runtime: { image: "node" } } };
  const inputs = environmentInputs(untracked(environment));
  const current = { kind: "dedicated", environmentUid: "e", inputs, config: "c", metadata: {} };
  const wanted = { ...current, environment, isRolledOut: true, floor: 3 };
  const old = { inputs: "old" };
  const rolling = { isRolledOut: false };

  it.each([
    ["a current pod", {}, {}, undefined],
    ["a pod with other Secrets", { config: "old" }, rolling, "revision"],
    ["a pod with another generation's files", { generation: "1" }, { generation: "2" }, "revision"],
    ["a pod of the old Environment", old, {}, "environment"],
    ["the same before the rollout", old, rolling, undefined],
    ["the same in a pool of 0", old, { ...rolling, floor: 0 }, undefined],
    ["a pod whose inputs are unknown", { inputs: undefined }, {}, undefined],
    ["a pod of a deleted namesake", { environmentUid: "other" }, rolling, "environment"],
    ["a shared pod that should be dedicated", { kind: "shared" }, rolling, "environment"],
    ["an old unclaimed pod", { kind: "unclaimed", ...old }, {}, "environment"],
    ["the same before the rollout", { kind: "unclaimed", ...old }, rolling, undefined],
    [
      "the same in a pool of 0",
      { kind: "unclaimed", ...old },
      { ...rolling, floor: 0 },
      "environment",
    ],
  ])("judges %s", (_, facts, change, expected) => {
    const judged = { ...current, ...facts };
    const held = { config: judged.config, generation: judged.generation };
    expect(whyOutdated(judged, { ...wanted, ...change }, held)).toBe(expected);
  });
});

describe("planSupply", () => {
  const [warm, extra] = [pod(), pod({ labels: { "fnexec/extra": "true" } })];
  const broken = pod({ waiting: { reason: "ErrImagePull" } });
  const calm = {
    pods: [warm, warm, warm],
    floor: 3,
    reservedByOthers: 0,
    isDeploymentBlocked: false,
    isProven: true,
    needsTrialPod: false,
    waiters: 0,
    size: 0,
    budgetLeft: Infinity,
    maxExtras: 100,
  };

  it.each([
    ["leaves a calm pool alone", {}, { create: 0, surplus: 0, fatal: undefined }],
    ["counts on the pods that the Deployment owes", { pods: [], waiters: 10 }, { create: 7 }],
    [
      "but not if it is blocked",
      { pods: [], waiters: 10, isDeploymentBlocked: true },
      { create: 10 },
    ],
    ["nor on others' reservations", { pods: [], waiters: 3, reservedByOthers: 2 }, { create: 2 }],
    ["counts pods that were asked for", { waiters: 10, expected: 5 }, { create: 2 }],
    ["keeps to the budget", { waiters: 10, budgetLeft: 4 }, { create: 1 }],
    ["keeps to maxExtras", { waiters: 10, maxExtras: 2 }, { create: 2 }],
    ["follows a sizer", { size: 5 }, { create: 2 }],
    ["makes a trial pod", { pods: [], floor: 0, needsTrialPod: true }, { create: 1 }],
    ["finds a surplus", { pods: [warm, extra, extra] }, { create: 0, surplus: 2 }],
    ["gives up when all pods fail", { pods: [broken], floor: 1 }, { fatal: broken }],
    ["bears one failure of a proven image", { pods: [broken, warm] }, { fatal: undefined }],
    ["but none of a new one", { pods: [broken, warm], isProven: false }, { fatal: broken }],
  ])("%s", (_, { expected = 0, ...state }, plan) => {
    expect(planSupply({ ...calm, ...state }, expected)).toMatchObject(plan);
  });
});

describe("paceStarts", () => {
  const starting = (nodeName, { ageMs = 0, conditions } = {}) => ({
    metadata: { creationTimestamp: new Date(60_000 - ageMs).toISOString() },
    spec: { nodeName },
    status: { conditions },
  });
  const four = (...args) => Array.from({ length: 4 }, () => starting(...args));
  const unschedulable = { conditions: [{ type: "PodScheduled", status: "False" }] };

  it.each([
    ["counts the pods that the Deployment owes", { unseen: 3 }, 1],
    ["waits while a node is full", { pods: four("a") }, 0],
    ["also of new pods that load", { loading: four("a") }, 0],
    ["grows with the nodes", { pods: ["a", "b", "c"].map((it) => starting(it)) }, 9],
    ["leaves no small last wave", { unseen: 3, lacking: 2 }, 2],
    ["passes over slow pods", { pods: four("a", { ageMs: 10_000 }) }, 4],
    ["and over unschedulable ones", { pods: four(undefined, unschedulable) }, 4],
  ])("%s", (_, { loading = [], ...state }, count) => {
    const starts = { pods: [], unseen: 0, lacking: 50, ...state };
    expect(paceStarts(starts, { maxStartsPerNode: 4, now: 60_000, loading })).toBe(count);
  });
});

describe("chooseVictim", () => {
  const service = (uid, id, fields) => ({
    function: { uid },
    service: { id },
    leases: 0,
    lastUsedAt: 0,
    ...fields,
  });
  const busy = { leases: 1 };
  const choose = (...services) => {
    const shares = new Shares(
      services.map((it) => it.function.uid),
      () => undefined,
    );
    return chooseVictim(services, [{ functionUid: "needy" }], shares)?.service.id;
  };

  it("takes the least used pod of the function that holds the most", () => {
    const large = [service("a", "busy", busy), service("a", "recent", { lastUsedAt: 9 })];
    expect(choose(service("b", "only"), ...large, service("a", "oldest"))).toBe("oldest");
  });

  it("takes a busy pod only from a function that would still hold as many", () => {
    const two = [service("a", "first", busy), service("a", "second", busy)];
    expect([choose(...two), choose(...two, service("needy", "own", busy))]).toEqual([
      "first",
      undefined,
    ]);
  });

  it("takes a function's only pod for another's first, if it is idle", () => {
    expect([choose(service("a", "x")), choose(service("a", "x", busy))]).toEqual(["x", undefined]);
  });

  it.each([{ affinityKey: "k" }, { pinned: true }])("spares pods with %j", (fields) => {
    expect(choose(service("a", "x", fields), service("a", "y", fields))).toBeUndefined();
  });

  it("makes room for one pod at a time", () => {
    expect(choose(service("a", "x", { draining: true }), service("a", "y"))).toBeUndefined();
  });
});

describe("unseenRequestsMs", () => {
  const own = {
    reason: "superseded",
    timeoutMs: 60_000,
    graceMs: 90_000,
    sinceAdoptionMs: Infinity,
  };

  it.each([
    [{}, 0],
    [{ sinceAdoptionMs: 20_000 }, 40_000],
    [{ sinceAdoptionMs: 0, graceMs: 5000 }, 5000],
    [{ isPublished: true, graceMs: 0 }, 60_000],
    [{ isPublished: true, timeoutMs: 1000 }, 30_000],
    [{ hasWebsocket: true }, 90_000],
    [{ hasWebsocket: true, reason: "idle" }, 0],
    [{ isBehindFissionRouter: true }, 60_000],
    [{ isBehindFissionRouter: true, reason: "used" }, 10_000],
    [{ isBehindFissionRouter: true, reason: "idle" }, 0],
  ])("keeps a pod with %j for %i ms", (facts, expectedMs) => {
    expect(unseenRequestsMs({ ...own, ...facts })).toBe(expectedMs);
  });
});

it("queues the function that holds the fewest pods first, and drops a waiter that aborts", async () => {
  const queue = new PodQueue();
  const shares = new Shares([...Array(5).fill("large"), "small", "equal"], () => undefined);
  const order = () => queue.inFairOrder(shares).map(({ use }) => use.ownerUid);
  const caller = new AbortController();
  void queue.wait({ use: { ownerUid: "large" } }, new AbortController().signal);
  const waiting = queue.wait({ use: { ownerUid: "small" } }, caller.signal);
  void queue.wait({ use: { ownerUid: "equal" } }, new AbortController().signal);
  expect(order()).toEqual(["small", "equal", "large"]);
  caller.abort("gone");
  await expect(waiting).rejects.toBe("gone");
  expect(order()).toEqual(["equal", "large"]);
});
