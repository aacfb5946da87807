import { isDeepStrictEqual } from "node:util";
import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { installations, restore } from "./stored/restore.ts";

/** Longer than a sweep's interval, a scaling window and the longest drain. */
const SETTLE_MS = 310_000;
const WORKLOAD_KINDS = ["Deployment", "Service", "HorizontalPodAutoscaler", "Pod"];

const labelOf = ({ metadata: { labels = {} } }, own, fissions) => labels[own] ?? labels[fissions];
const isOfPool = (object) => labelOf(object, "fnexec/pooled", "managed") === "true";
const nameOf = ({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`;
const functionOf = (world, { fn }) => world.list("Function").find((it) => it.metadata.name === fn);

/** Leaves out the term that excludes the pods of versions, of which the release had none. */
function selectorOf({ spec: { selector } }) {
  const excludesVersions = [{ key: "fission.io/function-version", operator: "DoesNotExist" }];
  const hasTerm = isDeepStrictEqual(selector?.matchExpressions, excludesVersions);
  return hasTerm ? { matchLabels: selector.matchLabels } : selector;
}

/** The fields whose change would restart a pod, or take it away from its callers. */
function servingPart(object) {
  const { kind, spec } = object;
  if (kind === "Deployment") return [spec.template, spec.selector, spec.replicas];
  return kind === "Pod" ? [spec, labelOf(object, "fnexec/served", "fission.io/served")] : spec;
}

/**
 * Says what the writes so far did to anything that serves. Pools may replace unclaimed pods. Those
 * that the recorded executor had reserved are among them, and leave their pool before they go.
 */
function disturbances({ writes, recorded }) {
  const isReserved = (it) => isOfPool(it) && it.metadata.annotations?.["fnexec/reserved-by"];
  const reserved = new Set(recorded.filter(isReserved).map(nameOf));
  return writes.flatMap(({ type, object, before }) => {
    if (!WORKLOAD_KINDS.includes(object.kind)) return [];
    const name = nameOf(object);
    if (reserved.has(name)) return [];
    if (isOfPool(before ?? object) && object.kind === "Pod") {
      return isOfPool(object) ? [] : `${name} was claimed`;
    }
    if (type === "ADDED") return `${name} was created`;
    if (type === "DELETED" || object.metadata.deletionTimestamp) return `${name} was deleted`;
    if (isOfPool(object)) return [];
    return isDeepStrictEqual(servingPart(before), servingPart(object)) ? [] : `${name} was changed`;
  });
}

async function expectServedAsBefore(world, calls = world.calls) {
  for (const { address, pods, ...wanted } of calls) {
    expect(await world.call(wanted), wanted.fn).toEqual({ address, pods });
  }
}

/** A shared pod takes new code by loading it again. Any other pod must be replaced. */
async function expectServedAnew(world, calls) {
  expect(calls).not.toEqual([]);
  for (const wanted of calls) {
    const { pods } = await world.call(wanted);
    expect(pods, wanted.fn).not.toEqual([]);
    const isStale = (pod) =>
      wanted.pods.includes(pod) && !world.loads.includes(`${wanted.fn} into ${pod}`);
    expect(pods.filter(isStale), wanted.fn).toEqual([]);
  }
}

const usesConfig = ({ spec }) => Boolean(spec.secrets);
const usesEnvironment = ({ spec }) => Boolean(spec.environment);

/** Edits that must reach the functions that `affects` accepts, and leave the others alone. */
const EDITS = {
  code: {
    kind: "Function",
    change({ spec }) {
      if (spec.package) spec.package.packageref.resourceversion = "2";
      else spec.podspec.containers.at(-1).image = "app:2";
    },
    affects: () => true,
  },
  "a Secret": { kind: "Secret", change: ({ data }) => (data.token = "bmV3"), affects: usesConfig },
  "a ConfigMap": {
    kind: "ConfigMap",
    change: ({ binaryData }) => (binaryData.logo = "AwQF"),
    affects: usesConfig,
  },
  "an Environment's image": {
    kind: "Environment",
    change: ({ spec }) => (spec.runtime.image = "node-env:2"),
    affects: usesEnvironment,
  },
  "an Environment's label": {
    kind: "Environment",
    change: ({ metadata }) => (metadata.labels = { ...metadata.labels, team: "search" }),
    affects: usesEnvironment,
  },
};

describe.each(installations)("today's executor on the cluster of %s", (installation) => {
  it("restarts, deletes and loads nothing that serves, at its first start or its second", async () => {
    const world = await restore(installation);
    for (const _ of ["first", "second"]) {
      await world.start();
      await expectServedAsBefore(world);
      await world.clock.advance(SETTLE_MS);
      await expectServedAsBefore(world);
      expect(disturbances(world)).toEqual([]);
      expect(world.loads).toEqual([]);
    }
  });

  // While old and new templates are equal, a needless rewrite of one would not show.
  it("restarts, deletes and loads nothing that serves, though it makes other templates", async () => {
    const world = await restore(installation);
    await world.start({ imagePullPolicy: "Never" });
    await world.clock.advance(SETTLE_MS);
    await expectServedAsBefore(world);
    expect(disturbances(world)).toEqual([]);
    expect(world.loads).toEqual([]);
  });

  it.each(["before", "after"])(
    "restarts nothing when a chart's version changes %s it starts",
    async (moment) => {
      const world = await restore(installation);
      if (moment === "after") await world.start();
      for (const kind of ["Environment", "Function"]) {
        await world.editAll(kind, ({ metadata: { labels } }) => {
          if (!labels?.["helm.sh/chart"]) return;
          const chart = "shop-1.5.0";
          Object.assign(labels, {
            chart,
            "helm.sh/chart": chart,
            "app.kubernetes.io/version": "1.5.0",
          });
        });
      }
      if (moment === "before") await world.start();
      await world.clock.advance(SETTLE_MS);
      await expectServedAsBefore(world);
      expect(disturbances(world)).toEqual([]);
      expect(world.loads).toEqual([]);
    },
  );

  describe.each(["before", "after"])("applies an edit made %s it starts", (moment) => {
    it.each(Object.keys(EDITS))("to %s", async (edit) => {
      const { kind, change, affects } = EDITS[edit];
      const world = await restore(installation);
      if (moment === "after") await world.start();
      await world.editAll(kind, change);
      if (moment === "before") await world.start();
      await world.clock.advance(SETTLE_MS);

      const affected = world.calls.filter((it) => affects(functionOf(world, it)));
      await expectServedAnew(world, affected);
      // Reloading one function of a shared pod may replace the pod under the others.
      const isSpared = (it) => !affected.some(({ pods }) => pods.includes(it.pods[0]));
      await expectServedAsBefore(world, world.calls.filter(isSpared));
    });
  });

  it("removes the release's objects and finalizers when their owners are deleted", async () => {
    const world = await restore(installation);
    await world.start();
    await world.deleteAll("Function");
    await world.deleteAll("Environment");
    await world.clock.advance(2 * SETTLE_MS);
    const left = ["Function", ...WORKLOAD_KINDS].flatMap((kind) => world.store.list(kinds[kind]));
    expect(left.map(nameOf)).toEqual([]);
  });

  it("gives new objects the release's names and selectors", async () => {
    const isMade = ({ kind }) => kind === "ReplicaSet" || WORKLOAD_KINDS.includes(kind);
    const world = await restore(installation, (object) => !isMade(object));
    await world.start();
    for (const wanted of world.calls) await world.call(wanted);

    // A pod's own Service is named after the pod's UID, which is new.
    const isComparable = (it) =>
      WORKLOAD_KINDS.includes(it.kind) && it.kind !== "Pod" && !it.spec.selector?.["fnexec/pod"];
    const identities = (objects) =>
      Object.fromEntries(objects.filter(isComparable).map((it) => [nameOf(it), selectorOf(it)]));
    const made = WORKLOAD_KINDS.flatMap((kind) => world.store.list(kinds[kind]));
    expect(identities(made)).toEqual(identities(world.recorded));
  });
});
