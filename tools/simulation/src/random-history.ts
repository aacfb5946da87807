import fc from "fast-check";
import type { FunctionShape, History, Setup, Step } from "./history.js";

type Fields = Record<string, fc.Arbitrary<unknown>>;

/** Gives one of `values` once in `rarity` times, and otherwise nothing. Shrinking removes it. */
const sometimes = <T>(rarity: number, ...values: T[]) =>
  fc.oneof(
    { withCrossShrink: true },
    { weight: rarity - 1, arbitrary: fc.constant(undefined) },
    { weight: 1, arbitrary: fc.constantFrom(...values) },
  );
const anyOr = <T>(...values: T[]) => fc.constantFrom(undefined, ...values);
const record = <T>(fields: Fields): fc.Arbitrary<T> =>
  fc.record(fields).map((it) => JSON.parse(JSON.stringify(it)) as T);

const setup = record<Setup>({
  twoExecutors: anyOr(true),
  election: anyOr(true),
  reuseIps: anyOr(true),
  poolsize: anyOr(0, 2, 3),
  podStartMs: anyOr(20, 500, 3000),
  bootMs: sometimes(3, 1, 300),
  loadMs: anyOr(5, 200, 3000),
  apiLatencyMs: anyOr(2, 50),
  demandSizing: sometimes(3, true),
  podBudget: sometimes(4, 1, 2, 4),
  startsPerNode: sometimes(4, 2, 4),
  learnedKeepAlive: sometimes(4, true),
  addressing: sometimes(3, "endpointSlices", "servicePerPod"),
  finalizer: sometimes(3, true),
  withoutOwnerReferences: anyOr(true),
  qps: sometimes(5, 10, 50),
  neighbours: sometimes(5, true),
  versions: sometimes(4, true),
  groupPods: sometimes(5, 1, 2, 4),
  groupRequests: sometimes(6, 2, 5),
});

const shape = record<FunctionShape>({
  type: sometimes(2, "poolmgr", "newdeploy", "container", "warmstart"),
  environment: sometimes(4, "plain", "shared"),
  concurrency: sometimes(2, 1, 2, 5),
  requestsPerPod: sometimes(2, 1, 2, 4),
  onceOnly: sometimes(6, true, false),
  idleSeconds: sometimes(2, 0, 2, 30),
  retainPods: sometimes(8, 0, 1),
  minScale: sometimes(6, 0, 1),
  warmPods: sometimes(5, 0, 1, 1, 2),
  scalesOnRequests: sometimes(2, true, true, false),
  usesSecret: sometimes(3, true),
  flaw: sometimes(12, "spec", "code"),
});

const on = anyOr(1);
const fn = anyOr(1, 2);
const pick = anyOr(1, 2, 3, 4, 5);
const name = sometimes(4, "shared");
const kind = anyOr(
  "Pod",
  "Pod",
  "Pod",
  "Function",
  "Environment",
  "Deployment",
  "Service",
  "Secret",
);
const weight = anyOr(0, 50, 50, 100);
const downMs = anyOr(100, 20_000);
const thenMs = anyOr(undefined, undefined, 1, 10, 60, 250, 1000, 4000, 12_000);

const action = (frequency: number, names: Step["do"][], fields: Fields = {}) => ({
  weight: frequency,
  arbitrary: record<Step>({ do: fc.constantFrom(...names), thenMs, ...fields }),
});

const step = fc.oneof(
  action(1, ["wait"], { thenMs: fc.constantFrom(1000, 35_000, 70_000) }),
  action(28, ["acquire"], {
    on,
    fn,
    callers: sometimes(2, 2, 3, 6),
    holdMs: anyOr(0, 5, 500, 5000),
    abortAfterMs: sometimes(6, 0, 3, 100, 1000),
    byAddress: sometimes(5, true),
    affinityKey: sometimes(7, "a", "b"),
    via: anyOr("alias", "alias", "version"),
    pick,
  }),
  action(3, ["publish"], { fn, change: fc.option(shape, { nil: undefined, freq: 2 }), weight }),
  action(4, ["moveAlias", "moveAlias", "moveAlias", "deleteVersion", "deleteAlias"], {
    fn,
    pick,
    weight,
  }),
  action(5, ["expire"], { pick, inMs: anyOr(0, 3000, 15_000, 15_000, 60_000) }),
  action(2, ["retire"], { pick, force: anyOr(true) }),
  action(4, ["race"], { fn, callers: anyOr(2, 3) }),
  action(7, ["release", "release", "abort", "tap"], { pick }),
  action(4, ["fail"], { pick, fault: fc.constantFrom("unreachable", "unresponsive") }),
  action(2, ["crowd"], {
    on,
    at: fc.constantFrom("neighbours", "neighbours", "neighbours", "unknownNames"),
  }),
  action(4, ["breakCallback"], {
    on,
    callback: fc.constantFrom(
      "specializer",
      "sizer",
      "keepAlive",
      "listeners",
      "logger",
      "network",
    ),
    times: anyOr(2, 6, 1000),
  }),
  action(7, ["editFunction"], { fn, change: fc.option(shape, { nil: undefined }) }),
  action(2, ["deleteFunction"], { fn, recreate: anyOr(true) }),
  action(3, ["editEnvironment"], {
    name,
    poolsize: sometimes(2, 0, 1, 3),
    image: anyOr("new", "new", "broken"),
  }),
  action(1, ["deleteEnvironment"], { name, recreate: anyOr(true, true) }),
  action(2, ["editSecret", "editSecret", "editSecret", "deleteSecret"]),
  action(10, ["killPod", "killPod", "evictPod", "restartPod", "unreadyPod"], {
    among: anyOr("loaded", "reserved"),
    pick,
  }),
  action(2, ["deleteByHand"], { kind: fc.constantFrom("Deployment", "Service", "Pod"), pick }),
  action(1, ["editByHand"], { pick }),
  action(6, ["lagWatch"], { on, kind, lagMs: fc.constantFrom(0, 100, 2000, 8000) }),
  action(4, ["breakWatch"], {
    on,
    kind,
    how: fc.constantFrom("close", "reset", "expire", "silence"),
  }),
  action(10, ["failCalls"], {
    on,
    fault: fc.constantFrom("409", "429", "500", "lostReply", "hang", "slowRequest", "slowReply"),
    kind: sometimes(2, "Pod", "Pod", "Deployment", "Function", "Service", "Lease"),
    verb: sometimes(2, "patch", "patch", "get", "list", "create", "update", "delete"),
    times: anyOr(2, 6),
  }),
  action(2, ["outage"], { on, mute: anyOr(true), durationMs: fc.constantFrom(500, 5000, 30_000) }),
  action(4, ["crash"], { on, atAwait: fc.nat(40), downMs }),
  action(1, ["restart"], { on, downMs }),
);

export const randomHistory = record<History>({
  steps: fc.array(step, { maxLength: 50, size: "max" }),
  functions: fc.array(shape, { minLength: 1, maxLength: 3 }),
  setup,
  seed: fc.noShrink(fc.nat(999)),
});
