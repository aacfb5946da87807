import { setTimeout } from "node:timers/promises";
import type { Executor } from "@fnexec/core";

export interface FirstRequest {
  durationMs: number;
  pod: string;
}

/** Times the first call of the functions `plain` and `eager`, which are both at zero. */
export async function timeFirstRequests(
  executor: Executor,
  namespace = "default",
): Promise<{ newdeploy: FirstRequest; warmstart: FirstRequest }> {
  const signal = AbortSignal.timeout(120_000);
  const isPoolWarm = () =>
    executor.snapshot().pools.some(({ pods }) => pods.some(({ ready }) => ready));
  while (!isPoolWarm()) await setTimeout(20, undefined, { signal });

  async function time(name: string): Promise<FirstRequest> {
    const startedAt = performance.now();
    const response = await executor.fetch({ namespace, name }, "/", { signal });
    if (!response.ok) throw new Error(`${name} answered ${await response.text()}`);
    const { pod } = (await response.json()) as { pod: string };
    return { durationMs: Math.round(performance.now() - startedAt), pod };
  }
  return { newdeploy: await time("plain"), warmstart: await time("eager") };
}
