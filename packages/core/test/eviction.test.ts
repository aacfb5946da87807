import { mayEvict } from "@fnexec/core/internal";
import { expect, it } from "vitest";

it.for([
  [{}, ["idle", "pressure", "starvation", "unresponsive"]],
  [{ keptWarm: true }, ["starvation", "unresponsive"]],
  [{ leases: 1 }, ["starvation", "unresponsive"]],
  [{ affinityKey: "" }, ["idle"]],
  [{ pinned: true }, []],
  [{ draining: true }, []],
  [{ service: { shared: true } }, ["idle", "unresponsive"]],
])("a service with %o may be evicted for %o", ([state, causes]) => {
  const service = { leases: 0, pinned: false, draining: false, ...(state as object) };
  const all = ["idle", "pressure", "starvation", "unresponsive"];
  expect(all.filter((cause) => mayEvict(service, cause))).toEqual(causes);
});
