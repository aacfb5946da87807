import { tokens } from "@fnexec/core";
import { MemoryCatalog, createExecutor } from "@fnexec/executor";
import { createHandler } from "@fnexec/http";
import { directSpecializer } from "@fnexec/node-runtime/specializer";
import { poolmgr } from "@fnexec/poolmgr";
import fastify from "fastify";
import type { FastifyInstance } from "fastify";
import type { DependencyContainer } from "tsyringe";
import { FunctionStore } from "./function-store.js";
import type { StoredFunction } from "./function-store.js";

const ENVIRONMENT_UID = "7d1f0c52-5c0e-4f0a-9b53-0e6f3a1c2b84";
const EVENTS_KEPT = 100;
const params = {
  type: "object",
  properties: { name: { type: "string", pattern: "^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$" } },
};

/** `container` holds the app's `FunctionStore`, `tokens.KubeClient` and any other port. */
export function createControlPlane(
  container: DependencyContainer,
  { namespace = "default", image = "node-env" } = {},
): FastifyInstance {
  const store = container.resolve(FunctionStore);

  const catalog = new MemoryCatalog();
  const environment = { namespace, name: "node" };
  const publish = ({ name, id, version }: StoredFunction) =>
    catalog.putFunction({ namespace, name, uid: id, generation: version, spec: { environment } });
  const spec = { version: 3, runtime: { image }, poolsize: 1, terminationGracePeriod: 5 };
  catalog.putEnvironment({ ...environment, uid: ENVIRONMENT_UID, spec });
  store.list().forEach(publish);

  const specializer = directSpecializer({
    source({ metadata: { name } }) {
      const row = store.get(name);
      if (!row) throw new Error(`${name} has been deleted`);
      return { code: row.code };
    },
  });
  container.registerInstance(tokens.Catalog, catalog);
  container.registerInstance(tokens.ExecutorType, poolmgr({ specializer }));
  const executor = createExecutor({ name: "embed", namespaces: [namespace], container });

  const coldStarts: object[] = [];
  executor.on("coldStart", ({ function: { name }, durationMs, error }) => {
    if (coldStarts.push({ name, durationMs, error }) > EVENTS_KEPT) coldStarts.shift();
  });

  const app = fastify();
  const handler = createHandler({ executor, prefix: "/executor", invoke: true });
  app.addHook("onRequest", (request, reply, next) => handler(request.raw, reply.raw, next));
  app.addHook("onReady", () => executor.start());
  app.addHook("onClose", () => executor.stop());

  type Route = { Params: { name: string }; Body: string };
  const body = { type: "string", minLength: 1 };
  app.put<Route>("/functions/:name", { schema: { params, body } }, (request) => {
    const row = store.put(request.params.name, request.body);
    publish(row);
    return { version: row.version };
  });
  app.delete<Route>("/functions/:name", { schema: { params } }, ({ params: { name } }) => {
    store.delete(name);
    return { deleted: catalog.deleteFunction(`${namespace}/${name}`) };
  });
  app.get("/cold-starts", () => coldStarts);
  return app;
}
