import { ExecutorError, kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { createWorld, named, startWorld, times } from "./world.ts";

/** Overlapping requests of 1 s until the result is called, which fails if any of them did. */
function traffic(world, name = "hello") {
  const requests = [];
  let timer;
  const next = () => {
    requests.push(world.request(1000, name));
    timer = world.clock.setTimer(next, 400);
  };
  next();
  return () => (timer.cancel(), world.clock.runUntil(Promise.all(requests)));
}
const images = (pods) => [...new Set(pods.map(({ spec }) => spec.containers[0].image))];

it("serves an edit to later requests while running ones finish", async () => {
  const world = await startWorld();
  const finish = traffic(world);
  await world.clock.advance(3000);
  await world.edit({ package: { packageref: { name: "code", resourceversion: "2" } } });
  await world.clock.advance(3000);
  await finish();
  expect(
    new Set(world.claimed().map(({ metadata }) => metadata.labels["fnexec/function-generation"])),
  ).toEqual(new Set(["2"]));
});

it("moves a waiter to the new version when the function is edited during its load", async () => {
  const world = await startWorld();
  const asked = world.ask();
  await world.clock.advance(50);
  await world.edit({ functionTimeout: 5 });
  await world.clock.advance(500);
  expect(world.claimed()).toEqual([world.podAt(asked.value.address)]);
  expect(world.loads.at(-1)).toMatchObject({ generation: 2, pod: world.claimedNames()[0] });
});

it("keeps pods through edits of a function's labels, annotations and status", async () => {
  const world = await startWorld();
  const pod = await world.call();
  await world.patch(kinds.Function, "hello", {
    metadata: { labels: { team: "a" }, annotations: { note: "b" } },
  });
  await world.clock.advance(1000);
  expect(await world.call()).toBe(pod);
});

describe.each([
  ["Secret", "secrets"],
  ["ConfigMap", "configmaps"],
])("a change of a referenced %s", (name, field) => {
  const kind = kinds[name];

  it("recycles pods when it is of the data, and not when it is of a label", async () => {
    const world = await startWorld({ fn: { [field]: [{ name: "settings" }], requestsPerPod: 5 } });
    await expect(world.acquire()).rejects.toMatchObject({
      code: "missing_dependency",
      field: `spec.${field}[0]`,
    });
    expect(world.loads).toEqual([]);
    await world.kube.create(kind, { metadata: named("settings"), data: { key: "MQ==" } });
    await world.clock.advance();
    const first = await world.call();
    await world.patch(kind, "settings", { metadata: { labels: { team: "a" } } });
    const running = world.request(5000);
    await world.clock.advance();
    await world.patch(kind, "settings", { data: { key: "Mg==" } });
    const second = await world.call();
    expect([await world.clock.runUntil(running), second === first]).toEqual([first, false]);
    await world.clock.advance();
    expect(world.claimedNames()).toEqual([second]);
  });
});

describe("an Environment", () => {
  it("whose image changes under traffic fails no request, never empties its pool, and drains old pods", async () => {
    const world = await startWorld({ environment: { poolsize: 5 } });
    const finish = traffic(world);
    await world.clock.advance(5000);
    let fewest = Infinity;
    world.store.onWrite(() => (fewest = Math.min(fewest, world.warm().length)));
    await world.patch(kinds.Environment, "node", { spec: { runtime: { image: "node-env:2" } } });
    await world.clock.advance(10_000);
    await finish();
    expect(fewest).toBeGreaterThan(0);
    expect(images(world.pods())).toEqual(["node-env:2"]);
  });

  it.for([{ poolsize: 3 }, { poolsize: 0 }, { allowedFunctionsPerContainer: "infinite" }])(
    "with %j serves from its old image until a new one can be pulled",
    async (environment) => {
      const world = await startWorld({ environment, fn: { idletimeout: 600 } });
      const setImage = async (image) => {
        await world.patch(kinds.Environment, "node", { spec: { runtime: { image } } });
        await world.clock.advance(60_000);
      };
      const pod = await world.call();
      world.cluster.pods.failImage("typo");
      await setImage("typo");
      expect(await world.call()).toBe(pod);
      expect(world.executor.snapshot().pools[0].problem).toMatch(/ErrImagePull|ImagePullBackOff/);

      await setImage("node-env:2");
      await world.call();
      expect(images(world.pods())).toEqual(["node-env:2"]);
    },
  );

  it("whose trial pod is refused says so, asks again seldom, and rolls when it may", async () => {
    const world = await startWorld({ environment: { poolsize: 0 }, fn: { idletimeout: 600 } });
    const pod = await world.call();
    const allow = world.api.inject({ verb: "create", kind: "Pod", fail: "forbidden" });
    const calls = await world.callsDuring(async () => {
      await world.patch(kinds.Environment, "node", { spec: { runtime: { image: "node-env:2" } } });
      await world.clock.advance(100_000);
    });
    expect(calls.filter((call) => call === "create Pod")).toHaveLength(4);
    expect(world.warnings[0].message).toContain("old pods stay");
    expect(await world.call()).toBe(pod);
    allow();
    await world.clock.advance(40_000);
    expect(world.claimed()).toEqual([]);
  });

  it("that a finalizer holds after its deletion counts as gone", async () => {
    const world = await startWorld();
    await world.call();
    await world.patch(kinds.Environment, "node", { metadata: { finalizers: ["other/hold"] } });
    await world.delete(kinds.Environment, "node");
    await expect(world.acquire()).rejects.toMatchObject({ code: "unknown_environment" });
    expect([world.pods(), world.pools()]).toEqual([[], []]);
  });

  it("whose pool size changes keeps its loaded pods", async () => {
    const world = await startWorld();
    const pod = await world.call();
    await world.patch(kinds.Environment, "node", { spec: { poolsize: 1 } });
    await world.clock.advance(2000);
    expect([await world.call(), world.unclaimed().length]).toEqual([pod, 1]);
  });

  it("that is deleted drains its pods, and is named to later callers", async () => {
    const world = await startWorld({ ownerReferences: false });
    const running = world.request(5000);
    await world.clock.advance(1000);
    await world.delete(kinds.Environment, "node");
    await expect(world.acquire()).rejects.toMatchObject({
      code: "unknown_environment",
      field: "spec.environment",
    });
    await world.clock.runUntil(running);
    await world.clock.advance();
    expect([world.pods(), world.pools()]).toEqual([[], []]);
  });

  it("gets its pool back when that is deleted, scaled or edited by hand", async () => {
    const world = await startWorld();
    const { name } = world.pools()[0].metadata;
    const template = { spec: { containers: [{ name: "node", image: "by-hand" }] } };
    for (const meddle of [
      () => world.delete(kinds.Deployment, name),
      () => world.patch(kinds.Deployment, name, { spec: { replicas: 0 } }),
      () => world.patch(kinds.Deployment, name, { spec: { template } }),
    ]) {
      await meddle();
      await world.clock.advance(5000);
      expect([world.warm().length, images(world.pods())]).toEqual([3, ["node-env"]]);
    }
  });

  it.each([1, 2])("of version %i has a pool of 3, whatever it says", async (version) => {
    const world = await startWorld({ environment: { version, poolsize: 7 } });
    expect(world.warm()).toHaveLength(3);
  });
});

describe("an infinite Environment", () => {
  async function sharedWorld() {
    const world = await startWorld({ environment: { allowedFunctionsPerContainer: "infinite" } });
    await world.deploy({ name: "other" });
    const [pod, same] = await world.clock.runUntil(
      Promise.all([world.request(10), world.request(10, "other"), world.request(10)]),
    );
    expect(same).toBe(pod);
    return { world, pod };
  }

  it("keeps one pod for all functions, which is never reaped and is adopted as it is", async () => {
    const { world, pod } = await sharedWorld();
    await world.clock.advance(600_000);
    await world.stop();
    await world.start();
    expect([await world.call(), await world.call("other")]).toEqual([pod, pod]);
    expect([world.pods().length, world.loads.length]).toEqual([1, 2]);
  });

  it("serves an edit from a replacement pod, while the other functions carry on", async () => {
    const { world, pod } = await sharedWorld();
    const finish = traffic(world, "other");
    await world.edit({ package: { functionName: "new" } });
    const replacement = await world.call();
    await world.clock.advance(5000);
    await finish();
    expect(replacement).not.toBe(pod);
    expect(world.pods().map(({ metadata }) => metadata.name)).toEqual([replacement]);
  });

  it.each(["first", "edited"])(
    "keeps its pod for the others when a function's %s load fails",
    async (which) => {
      const { world, pod } = await sharedWorld();
      world.onLoad = () => {
        throw new ExecutorError("SyntaxError", { code: "load_failed", phase: "load" });
      };
      if (which === "first") await world.deploy({ name: "bad" });
      else await world.edit({ package: { functionName: "broken" } });
      await expect(world.acquire(which === "first" ? "bad" : "hello")).rejects.toThrow(
        "SyntaxError",
      );
      await world.clock.advance(10_000);
      expect([await world.call("other"), world.pods().length]).toEqual([pod, 1]);
    },
  );

  it("stays Ready and starts nothing while a queue stands at its limit", async () => {
    const environment = { allowedFunctionsPerContainer: "infinite" };
    const world = await startWorld({ environment, fn: { concurrency: 2 } });
    const requests = times(12, () => world.request(25_000));
    await world.clock.advance(5000);
    expect(world.state()).toMatchObject({ waiting: 10, starting: 0 });
    await world.clock.runUntil(Promise.all(requests));
    expect([world.condition().status, world.executor.snapshot().failures]).toEqual(["True", []]);
  });

  it("loads no edit into the pod that Fission has used, and keeps that pod until then", async () => {
    const environment = { allowedFunctionsPerContainer: "infinite" };
    for (const [isEdited, restarts] of [
      [false, 0],
      [true, 0],
      [false, 1],
      [true, 1],
    ]) {
      const world = await startWorld({ environment, replaceFission: true });
      await world.stop();
      const { name } = world.warm()[0].metadata;
      await world.patch(kinds.Pod, name, { metadata: { annotations: { svcHost: "used:8888" } } });
      await world.start({ replaceFission: true });
      if (restarts) {
        await world.deploy({ name: "other" });
        await world.call("other");
        await world.stop();
        await world.start({ replaceFission: true });
      }
      if (isEdited) await world.edit({ package: { functionName: "new" } });
      const pod = await world.call();
      expect([pod !== name, world.loads.length]).toEqual([isEdited, 1 + restarts]);
    }
  });

  it("loads its functions again when the pod dies", async () => {
    const { world, pod } = await sharedWorld();
    world.cluster.pods.restartContainer(named(pod));
    await world.clock.advance(2000);
    expect(await world.call()).not.toBe(pod);
  });
});

describe("namespaces", () => {
  it("can be added and removed while running, and disturb no pod", async () => {
    const world = await startWorld({ fn: { idletimeout: 600 } });
    const pod = await world.call();
    await world.addEnvironment("node", {}, { namespace: "team" });
    await world.deploy({ metadata: { namespace: "team" }, idletimeout: 600 });
    const unserved = { code: "namespace_not_served", object: "Namespace team" };
    await expect(world.acquire("team/hello")).rejects.toMatchObject(unserved);

    await world.clock.runUntil(world.executor.addNamespace("team"));
    const teamPod = await world.call("team/hello");
    await world.executor.removeNamespace("team");
    await expect(world.acquire("team/hello")).rejects.toMatchObject(unserved);
    await world.clock.advance(120_000);
    await world.clock.runUntil(world.executor.addNamespace("team"));
    await world.clock.advance();
    expect([await world.call(), await world.call("team/hello")]).toEqual([pod, teamPod]);
  });

  it("that may not be watched are refused, and not served", async () => {
    const world = await startWorld();
    world.api.inject({ verb: "list", kind: "Pod", fail: "forbidden" });
    await expect(world.clock.runUntil(world.executor.addNamespace("team"))).rejects.toThrow(
      "listing pods",
    );
    expect(world.executor.snapshot().namespaces).toEqual(["default"]);
    expect(world.api.watches.filter(({ call }) => call.namespace === "team")).toEqual([]);
  });

  it("get their Secrets watched once that is allowed", async () => {
    const secrets = [{ name: "login" }];
    const world = await startWorld({ fn: { secrets } });
    const metadata = { namespace: "team" };
    await world.addEnvironment("node", {}, metadata);
    await world.deploy({ metadata, secrets, idletimeout: 600 });
    await world.kube.create(kinds.Secret, {
      metadata: named("login", "team"),
      data: { a: "MQ==" },
    });
    const allow = world.api.inject({ verb: "list", kind: "Secret", fail: "forbidden" });
    await world.clock.runUntil(world.executor.addNamespace("team"));
    const pod = await world.call("team/hello");
    allow();
    await world.clock.advance(60_000);
    await world.kube.patch(kinds.Secret, named("login", "team"), { data: { a: "Mg==" } });
    await world.clock.advance();
    expect(await world.call("team/hello")).not.toBe(pod);
  });

  it("keep their pods across a restart that lists one copy of a Secret late", async () => {
    const options = { functionNamespace: "functions" };
    const fn = { secrets: [{ name: "login" }], idletimeout: 600 };
    const world = await startWorld({ ...options, fn });
    for (const namespace of ["default", "functions"]) {
      await world.kube.create(kinds.Secret, { metadata: named("login", namespace), data: {} });
    }
    await world.clock.advance();
    const pod = await world.call();
    await world.stop();
    const executor = world.build(options);
    world.api.inject({ verb: "list", kind: "Secret", namespace: "functions", delayMs: 5000 });
    await world.clock.runUntil(executor.start());
    await world.clock.advance(10_000);
    expect(await world.call()).toBe(pod);
  });

  it("make do with the one copy of a Secret that may be read", async () => {
    const world = await createWorld();
    const executor = world.build({ functionNamespace: "functions" });
    world.api.inject({ kind: "Secret", namespace: "functions", fail: "forbidden" });
    await world.kube.create(kinds.Secret, { metadata: named("login"), data: {} });
    await world.clock.runUntil(executor.start());
    await world.deploy({ secrets: [{ name: "login" }] });
    expect(await world.call()).toBe(world.claimedNames()[0]);
  });

  it("let go of a function that left the selector while no executor ran", async () => {
    const options = { labelSelector: "!paused", finalizer: true };
    const world = await startWorld(options);
    const finalizers = () => world.store.get(kinds.Function, named("hello")).metadata.finalizers;
    expect(finalizers()).toHaveLength(1);
    await world.stop();
    await world.patch(kinds.Function, "hello", { metadata: { labels: { paused: "yes" } } });
    await world.start({ ...options, sweep: { dryRun: true } });
    expect(finalizers()).toHaveLength(1);
    await world.stop();
    const executor = world.build(options);
    world.api.inject({
      verb: "list",
      when: (call) => !call.labelSelector,
      fail: "throttled",
      times: 2,
    });
    await world.clock.runUntil(executor.start());
    await world.clock.advance(10_000);
    expect(finalizers() ?? []).toEqual([]);
  });

  it("are not added when the caller gives up", async () => {
    const world = await startWorld();
    world.api.inject({ verb: "list", hang: true });
    const caller = new AbortController();
    const adding = world.executor
      .addNamespace("team", { signal: caller.signal })
      .catch((reason) => reason);
    await world.clock.advance(1000);
    caller.abort("enough");
    expect([await adding, world.executor.snapshot().namespaces]).toEqual(["enough", ["default"]]);
  });

  it("map default to the function namespace, with no owner reference, and still clean up", async () => {
    const world = await startWorld({ namespaces: "all", functionNamespace: "functions" });
    await world.call();
    expect(new Set(world.pods().map(({ metadata }) => metadata.namespace))).toEqual(
      new Set(["functions"]),
    );
    expect(world.pools()[0].metadata.ownerReferences).toBeUndefined();
    await world.stop();
    await world.delete(kinds.Function, "hello");
    await world.delete(kinds.Environment, "node");
    await world.start({ functionNamespace: "functions" });
    expect([world.pods(), world.pools()]).toEqual([[], []]);
  });

  it("are shared by executors with different names and selectors", async () => {
    const world = await createWorld();
    const teams = [];
    for (const team of ["red", "blue"]) {
      await world.addEnvironment(team, { poolsize: 1 }, { labels: { team } });
      await world.deploy({
        name: team,
        environment: { name: team },
        metadata: { labels: { team } },
      });
      teams.push({ team, ...(await world.start({ name: team, labelSelector: `team=${team}` })) });
      await world.call(team);
    }
    await expect(world.acquire("red")).rejects.toMatchObject({ code: "unknown_function" });
    await world.clock.advance(120_000);
    for (const { team, api } of teams) {
      expect(world.writes(api).filter(({ name }) => !name.startsWith(team))).toEqual([]);
    }
  });
});
