import { once } from "node:events";
import { createServer } from "node:http";
import { ManualClock } from "@fnexec/core/testing";
import { createExecutor, MemoryCatalog } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { onTestFinished } from "vitest";

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(server, { port: server.address().port });
}

export async function closedPort() {
  const server = await listen();
  await once(server.close(), "close");
  return server.port;
}

/** A strategy whose services are at `ports` on loopback, in turn. */
export function strategyAt(ports, { kind = "pod", ...methods } = {}) {
  let started = 0;
  const create = (host) => ({
    limits: () => ({
      maxServices: 5,
      requestsPerService: 1,
      idleMs: 600_000,
      startTimeoutMs: 10_000,
    }),
    async getFuncSvc() {
      const id = `service-${started}`;
      const endpoint = { host: "127.0.0.1", port: ports[started++ % ports.length] };
      return {
        id,
        kind,
        endpoint,
        strategy: host.strategy,
        slots: 1,
        object: { namespace: "default", name: id, uid: id },
      };
    },
    isValid: () => true,
    retire: async () => {},
    ...methods,
  });
  return { name: "poolmgr", create };
}

/** An executor that has not started, with the function `hello` in a catalog of its own. */
export async function buildExecutor(options, clusterOptions = {}) {
  const clock = new ManualClock();
  const cluster = await startLocalCluster({ clock, pods: {}, ...clusterOptions });
  const catalog = new MemoryCatalog();
  catalog.putFunction({ name: "hello", spec: {} });
  const given = typeof options === "function" ? options({ kube: cluster.kube, clock }) : options;
  const executor = createExecutor({ kube: cluster.kube, clock, catalog, ...given });
  onTestFinished(async () => {
    await clock.runUntil(executor.stop({ drainTimeoutMs: 0 }));
    await cluster.stop();
  });
  return {
    executor,
    clock,
    catalog,
    cluster,
    services: () => executor.snapshot().functions[0].services,
  };
}

export async function startExecutor(...types) {
  const built = await buildExecutor({ types });
  await built.executor.start();
  return built;
}
