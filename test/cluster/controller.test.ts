import { Informer, LeaderElector } from "@fnexec/controller";
import { kinds } from "@fnexec/core";
import { currentCluster } from "@fnexec/test-cluster";
import { injectFaults } from "@fnexec/testing";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";

const cluster = await currentCluster();
const { kube } = cluster;
const namespace = await cluster.createNamespace("controller");
afterAll(() => cluster.deleteNamespace(namespace));
const patiently = { timeout: 60_000 };

function candidate(name: string, identity: string, leaseDurationMs: number) {
  const faulty = injectFaults(kube);
  const lease = { namespace, name };
  const elector = new LeaderElector({
    kube: faulty,
    lease,
    identity,
    leaseDurationMs,
    onChange() {},
  });
  onTestFinished(() => elector.stop());
  elector.start();
  return { elector, faulty };
}

test("of three candidates one leads, and a clean stop hands over without waiting for expiry", async () => {
  const electors = ["a", "b", "c"].map(
    (identity) => candidate("clean", identity, 3_600_000).elector,
  );
  await expect.poll(() => electors.every(({ holder }) => holder), patiently).toBe(true);
  const leaders = () => electors.filter(({ leading }) => leading);
  expect(leaders()).toHaveLength(1);
  await leaders()[0]?.stop();
  await expect.poll(() => leaders().length, patiently).toBe(1);
  const { spec } = await kube.get(kinds.Lease, { namespace, name: "clean" });
  expect(spec).toMatchObject({ holderIdentity: leaders()[0]?.holder, leaseTransitions: 1 });
});

test("a leader that is cut off stops writing before its standby takes over", async () => {
  const first = candidate("cut", "a", 3_000);
  await expect.poll(() => first.elector.leading, patiently).toBe(true);
  const second = candidate("cut", "b", 3_000);
  await expect.poll(() => second.elector.holder, patiently).toBe("a");
  const restore = first.faulty.outage("mute");
  await expect.poll(() => second.elector.leading, patiently).toBe(true);
  expect([first.elector.leading, first.elector.mayWrite]).toEqual([true, false]);
  restore();
  await expect.poll(() => first.elector.holder, patiently).toBe("b");
});

test("leadership passes to client-go and back", async () => {
  const first = candidate("shared", "a", 3_000);
  await expect.poll(() => first.elector.leading, patiently).toBe(true);
  const rival = spawn(join(cluster.binDir, "kube-scheduler"), [
    `--kubeconfig=${cluster.kubeconfig}`,
    "--secure-port=0",
    `--leader-elect-resource-namespace=${namespace}`,
    "--leader-elect-resource-name=shared",
    "--leader-elect-lease-duration=4s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=200ms",
  ]);
  onTestFinished(() => void rival.kill("SIGKILL"));
  let log = "";
  rival.stderr.on("data", (chunk) => (log += chunk));
  await expect.poll(() => log, patiently).toMatch(/attempting to acquire leader lease/i);
  // Ten renewals outlast the lease, which the rival would have taken had it not understood them.
  first.faulty.calls.length = 0;
  await expect.poll(() => first.faulty.calls.length, patiently).toBeGreaterThan(10);
  expect(first.elector.leading).toBe(true);

  await first.elector.stop();
  await expect.poll(() => log, patiently).toMatch(/successfully acquired lease/i);
  const { elector } = candidate("shared", "b", 3_000);
  const { spec } = await kube.get(kinds.Lease, { namespace, name: "shared" });
  await expect.poll(() => elector.holder, patiently).toBe(spec.holderIdentity);
  expect(elector.leading).toBe(false);
  rival.kill("SIGKILL");
  await expect.poll(() => elector.leading, patiently).toBe(true);
});

test("a leader puts back a Lease that was deleted", async () => {
  const { elector } = candidate("deleted", "a", 3_000);
  await expect.poll(() => elector.leading, patiently).toBe(true);
  const name = { namespace, name: "deleted" };
  await kube.delete(kinds.Lease, name);
  const holder = async () => (await kube.get(kinds.Lease, name)).spec.holderIdentity;
  await expect.poll(holder, patiently).toBe("a");
});

test("an informer carries on across a restart of the API server, and repeats nothing", async () => {
  const create = (name: string) => kube.create(kinds.Secret, { metadata: { namespace, name } });
  const informer = new Informer({ kube, kind: kinds.Secret, namespaces: [namespace] });
  onTestFinished(() => informer.stop());
  const changes: unknown[] = [];
  informer.subscribe(({ current }) => changes.push(current?.metadata.name));
  await create("before");
  informer.start();
  await informer.whenSynced();
  await cluster.stopApiServer();
  await cluster.startApiServer();
  await create("after");
  await expect.poll(() => changes, patiently).toEqual(["before", "after"]);
});
