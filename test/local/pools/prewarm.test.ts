import { expect, it } from "vitest";
import { startWorld } from "./world.js";

it("retires a pod in the gap of a keep-alive plan, and loads another ahead of the next call", async () => {
  const windows = [
    { fromMs: 0, untilMs: 20_000 },
    { fromMs: 100_000, untilMs: 200_000 },
  ];
  const world = await startWorld({ keepAlive: { plan: () => windows } });
  const first = await world.call();
  await world.clock.advance(19_000);
  expect(world.claimedNames()).toEqual([first]);
  await world.clock.advance(80_000);
  expect(world.claimedNames()).toEqual([]);

  await world.clock.advance(2000);
  expect(world.loads).toHaveLength(2);
  const asked = world.ask();
  await world.clock.advance();
  expect(world.podAt(asked.value.address).metadata.name).toBe(world.loads[1].pod);
  expect(world.loads).toHaveLength(2);
});
