import { kinds } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { onTestFinished } from "vitest";

export const named = (name, namespace = "default") => ({ namespace, name });

/**
 * The embedded cluster on a manual clock, with pods that take 1 s to start, and ways to drive real
 * executors on it. A suite assigns its own members onto it. All is stopped when the test ends.
 */
export async function createBaseWorld({ pods = {}, ...clusterOptions } = {}) {
  const clock = new ManualClock();
  const cluster = await startLocalCluster({
    clock,
    pods: { startMs: 1000, ...pods },
    ...clusterOptions,
  });
  const { kube, store } = cluster;
  const executors = [];

  const world = {
    clock,
    cluster,
    kube,
    store,
    /** The latest one. */
    executor: undefined,
    /** What the latest executor talks to: a client from `injectFaults`, which the suite sets. */
    api: undefined,
    warnings: [],

    /** Makes an executor on `api`, and does not start it. */
    addExecutor(options) {
      const executor = createExecutor({ kube: world.api, clock, ...options });
      executor.on("warning", (warning) => world.warnings.push(warning));
      executors.push(executor);
      return (world.executor = executor);
    },
    stop: (executor = world.executor) => clock.runUntil(executor.stop({ drainTimeoutMs: 0 })),

    async createFunction({ name = "hello", metadata = {}, ...spec }) {
      const fn = await kube.create(kinds.Function, {
        metadata: { ...named(name), ...metadata },
        spec: { idletimeout: 10, ...spec },
      });
      await clock.advance();
      return fn;
    },
    async patch(kind, name, patch) {
      await kube.patch(kind, named(name), patch);
      await clock.advance();
    },
    edit: (spec, name = "hello") => world.patch(kinds.Function, name, { spec }),
    async delete(kind, name) {
      await kube.delete(kind, named(name));
      await clock.advance();
    },

    acquire: (name = "hello", options) => clock.runUntil(world.executor.acquire(name, options)),
    condition: (name = "hello") =>
      store
        .get(kinds.Function, named(name))
        .status?.conditions?.find(({ type }) => type === "Ready"),
    lagWatches(lagMs, kind) {
      for (const watch of world.api.watches) {
        if (!kind || watch.call.kind === kind) watch.lagMs = lagMs;
      }
    },
    /** The calls on `api` during `work` that `counts` accepts, as `verb Kind`, apart from watches. */
    async callsDuring(work, counts = (_call) => true) {
      const { calls } = world.api;
      const from = calls.length;
      await work();
      return calls
        .slice(from)
        .filter((call) => call.verb !== "watch" && counts(call))
        .map(({ verb, kind }) => `${verb} ${kind}`);
    },
  };
  onTestFinished(async () => {
    for (const executor of executors) await world.stop(executor);
    await cluster.stop();
  });
  return world;
}
