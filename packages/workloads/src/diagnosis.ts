import type { ContainerStatus, Deployment, Pod } from "@fnexec/core";

const STUCK = new Set([
  "ErrImagePull",
  "ImagePullBackOff",
  "ErrImageNeverPull",
  "InvalidImageName",
  "CreateContainerConfigError",
  "CreateContainerError",
  "RunContainerError",
  "CrashLoopBackOff",
]);

/** A busy kubelet reports these under the reasons above, and gets over them by itself. */
const PASSING = /pull QPS exceeded|failed to sync \w+ cache/;

/**
 * Kubernetes' own reason why a pod will not start. Nothing while it still may: while an image is
 * being pulled, or while it waits for a node that an autoscaler could add.
 */
export function podFailure({ status }: Pod): string | undefined {
  const containers = [
    ...(status?.initContainerStatuses ?? []),
    ...(status?.containerStatuses ?? []),
  ];
  const stuck = containers.map(containerFailure).find(Boolean);
  if (stuck || status?.phase !== "Failed") return stuck;
  return explain({ reason: status.reason ?? "Failed", message: status.message });
}

/** What a pod that has not failed is waiting for, to explain a time-out. */
export function podDelay({ status }: Pod): string | undefined {
  const unscheduled = status?.conditions?.find(
    (it) => it.type === "PodScheduled" && it.status === "False",
  );
  if (unscheduled) return explain(unscheduled);
  const unready = status?.containerStatuses?.find((it) => !it.ready);
  if (!unready) return undefined;
  const { waiting } = unready.state ?? {};
  return `container ${unready.name}: ${waiting ? explain(waiting) : "running, but not ready"}`;
}

/** Why a Deployment cannot make pods: a quota, an admission policy, a missing account. */
export function deploymentFailure({ status }: Deployment): string | undefined {
  const failure = status?.conditions?.find(
    (it) => it.type === "ReplicaFailure" && it.status === "True",
  );
  return failure && explain(failure);
}

function containerFailure({ name, state, lastState }: ContainerStatus): string | undefined {
  const { reason = "", message = "" } = state?.waiting ?? {};
  if (!STUCK.has(reason) || PASSING.test(message)) return undefined;
  const exit = lastState?.terminated;
  const lastExit = exit ? ` (last exit: code ${exit.exitCode}, ${explain(exit)})` : "";
  return `container ${name}: ${explain({ reason, message })}${lastExit}`;
}

function explain({ reason, message }: { reason?: string; message?: string }): string {
  return [reason, message?.trim()].filter(Boolean).join(": ");
}
