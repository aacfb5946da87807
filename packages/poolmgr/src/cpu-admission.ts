import { isKubeError, keyOf, kinds, parseQuantity, sleep } from "@fnexec/core";
import type { Pod, PodMetrics } from "@fnexec/core";
import { runtimeOf } from "./pod-marks.js";
import type { Scope } from "./scope.js";

const SAMPLE_MS = 30_000;
const ABSENT_API_MS = 180_000;
const BUSY_SHARE = 0.85;

/** Marks the pods that are near their CPU limits, until the term ends. Metrics cannot be watched. */
export async function sampleCpu(scope: Scope): Promise<void> {
  const { host, holdings } = scope;
  for (let pauseMs = SAMPLE_MS; ;) {
    await sleep(host.clock, pauseMs, host.signal).catch(() => {});
    if (host.signal.aborted) return;
    const limited = [...holdings.all()].filter(
      ({ pod, state, functionUid }) =>
        state === "serving" && functionUid && runtimeOf(pod)?.resources?.limits?.cpu,
    );
    let busy = new Set<Pod>();
    try {
      busy = await findBusy(
        scope,
        limited.map(({ pod }) => pod),
      );
      pauseMs = SAMPLE_MS;
    } catch (err) {
      host.logger.debug({ err }, "no pod metrics; admitting by slots alone");
      pauseMs = isKubeError(err, "not_found", "forbidden") ? ABSENT_API_MS : SAMPLE_MS;
    }
    const busyUids = new Set([...busy].map(({ metadata }) => metadata.uid));
    for (const holding of limited) {
      if (holding.isCpuBusy === busyUids.has(holding.pod.metadata.uid)) continue;
      holding.isCpuBusy = !holding.isCpuBusy;
      host.services.recheck(holding.functionUid!);
    }
  }
}

async function findBusy({ host }: Scope, pods: Pod[]): Promise<Set<Pod>> {
  const labelSelector = `${host.naming.selector},${host.naming.keys.pooled}=false`;
  const samples = new Map<string, PodMetrics>();
  for (const namespace of new Set(pods.map(({ metadata }) => metadata.namespace))) {
    const { items } = await host.kube.list(kinds.PodMetrics, {
      namespace,
      labelSelector,
      signal: host.signal,
    });
    for (const sample of items) samples.set(keyOf(sample.metadata), sample);
  }
  return new Set(pods.filter((pod) => isBusy(pod, samples.get(keyOf(pod.metadata)))));
}

/** Containers without a limit count on neither side. */
function isBusy({ spec }: Pod, sample: PodMetrics | undefined): boolean {
  let [used, allowed] = [0, 0];
  for (const { name, resources } of spec.containers) {
    if (!resources?.limits?.cpu) continue;
    allowed += parseQuantity(resources.limits.cpu);
    used += parseQuantity(sample?.containers.find((it) => it.name === name)?.usage.cpu ?? 0);
  }
  return allowed > 0 && used > allowed * BUSY_SHARE;
}
