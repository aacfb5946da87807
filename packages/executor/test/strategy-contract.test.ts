import { expect, it, vi } from "vitest";
import { buildExecutor, startExecutor, strategyAt } from "./stand-ins.ts";

const good = strategyAt([1]).create({ strategy: "poolmgr" });
const refusal = (field) => ({
  code: "internal",
  retryable: false,
  message: expect.stringMatching(`poolmgr gave .* ${field}`),
});

it.for([
  ["strategy", (service) => ({ ...service, strategy: "other" })],
  ["slots", (service) => ({ ...service, slots: undefined })],
  ["endpoint", (service) => ({ ...service, endpoint: "host:1" })],
  ["id", () => undefined],
])("a service with a wrong %s fails its caller after one start", async ([field, spoil]) => {
  const getFuncSvc = vi.fn(async () => spoil(await good.getFuncSvc()));
  const { executor } = await startExecutor(strategyAt([1], { getFuncSvc }));
  await expect(executor.acquire("hello")).rejects.toMatchObject(refusal(field));
  expect(getFuncSvc).toHaveBeenCalledOnce();
});

it.for([{ maxServices: 0 }, { startTimeoutMs: undefined }, { idleMs: NaN }])(
  "limits with %o fail the caller at once",
  async (wrong) => {
    const limits = () => ({ ...good.limits(), ...wrong });
    const { executor } = await startExecutor(strategyAt([1], { limits }));
    await expect(executor.acquire("hello")).rejects.toMatchObject(refusal(Object.keys(wrong)[0]));
  },
);

it("a strategy without a required method is refused", async () => {
  await expect(startExecutor(strategyAt([1], { isValid: undefined }))).rejects.toMatchObject({
    code: "invalid_options",
    message: expect.stringContaining("isValid"),
  });
});

it("a listener for an event that does not exist is refused", async () => {
  const { executor } = await buildExecutor({ types: [strategyAt([1])] });
  expect(() => executor.on("coldstart", () => {})).toThrow("coldStart");
});
