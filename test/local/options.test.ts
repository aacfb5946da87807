import { container } from "@fnexec/container";
import { connectExecutor, createHandler } from "@fnexec/http";
import { connectKube } from "@fnexec/kube";
import { newdeploy } from "@fnexec/newdeploy";
import { directSpecializer } from "@fnexec/node-runtime/specializer";
import { demandSizing, fetcherSpecializer, poolmgr, warmPool } from "@fnexec/poolmgr";
import { learnedKeepAlive } from "@fnexec/reaper";
import { warmstart } from "@fnexec/warmstart";
import { expect, test } from "vitest";

const pair = { first: poolmgr(), second: newdeploy() };

test.for([
  ["poolmgr", "poolSize", () => poolmgr({ poolSize: 3 })],
  ["poolmgr", "fetcher.imag", () => poolmgr({ fetcher: { imag: "mine" } })],
  ["poolmgr", "istio", () => poolmgr({ istio: "false" })],
  ["poolmgr", "maxExtraPods", () => poolmgr({ maxExtraPods: NaN })],
  ["poolmgr", "options", () => poolmgr(null)],
  ["warmPool", "limits", () => warmPool({}, { specializer: {} })],
  ["warmPool", "size", () => warmPool({}, { size: 1 })],
  ["fetcherSpecializer", "secret", () => fetcherSpecializer({}, { secret: "s" })],
  ["demandSizing", "window", () => demandSizing({ window: 5 })],
  ["newdeploy", "scaling.target", () => newdeploy({ scaling: { target: 50 } })],
  ["newdeploy", "fetcher.env", () => newdeploy({ fetcher: { env: { A: "b" } } })],
  ["container", "scaling", () => container({ scaling: "requests" })],
  ["container", "constructor", () => container({ constructor: 1 })],
  ["warmstart", "first", () => warmstart({ ...pair, first: poolmgr })],
  ["warmstart", "second", () => warmstart({ first: pair.first })],
  ["warmstart", "second", () => warmstart({ ...pair, second: poolmgr() })],
  ["learnedKeepAlive", "lead", () => learnedKeepAlive({ lead: 1 })],
  ["directSpecializer", "url", () => directSpecializer({ source() {}, url: "u" })],
  ["connectKube", "kubeConfig", () => connectKube({ kubeconfig: "absent", kubeConfig: "other" })],
  ["connectExecutor", "secret", () => connectExecutor({ urls: ["http://127.0.0.1"], secret: "s" })],
  ["createHandler", "invoke", () => createHandler({ invoke: "false" })],
])("%s refuses a bad %s by name", async ([object, field, make]) => {
  await expect(async () => make()).rejects.toMatchObject({
    code: "invalid_options",
    object,
    field,
  });
});

test("an undefined option counts as left out", () => {
  expect(poolmgr({ name: undefined, fetcher: { image: undefined } }).name).toBe("poolmgr");
});
