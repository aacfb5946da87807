import { kinds } from "@fnexec/core";
import { expect, it } from "vitest";
import { createWorld, named } from "./world.ts";

it("writes status again once that is no longer forbidden, and seldom tries until then", async () => {
  const world = await createWorld();
  const { api } = await world.start();
  const allow = api.inject({ verb: "patch", kind: "Function", fail: "forbidden" });
  const names = ["a", "b", "c", "d", "e"];
  for (const name of names) {
    await world.deploy({ name });
    await world.call(name);
  }
  await world.clock.advance(60_000);
  expect(api.calls.filter(({ subresource }) => subresource === "status").length).toBeLessThan(12);
  expect(world.warnings).toMatchObject([{ message: "may not write status" }]);

  allow();
  await world.clock.advance(600_000);
  for (const name of names) {
    const { status } = await world.kube.get(kinds.Function, named(name));
    expect(status.conditions).toMatchObject([{ type: "Ready", status: "True" }]);
  }
});
