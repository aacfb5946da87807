import { functionTimeoutMs } from "@fnexec/core";
import type { Container, FunctionResource, PodSpec } from "@fnexec/core";
import { FETCHER_CONTAINER } from "../fetcher/fetcher-names.js";

/** The default request timeout of 60 s, and time for routers to notice that the pod is going. */
export const DEFAULT_GRACE_SECONDS = 90;

/**
 * Keeps a deleted pod serving for its grace period, by a sleep that the kubelet performs, so that
 * the image needs no shell. A hook of the user's own is left alone.
 */
export function withDrain(pod: PodSpec, defaultGraceSeconds: number): PodSpec {
  const seconds = pod.terminationGracePeriodSeconds ?? defaultGraceSeconds;
  const drain = (container: Container, index: number): Container => {
    const serves = index === 0 || container.name === FETCHER_CONTAINER;
    if (!serves || seconds === 0 || container.lifecycle?.preStop) return container;
    return { ...container, lifecycle: { ...container.lifecycle, preStop: { sleep: { seconds } } } };
  };
  return { ...pod, terminationGracePeriodSeconds: seconds, containers: pod.containers.map(drain) };
}

/** The default for pods that run this function alone: its longest request ends first. */
export function graceSecondsFor(fn: FunctionResource): number {
  return functionTimeoutMs(fn) / 1000 + 30;
}
