import { ExecutorError } from "@fnexec/core";
import type { ExecutorTypeDefinition, Specializer } from "@fnexec/core";
import { warmPool } from "@fnexec/poolmgr";

const PORT = 8888;

/** Tells a warm pod whose sandbox it is. */
const opener: Specializer = {
  preparePod: (pod) => ({
    ...pod,
    containers: pod.containers.map((container, index) =>
      index === 0
        ? { ...container, readinessProbe: { tcpSocket: { port: PORT }, periodSeconds: 1 } }
        : container,
    ),
  }),
  async specialize({ addressOf, affinityKey, signal }) {
    const request = { method: "POST", body: affinityKey, signal };
    const response = await fetch(`http://${addressOf(PORT)}/open`, request);
    await response.arrayBuffer();
    if (!response.ok) throw new Error(`the sandbox answered ${response.status}`);
  },
};

/** Gives each workspace, named by a request's affinity key, one pod until it has been idle. */
export function sandboxes({ maxWorkspaces = 100 } = {}): ExecutorTypeDefinition {
  return {
    name: "sandboxes",
    create(host) {
      const pool = warmPool(host, {
        specializer: opener,
        limits: ({ spec }) => ({
          maxServices: maxWorkspaces,
          maxServicesPerKey: 1,
          requestsPerService: Infinity,
          idleMs: (spec.idletimeout ?? 600) * 1000,
          startTimeoutMs: 60_000,
        }),
      });
      return {
        ...pool,
        async getFuncSvc(request) {
          if (request.affinityKey) return pool.getFuncSvc(request);
          const details = { code: "invalid_request", phase: "validate" } as const;
          throw new ExecutorError("name a workspace with affinityKey", details);
        },
      };
    },
  };
}
