import { kinds } from "@fnexec/core";
import { poolmgr } from "@fnexec/poolmgr";
import { executorTypeConformance } from "@fnexec/testing";
import { describe, expect, test } from "vitest";
import { builtInStrategies } from "../built-in-strategies.ts";

describe.each(builtInStrategies)("%s", (_, options) => {
  for (const { name, run } of executorTypeConformance(options)) test(name, run);
});

describe("the suite fails a strategy that", () => {
  const flaws = {
    "never retires": {
      replace: () => ({ retire: async () => {} }),
      check: "gives it up when idle",
      message: "an idle pod is never retired",
    },
    "adopts nothing": {
      replace: () => ({ adoptExistingResources() {}, reconcileFunction: async () => {} }),
      check: "adopts its pods",
      message: "its services were not adopted",
    },
    "leaves its pool behind": {
      replace: () => ({ deleteEnvironment: async () => {}, owns: [] }),
      check: "leaves nothing",
      message: "Deployment conformance-",
    },
    "writes at every reconcile": {
      replace: (host) => ({
        async reconcileFunction({ metadata: { namespace } }) {
          const metadata = { namespace, generateName: "note-" };
          await host.kube.create(kinds.ConfigMap, { metadata });
        },
      }),
      check: "writes nothing",
      message: "an idle reconcile wrote",
    },
    "leaks a timer": {
      replace: (host, real) => ({
        start: () => (host.clock.setTimer(() => {}, 3_600_000), real.start()),
      }),
      check: "stops without a timer",
      message: "a timer outlives stop",
    },
    "hands out an address at which no pod is": {
      replace: (_, real) => ({
        getFuncSvc: async (request) => ({
          ...(await real.getFuncSvc(request)),
          endpoint: { host: "nowhere.default", port: 8888 },
        }),
      }),
      check: "answers from a pod",
      message: /hang up|ECONNRESET/,
    },
  };

  test.each(Object.entries(flaws))("%s", async (_, { replace, check, message }) => {
    const create = (host) => {
      const real = poolmgr().create(host);
      return { ...real, ...replace(host, real) };
    };
    const cases = executorTypeConformance({ type: { name: "broken", create } });
    await expect(cases.find(({ name }) => name.includes(check)).run()).rejects.toThrow(message);
  });
});
