import type { World } from "../world/world.js";
import { mayBelieveFit } from "./answers.js";

/** Between steps: each executor's books against the callers' own, and against what it was told. */
export function checkCounts({ running, callers, pods, journal }: World): void {
  const { held } = callers;
  for (const instance of running) {
    for (const { name, uid, waiting, services } of instance.executor.snapshot().functions) {
      const waiters = [...callers.waiting].filter(
        (it) => it.instance === instance && it.functionName === name,
      );
      if (waiting < 0 || waiting > waiters.length) {
        journal.fail(
          "4 only callers count as waiting",
          `${name} counts ${waiting} of ${waiters.length}`,
        );
      }
      const grants = held.filter((it) => it.term === instance.term && it.functionUid === uid);
      for (const { address, leases, ...service } of services) {
        const pod = [...pods.values()].find((it) => it.name === service.name);
        if (pod && service.valid && !service.draining && !mayBelieveFit(instance.term, uid, pod)) {
          journal.fail("6 an address is not known to be dead", `${pod.name} is on offer`);
        }
        const holders = grants.filter((it) => it.address === address).length;
        if (leases < 0 || leases > holders) {
          journal.fail(
            "4 only callers hold slots",
            `${name} counts ${leases} at ${address}, of ${holders}`,
          );
        }
      }
    }
  }
}
