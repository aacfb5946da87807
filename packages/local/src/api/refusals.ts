import { KubeError } from "@fnexec/core";
import type { ResourceKind } from "@fnexec/core";

/** The API server's refusals, with its status codes and close to its words. */
export const refusals = {
  unknownKind: () =>
    new KubeError("not_found", "the server could not find the requested resource", { status: 404 }),
  notFound: (kind: ResourceKind, name: string) =>
    new KubeError("not_found", `${kind.plural} "${name}" not found`, { status: 404 }),
  exists: (kind: ResourceKind, name: string) =>
    new KubeError("already_exists", `${kind.plural} "${name}" already exists`, { status: 409 }),
  conflict: (kind: ResourceKind, name: string, why: string) =>
    new KubeError("conflict", `Operation cannot be fulfilled on ${kind.plural} "${name}": ${why}`, {
      status: 409,
    }),
  invalid: (kind: ResourceKind, name: string, fault: string) =>
    new KubeError("invalid", `${kind.kind} "${name}" is invalid: ${fault}`, { status: 422 }),
  badRequest: (why: string) => new KubeError("invalid", why, { status: 400 }),
  forbidden: (kind: ResourceKind, name: string, why: string) =>
    new KubeError("forbidden", `${kind.plural} "${name}" is forbidden: ${why}`, { status: 403 }),
  expired: (why: string) => new KubeError("expired", why, { status: 410 }),
  stopped: () => new KubeError("unreachable", "the local cluster has stopped"),
};
