import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "@fnexec/core";
import { atMost, noneOf, ratio } from "../checks.js";
import type { Contender } from "../rig/contenders.js";
import { Fleet } from "../rig/fleet.js";
import type { Rig } from "../rig/rig.js";
import { OURS } from "../samples.js";
import type { ClusterRow } from "../row.js";
import type { Sample, Samples } from "../samples.js";

/** Memory is read this long after readiness. */
const SETTLE_MS = 2000;

export const scale: ClusterRow = {
  id: "scale",
  work: "1,000 → 10,000 functions (200 → 2,000 loaded pods)",
  limits: ["raised"],
  metrics: {
    largeReadyMs: { label: "time to ready at 10,000", unit: "ms" },
    smallReadyMs: { label: "time to ready at 1,000", unit: "ms" },
    largeMiB: { label: "memory at 10,000", unit: "MiB" },
    smallMiB: { label: "memory at 1,000", unit: "MiB" },
    lostPods: { label: "loaded pods deleted", unit: "pods" },
  },
  async measure(rig, { runs, quick }) {
    const fleet = await Fleet.create(rig);
    const samples: Samples = {};
    for (const [size, count] of [
      ["small", 1000],
      ["large", 10_000],
    ] as const) {
      for (let run = 0; run < runs; run++) {
        for (const contender of rig.contenders) {
          await fleet.growTo(quick ? count / 20 : count);
          const sample = ((samples[contender.name] ??= [])[run] ??= {});
          const lostBefore = sample.lostPods ?? 0;
          Object.assign(sample, await restart(rig, fleet, contender, size));
          sample.lostPods = lostBefore + fleet.lostPods();
        }
      }
    }
    return samples;
  },
  judge(figures) {
    const [ready, memory] = [figures.of(OURS, "largeReadyMs"), figures.of(OURS, "largeMiB")];
    return [
      atMost("time to ready grows %", ratio(ready, figures.ours("smallReadyMs")), 12),
      atMost("memory grows %", ratio(memory, figures.ours("smallMiB")), 12),
      atMost("time to ready % upstream's", ratio(ready, figures.upstream("largeReadyMs")), 1),
      atMost("memory % upstream's", ratio(memory, figures.upstream("largeMiB")), 1.5),
      noneOf("no loaded pod deleted", figures, "lostPods"),
    ];
  },
};

async function restart(
  rig: Rig,
  fleet: Fleet,
  contender: Contender,
  size: string,
): Promise<Sample> {
  const executor = rig.launch(contender, fleet.namespace);
  try {
    const readyMs = await executor.whenReady();
    await delay(SETTLE_MS);
    const memory = executor.residentMiB();
    console.error(`  ${contender.name}, ${size}: ${readyMs.toFixed()} ms, ${memory.toFixed()} MiB`);
    return { [`${size}ReadyMs`]: readyMs, [`${size}MiB`]: memory };
  } catch (error) {
    console.error(`  ${contender.name} broke: ${messageOf(error)}\n${executor.logTail()}`);
    return { broken: 1 };
  } finally {
    await executor.kill();
  }
}
