import { isDeepStrictEqual } from "node:util";
import type { Condition, ErrorCode, ExecutorError, FunctionResource } from "@fnexec/core";
import { conditionOf } from "./status-writer.js";

const LONGEST_MESSAGE = 1024;

/** What the executor says of a function in its `Ready` condition. */
export type Verdict = Pick<Condition, "status" | "reason" | "message">;

export const AVAILABLE: Verdict = {
  status: "True",
  reason: "Available",
  message: "The function can take requests",
};

/** Takes back a failure that no longer applies. */
export const NOT_STARTED: Verdict = {
  status: "Unknown",
  reason: "NotStarted",
  message: "The function has not been started since it changed",
};

const FAILURE_REASONS: Record<ErrorCode, string> = {
  invalid_options: "InvalidOptions",
  invalid_request: "InvalidRequest",
  invalid_spec: "InvalidSpec",
  unknown_function: "UnknownFunction",
  unknown_environment: "UnknownEnvironment",
  unknown_type: "UnknownType",
  namespace_not_served: "NamespaceNotServed",
  missing_dependency: "MissingDependency",
  missing_crds: "MissingCrds",
  permission_denied: "PermissionDenied",
  cluster_unavailable: "ClusterUnavailable",
  cluster_refused: "ClusterRefused",
  capacity_exceeded: "CapacityExceeded",
  no_service: "NoService",
  pod_failed: "PodFailed",
  load_failed: "LoadFailed",
  timeout: "Timeout",
  unreachable: "Unreachable",
  not_leader: "NotLeader",
  not_running: "NotRunning",
  internal: "Internal",
};

const OWN_REASONS = new Set([
  AVAILABLE.reason,
  NOT_STARTED.reason,
  ...Object.values(FAILURE_REASONS),
]);

export function verdictOf({ code, message }: ExecutorError): Verdict {
  const reason = FAILURE_REASONS[code] ?? FAILURE_REASONS.internal;
  return { status: "False", reason, message: message.slice(0, LONGEST_MESSAGE) };
}

/**
 * Whether a verdict that was reached on the copy `judged` may be written over the `Ready` condition of
 * the copy `newest`. Fission's builder manager writes that condition too, and its reasons are not ours.
 */
export function mayReplaceReady(
  verdict: Verdict,
  judged: FunctionResource,
  newest: FunctionResource,
): boolean {
  const present = conditionOf(newest, "Ready");
  if (!present || OWN_REASONS.has(present.reason)) return true;
  const isNewer = !isDeepStrictEqual(present, conditionOf(judged, "Ready"));
  const isCurrent = (present.observedGeneration ?? 0) >= (newest.metadata.generation ?? 0);
  // Pods may go on serving the last good build. The user still needs to see that this one failed.
  if (isCurrent && present.status === "False") return false;
  const saysTheSame = isCurrent && present.status === verdict.status;
  return !isNewer && !saysTheSame && verdict.status !== "Unknown";
}
