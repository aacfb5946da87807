import { kinds } from "@fnexec/core";
import { expect, it, onTestFinished, vi } from "vitest";
import { Watches } from "../src/cluster/watches.ts";
import { buildExecutor, strategyAt } from "./stand-ins.ts";

it("caches a digest of each Secret and none of its data, and only once a function names one", async () => {
  const requests = vi.spyOn(Watches.prototype, "get");
  onTestFinished(() => requests.mockRestore());
  const { executor, cluster, catalog, clock } = await buildExecutor({ types: [strategyAt([1])] });
  const password = Buffer.from("correct horse ".repeat(10_000)).toString("base64");
  const metadata = { namespace: "default", name: "login", annotations: { copy: password } };
  await cluster.kube.create(kinds.Secret, { metadata, data: { password } });
  await executor.start();
  expect(requests).not.toHaveBeenCalled();

  catalog.putFunction({ name: "hello", spec: { secrets: [{ name: "login" }] } });
  await clock.advance();
  const cached = requests.mock.results[0].value.list();
  expect(cached).toMatchObject([{ metadata: { name: "login" } }]);
  expect(JSON.stringify(cached).length).toBeLessThan(200);
});
