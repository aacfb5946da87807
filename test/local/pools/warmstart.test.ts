import { kinds } from "@fnexec/core";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { warmstart } from "@fnexec/warmstart";
import { expect, it } from "vitest";
import { createWorld, named } from "./world.ts";

const MINUTE = 60_000;
const isScaleUp = ({ verb, kind, name }) =>
  verb === "update" && kind === "Deployment" && name.includes("newdeploy");

/** The pool's pod has answered a call, and the Deployment could not be scaled up. */
async function afterFailedHandOver(environment) {
  const world = await createWorld({ environment });
  const { kube, clock } = world;
  await kube.create(kinds.Package, { metadata: named("code"), spec: {} });
  const built = { status: { buildstatus: "succeeded" } };
  await kube.patch(kinds.Package, named("code"), built, { subresource: "status" });
  const first = poolmgr({ specializer: world.specializer });
  await world.start({ types: [warmstart({ first, second: newdeploy() })] });
  const annotations = { "fnexec/executor-type": "warmstart" };
  await world.deploy({ metadata: { annotations }, idletimeout: 120 });

  const mend = world.api.inject({ verb: "update", kind: "Deployment", fail: "server_error" });
  expect(await world.call()).toContain("poolmgr");
  await clock.advance(5000);
  expect(world.warnings.map(({ message }) => message)).toContainEqual(
    expect.stringContaining("poolmgr goes on serving"),
  );
  return { world, mend };
}

it("tries a failed hand-over again while the function is called", async () => {
  const { world, mend } = await afterFailedHandOver();
  mend();
  expect(await world.call()).toContain("poolmgr");
  await world.clock.advance(MINUTE);
  expect(await world.call()).toContain("newdeploy");
});

it("lets a failed hand-over rest until the next call, though the pool's pod stays", async () => {
  const { world, mend } = await afterFailedHandOver({ allowedFunctionsPerContainer: "infinite" });
  await world.clock.advance(10 * MINUTE);
  mend();
  const reconcile = async () => {
    await world.delete(kinds.Service, world.store.list(kinds.Service)[0].metadata.name);
    await world.clock.advance(10 * MINUTE);
  };
  expect(await world.callsDuring(reconcile, isScaleUp)).toEqual([]);

  expect(await world.call()).toContain("poolmgr");
  await world.clock.advance(MINUTE);
  expect(await world.call()).toContain("newdeploy");
});
