import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { identityOf, isPodReady, kinds } from "@fnexec/core";
import { MemoryCatalog, createExecutor } from "@fnexec/executor";
import { connectKube } from "@fnexec/kube";
import { directSpecializer } from "@fnexec/node-runtime/specializer";
import { poolmgr } from "@fnexec/poolmgr";
import { currentNode } from "@fnexec/test-cluster";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { DEPLOY_DIR } from "./server-image.ts";

const node = await currentNode();
const patiently = { timeout: 90_000, interval: 250 };

async function all(lines) {
  const found = [];
  for await (const line of lines) found.push(line);
  return found;
}
const textsOf = async (lines) => (await all(lines)).map((line) => line.text);

describe("PodAccess, under the shipped Role alone", () => {
  const MAIN = `console.log("one\\n\\n" + "é".repeat(50000) + "\\nlast"); setInterval(() => {}, 1000)`;
  let namespace, target, granted, denied;
  const exec = (command, options = {}) => granted.podAccess.exec(target, { command, ...options });

  beforeAll(async () => {
    namespace = await node.createNamespace("pod-access");
    const kubectl = (line) => node.kubectl(["-n", namespace, ...line.split(" ")]);
    const container = { name: "main", image: node.images.nodeEnv, command: ["node", "-e", MAIN] };
    const pod = await node.kube.create(kinds.Pod, {
      metadata: { namespace, name: "pod" },
      spec: { containers: [container], terminationGracePeriodSeconds: 0 },
    });
    target = { pod: identityOf(pod), container: "main" };
    await node.apply(readFileSync(join(DEPLOY_DIR, "pod-access-role.yaml"), "utf8"), namespace);
    await node.apply(readFileSync(join(DEPLOY_DIR, "role.yaml"), "utf8"), namespace);
    const connectAs = async (name) => {
      await kubectl(`create serviceaccount ${name}`);
      await kubectl(
        `create rolebinding ${name} --role=${name} --serviceaccount=${namespace}:${name}`,
      );
      return connectKube({ kubeconfig: await node.kubeconfigFor({ namespace, name }) });
    };
    granted = await connectAs("fnexec-pod-access");
    denied = await connectAs("fnexec-executor");
    await vi.waitUntil(
      async () => isPodReady(await node.kube.get(kinds.Pod, target.pod)),
      patiently,
    );
    const hasPrinted = async () => (await textsOf(granted.podAccess.logs(target))).includes("last");
    await vi.waitUntil(hasPrinted, patiently);
  }, 180_000);

  afterAll(async () => {
    for (const kube of [granted, denied]) kube?.close();
    await node.deleteNamespace(namespace);
  });

  it("reads a log by count and by time, and follows it", async () => {
    const logs = (options?) => granted.podAccess.logs(target, options);
    expect(await textsOf(logs())).toEqual(["one", "", `${"é".repeat(16_384)}…`, "last"]);
    const following = logs({ follow: true, tailLines: 1 });
    const { value: last } = await following.next();
    await exec(["sh", "-c", "echo more > /proc/1/fd/1"]);
    expect([last.text, (await following.next()).value.text]).toEqual(["last", "more"]);
    await following.return();
    expect(await textsOf(logs({ since: last.time + 1, tailLines: Infinity }))).toEqual(["more"]);
  });

  it("passes words and bytes unchanged, and ends the input", async () => {
    const words = ["a b", "", "$(id);&command=é+", "x".repeat(60_000)];
    const script = `printf '%s|' "$@"; echo oops >&2; exit 7`;
    const shell = await exec(["sh", "-c", script, "sh", ...words]);
    const ending = await Promise.all([text(shell.stdout), text(shell.stderr), shell.exitCode]);
    expect(ending).toEqual([`${words.join("|")}|`, "oops\n", 7]);

    const stdin = randomBytes(8_000_000);
    const cat = await exec(["cat"], { stdin });
    expect([(await buffer(cat.stdout)).equals(stdin), await cat.exitCode]).toEqual([true, 0]);
    for (const none of [undefined, ""]) {
      expect(await (await exec(["cat"], { stdin: none })).exitCode).toBe(0);
    }
    // With more unread input than a pipe holds, Kubernetes itself may hang or report 0.
    const unread = await exec(["sh", "-c", "exit 3"], { stdin: stdin.subarray(0, 32_768) });
    expect(await unread.exitCode).toBe(3);
  });

  it("holds back output that is not read, until its caller aborts", async () => {
    const leave = new AbortController();
    const flood = await exec(["cat", "/dev/zero"], { signal: leave.signal });
    await expect.poll(() => flood.stdout.readableLength, patiently).toBeGreaterThanOrEqual(65_536);
    await (
      await exec(["true"])
    ).exitCode;
    expect(flood.stdout.readableLength).toBeLessThan(300_000);
    leave.abort("enough");
    await expect(flood.exitCode).rejects.toBe("enough");
  });

  it("names a missing program or container, and a missing right", async () => {
    const missing = await exec(["no-such-program"]);
    await expect(missing.exitCode).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringContaining("no-such-program"),
    });
    const command = ["true"];
    const elsewhere = granted.podAccess.exec({ ...target, container: "other" }, { command });
    await expect(elsewhere).rejects.toMatchObject({ code: "invalid" });
    await expect(denied.podAccess.exec(target, { command })).rejects.toThrow(/cannot .*pods\/exec/);
    await expect(all(denied.podAccess.logs(target))).rejects.toThrow(/cannot .*pods\/log/);
  });
});

it("an executor follows a function into a pod that starts later, and runs commands there", async () => {
  const namespace = await node.createNamespace("function-logs");
  const [fn, key] = [{ namespace, name: "talker" }, { affinityKey: "k" }];
  const code = `module.exports = async () => { console.log("called"); return { status: 200 }; };`;
  const catalog = new MemoryCatalog();
  const runtime = { image: node.images.nodeEnv };
  const pool = { version: 3, poolsize: 1, terminationGracePeriod: 0, runtime };
  catalog.putEnvironment({ namespace, name: "node", spec: pool });
  catalog.putFunction({ ...fn, spec: { environment: { name: "node" } } });
  const executor = createExecutor({
    kube: node.kube,
    podAccess: node.kube.podAccess,
    catalog,
    namespaces: [namespace],
    types: [poolmgr({ specializer: directSpecializer({ source: () => ({ code }) }) })],
  });
  onTestFinished(() => executor.stop().then(() => node.deleteNamespace(namespace)));
  await executor.start();

  const followed = all(executor.logs(fn, { follow: true, ...key }));
  await (await executor.fetch(fn, "/", key)).text();
  const [{ pod }] = executor.services.list();
  await expect.poll(() => textsOf(executor.logs(fn)), patiently).toContain("called");
  const hostname = await executor.exec(fn, { command: ["cat", "/etc/hostname"], ...key });
  expect((await text(hostname.stdout)).trim()).toBe(pod.name);
  const missing = await executor.exec(fn, { command: ["no-such-program"], ...key });
  await expect(missing.exitCode).rejects.toMatchObject({ code: "invalid_request" });

  catalog.deleteFunction(`${namespace}/talker`);
  expect((await followed).filter((line) => line.text === "called")).toMatchObject([
    { pod, ...key },
  ]);
});
