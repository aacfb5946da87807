import type { Pod } from "@fnexec/core";
import type { Load, PodFacts } from "../world/pod-facts.js";
import type { World } from "../world/world.js";

/** Runs as a load reaches a pod, which is another than it was meant for if an IP has moved on. */
export function checkLoad(world: World, load: Load, meant: PodFacts, reached: PodFacts): void {
  const { journal, user } = world;
  const { term, functionUid, generation } = load;
  const shapes = user.shapesOf(functionUid, generation);
  if (shapes[0]?.flaw === "spec") journal.fail("3 a refused spec costs no pod", meant.name);

  const isRunning = (pod: Pod): boolean => pod.status?.phase === "Running";
  if (reached !== meant && !term.instance.connection.pods.mayBelieve(meant.uid, isRunning)) {
    journal.fail(
      "6 no load goes to a pod known to be dead",
      `${meant.name}, reaching ${reached.name}`,
    );
  }
  if (reached !== meant || meant.isShared) return;

  if (meant.loads.some((it) => it.functionUid !== functionUid)) {
    journal.fail("1 one pod, one function", `${meant.name} is loaded with a second function`);
  } else if (meant.loads.length > 0) {
    journal.fail("1 a pod is loaded once", meant.name);
  }
  if (meant.strayLoads.some((it) => it.term === term)) {
    journal.fail("1 a pod that a stray load reached is not used", meant.name);
  }

  // Pods of other terms are adopted however many they are, and an edit ends no start under way.
  const loading = [...term.loading].filter(
    (it) => it.functionUid === functionUid && !it.signal.aborted && !it.pod.isShared,
  );
  const serving = [...term.services].filter(({ service }) => {
    const pod = world.pods.get(service.object.uid);
    return !pod?.isShared && pod?.loadOf(functionUid)?.term === term;
  });
  const count = loading.length + serving.length + 1;
  if (count > Math.max(...shapes.map((it) => it.concurrency))) {
    journal.fail("2 pods stay within concurrency", `${meant.name} is number ${count}`);
  }
}
