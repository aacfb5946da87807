import { expect, it } from "vitest";
import { historyOf } from "../src/explore.js";
import { runHistory } from "../src/run-history.js";

const SEEDS = Array.from({ length: 30 }, (_, index) => index + 1);

it.each(SEEDS)("keeps every invariant in the history of seed %i", async (seed) => {
  const { violation } = await runHistory(historyOf(seed));
  expect(violation).toBeUndefined();
});

it("replays a seed identically, whatever ran in between", async () => {
  const first = await runHistory(historyOf(7));
  const other = await runHistory(historyOf(8));
  expect(other.trace).not.toEqual(first.trace);
  expect((await runHistory(historyOf(7))).trace).toEqual(first.trace);
});
