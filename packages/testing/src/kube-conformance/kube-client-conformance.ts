import { ignoring, kinds, systemClock } from "@fnexec/core";
import type { KubeClient, PodSpec } from "@fnexec/core";
import { randomUUID } from "node:crypto";
import type { ConformanceCase } from "../conformance-case.js";
import { deploymentChecks } from "./deployments.js";
import { listChecks } from "./lists.js";
import { objectChecks } from "./objects.js";
import { Scene } from "./scene.js";
import type { Checks } from "./scene.js";
import { subresourceChecks } from "./subresources.js";
import { watchChecks } from "./watches.js";
import { writeChecks } from "./writes.js";

export interface KubeClientConformanceOptions {
  /** Asked as each case starts. The client must be allowed everything, and the CRDs installed. */
  kube(): KubeClient | Promise<KubeClient>;
  /** A pod that turns ready on this cluster. The default suits simulated pods. */
  podSpec?: PodSpec;
  /** How long a case may wait for events and controllers, in real time. Default: 30,000. */
  timeoutMs?: number;
}

const SIMULATED_POD: PodSpec = {
  containers: [{ name: "main", image: "registry.invalid/simulated:1" }],
  terminationGracePeriodSeconds: 0,
};

const GROUPS: Record<string, Checks> = {
  objects: objectChecks,
  writes: writeChecks,
  lists: listChecks,
  watches: watchChecks,
  subresources: subresourceChecks,
  deployments: deploymentChecks,
};

/**
 * What the executor relies on in a `KubeClient` and the cluster behind it, as Kubernetes does it.
 * Each case works in a new namespace, `conformance-*`, and deletes it, so cases may run at once.
 */
export function kubeClientConformance(options: KubeClientConformanceOptions): ConformanceCase[] {
  return Object.entries(GROUPS).flatMap(([group, checks]) =>
    Object.entries(checks).map(([name, check]) => ({
      name: `${group}: ${name}`,
      run: () => runCheck(check, options),
    })),
  );
}

async function runCheck(
  check: Checks[string],
  options: KubeClientConformanceOptions,
): Promise<void> {
  const { podSpec = SIMULATED_POD, timeoutMs = 30_000 } = options;
  const kube = await options.kube();
  const name = `conformance-${randomUUID().slice(0, 8)}`;
  await kube.create(kinds.Namespace, { metadata: { name } });
  const ended = new AbortController();
  const timeUp = (): void => ended.abort(new Error(`still waiting after ${timeoutMs} ms`));
  const timer = systemClock.setTimer(timeUp, timeoutMs);
  try {
    await check(new Scene(kube, name, podSpec, ended.signal));
  } finally {
    timer.cancel();
    ended.abort();
    await ignoring(kube.delete(kinds.Namespace, { name }), "not_found");
  }
}
