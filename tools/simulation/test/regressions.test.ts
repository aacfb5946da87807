import { expect, it } from "vitest";
import { runHistory } from "../src/run-history.js";
import regressions from "./regressions.json" with { type: "json" };

// Each of these histories once broke an invariant.
it.each(Object.entries(regressions))("%s", async (_name, history) => {
  expect((await runHistory(history)).violation).toBeUndefined();
});

it("refuses an affinity key at once where pods cannot be kept apart, and serves other calls", async () => {
  const { violation, trace } = await runHistory({
    functions: [{ type: "newdeploy" }, { type: "warmstart" }],
    steps: [
      { do: "acquire", affinityKey: "a" },
      { do: "acquire", fn: 1, holdMs: 0, thenMs: 1000 },
      { do: "acquire", fn: 1, affinityKey: "a" },
    ],
  });
  expect(violation).toBeUndefined();
  expect(trace).toContainEqual(expect.stringMatching(/^4000 e1 refuses f0: .*affinityKey/));
  expect(trace).toContainEqual(expect.stringMatching(/^5000 e1 grants f1 at 10\./));
});
