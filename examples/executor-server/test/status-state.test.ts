import { expect, it } from "vitest";
import { statusState } from "../src/status/status-state.js";

const service = { valid: true, leases: 2 };
const functionAt = (i: number) => ({
  namespace: "default",
  name: `fn-${i}`,
  starting: 0,
  waiting: 1,
  services: i % 2 === 0 ? [service] : [],
  failure: i === 4999 ? { code: "load_failed" } : undefined,
});
const executorWith = (length: number) => ({
  snapshot: () => ({ functions: Array.from({ length }, (_, i) => functionAt(i)) }),
});

it("sends all of a few functions, whatever the filter", async () => {
  const { functions, omitted } = await statusState(executorWith(10), "fn-3");
  expect([functions.length, omitted]).toEqual([10, undefined]);
});

it("sends the failing and active ones of many, and sums of the rest", async () => {
  const { functions, omitted } = await statusState(executorWith(5000), "");
  expect([functions.length, functions[0]!.name]).toEqual([1000, "fn-4999"]);
  expect(functions.filter((fn) => fn.services.length > 0)).toHaveLength(999);
  expect(omitted).toEqual({
    functions: 4000,
    matching: 4000,
    waiting: 4000,
    servicesUp: 1501,
    running: 3002,
  });
});

it("finds one idle function among many by the filter", async () => {
  const { functions, omitted } = await statusState(executorWith(5000), "default/fn-4321");
  expect([functions[0]!.name, omitted!.matching]).toEqual(["fn-4321", 0]);
});
