import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import { TYPES, startWorld } from "./world.js";

it.each([
  ["newdeploy", 120_000],
  ["container", 60_000],
])("%s scales down after %i ms by default", async (type, idleMs) => {
  const world = await startWorld();
  await world.deploy(type, { idletimeout: undefined });
  await world.call();
  await world.clock.advance(idleMs - 100);
  expect(world.replicas()).toBe(1);
  await world.clock.advance(200);
  expect(world.replicas()).toBe(0);
});

describe.each(TYPES)("%s", (type) => {
  it("passes the function's own metrics and behaviour to its HPA", async () => {
    const target = { type: "AverageValue", averageValue: "10" };
    const metric = { type: "Pods", pods: { metric: { name: "queue" }, target } };
    const hpaBehavior = { scaleDown: { stabilizationWindowSeconds: 17 } };
    const world = await startWorld();
    await world.deploy(type, { scales: { hpaMetrics: [metric], hpaBehavior } });
    expect(world.hpa().spec).toMatchObject({ metrics: [metric], behavior: hpaBehavior });
  });

  it("gives its pods the operator's pull policy, and keeps them out of the mesh if asked", async () => {
    const world = await startWorld({ strategy: { imagePullPolicy: "Never", istio: true } });
    await world.patch(kinds.Environment, "node", { spec: { allowAccessToExternalNetwork: true } });
    await world.deploy(type);
    const { metadata, spec } = world.deployment().spec.template;
    expect(spec.containers[0].imagePullPolicy).toBe("Never");
    expect(metadata.annotations["sidecar.istio.io/inject"]).toBe("false");
  });
});
