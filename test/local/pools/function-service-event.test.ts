import { kinds } from "@fnexec/core";
import { expect, it } from "vitest";
import { startWorld } from "./world.js";

it("tells what each check of a function's Service did", async () => {
  const world = await startWorld({ strategy: { endpointSlices: true }, fn: { idletimeout: 600 } });
  const events = [];
  world.executor.on("functionService", (event) => events.push(event));
  async function resultsOf(work) {
    const from = events.length;
    await work();
    return [...new Set(events.slice(from).map(({ result }) => result))];
  }

  // Our own write comes back through the watch, and is checked once more.
  expect(await resultsOf(() => world.call())).toEqual(["created", "exists"]);
  const lift = world.api.inject({ verb: "create", kind: "Service", fail: "forbidden" });
  const [{ metadata }] = world.store.list(kinds.Service);
  expect(await resultsOf(() => world.delete(kinds.Service, metadata.name))).toEqual(["error"]);
  lift();
  await world.clock.advance(60_000);
  expect(await resultsOf(() => world.edit({ functionTimeout: 5 }))).toContain("updated");

  const { namespace, name, uid } = world.state();
  for (const event of events) expect(event.function).toMatchObject({ namespace, name, uid });
});
