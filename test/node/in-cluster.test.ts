import { deriveSigningKey, kinds, signRequest } from "@fnexec/core";
import { currentNode } from "@fnexec/test-cluster";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { DEPLOY_DIR, importServerImage } from "./server-image.ts";

const PATIENTLY = { timeout: 120_000, interval: 250 };
const SECRET = "only-for-this-throw-away-cluster";
const SERVER = "app.kubernetes.io/name=fnexec-executor";
const CODE = `module.exports = async () => ({ status: 200, body: require("node:os").hostname() });`;

describe("executor-server as a pod, from the shipped manifests", async () => {
  const node = await currentNode();
  let namespace;
  const kubectl = (...args) => node.kubectl(["--namespace", namespace, ...args]);
  const serverPods = async () =>
    (await node.kube.list(kinds.Pod, { namespace, labelSelector: SERVER })).items;
  const urlOf = (path) => `http://fnexec-executor.${namespace}${path}`;

  async function untilServing() {
    await kubectl("rollout", "status", "deployment/fnexec-executor", "--timeout=2m");
    const probe = () => fetch(urlOf("/readyz"), { signal: AbortSignal.timeout(2000) });
    await vi.waitFor(async () => expect((await probe()).status).toBe(200), PATIENTLY);
  }

  async function post(path, value) {
    const content = { method: "POST", path, body: JSON.stringify(value) };
    const headers = signRequest(deriveSigningKey(SECRET, "executor"), content);
    const response = await fetch(urlOf(path), { ...content, headers });
    const text = await response.text();
    expect(response.status, text).toBe(200);
    return text;
  }

  /** Does what a router does. Resolves to the name of the pod that answered. */
  async function invoke(name) {
    const fn = await node.kube.get(kinds.Function, { namespace, name });
    const address = await post("/v2/getServiceForFunction", fn);
    let pod;
    // kube-proxy needs a moment for a new Service.
    await expect
      .poll(async () => (pod = await fetch(`http://${address}`)).status, PATIENTLY)
      .toBe(200);
    if (name === "poolmgr") {
      const record = { FnMetadata: fn.metadata, FnExecutorType: name, ServiceURL: address };
      await post("/v2/unTapService", record);
    }
    return pod.text();
  }

  beforeAll(async () => {
    namespace = await node.createNamespace("in-cluster");
    const metadata = (name) => ({ namespace, name });
    await node.kube.create(kinds.Secret, {
      metadata: metadata("fission-internal-auth"),
      data: { secret: btoa(SECRET) },
    });
    const image = await importServerImage(node);
    const manifests = (await node.kubectl(["kustomize", DEPLOY_DIR]))
      .replace(/image: .*/, `image: ${image}`)
      .replace(
        /^( +)(- )?env:\n( +)/m,
        `$&- { name: FETCHER_IMAGE, value: "${node.images.fetcher}" }\n$3`,
      );
    await node.apply(manifests, namespace);

    const environment = metadata("node");
    await node.kube.create(kinds.Environment, {
      metadata: environment,
      spec: {
        version: 3,
        poolsize: 1,
        terminationGracePeriod: 0,
        runtime: { image: node.images.nodeEnv },
      },
    });
    const code = metadata("code");
    await node.kube.create(kinds.Package, {
      metadata: code,
      spec: { environment, deployment: { type: "literal", literal: btoa(CODE) } },
    });
    await node.kube.patch(
      kinds.Package,
      code,
      { status: { buildstatus: "none" } },
      { subresource: "status" },
    );
    for (const ExecutorType of ["poolmgr", "newdeploy"]) {
      await node.kube.create(kinds.Function, {
        metadata: metadata(ExecutorType),
        spec: {
          environment,
          package: { packageref: code },
          InvokeStrategy: { ExecutionStrategy: { ExecutorType, MinScale: 1, MaxScale: 1 } },
        },
      });
    }
    await untilServing();
  });

  afterAll(() => node.deleteNamespace(namespace));

  it("serves functions on its own account's credentials", async () => {
    expect(await invoke("poolmgr")).toContain("poolmgr");
    expect(await invoke("newdeploy")).toContain("newdeploy");
  });

  it("runs as a user other than root, and cannot write to its files", async () => {
    const inPod = (...command) => kubectl("exec", "deployment/fnexec-executor", "--", ...command);
    expect(await inPod("id", "-u")).toBe("10001\n");
    await expect(inPod("touch", "/tmp/file")).rejects.toThrow("Read-only file system");
  });

  it("refuses unsigned calls, and does not invoke functions", async () => {
    expect((await fetch(urlOf("/v2/debugInfo"))).status).toBe(401);
    const content = { method: "GET", path: `/fission-function/${namespace}/poolmgr` };
    const headers = signRequest(deriveSigningKey(SECRET, "executor"), content);
    expect((await fetch(urlOf(content.path), { headers })).status).toBe(404);
  });

  it("shows its metrics on their own port", async () => {
    const [pod] = await serverPods();
    const metrics = await (await fetch(`http://${pod.status.podIP}:8080/metrics`)).text();
    expect(metrics).toMatch(/^fission_function_cold_starts_total\{function_name="poolmgr".*\} 1$/m);
  });

  it("rolls out a new pod of itself, which serves from the same function pods", async () => {
    const before = [await invoke("poolmgr"), await invoke("newdeploy")];
    const [old] = await serverPods();
    expect(await kubectl("logs", old.metadata.name)).not.toMatch(/forbidden/i);

    await kubectl("rollout", "restart", "deployment/fnexec-executor");
    await untilServing();

    expect((await serverPods()).map((pod) => pod.metadata.uid)).not.toContain(old.metadata.uid);
    expect([await invoke("poolmgr"), await invoke("newdeploy")]).toEqual(before);
  });

  it("lets functions be deleted, and removes their objects", async () => {
    await kubectl("delete", "functions.fission.io", "--all", "--timeout=1m");
    const left = () =>
      kubectl(
        "get",
        "deployments,services,hpa,pods",
        "--selector=fnexec/function-uid",
        "-o",
        "name",
      );
    await expect.poll(left, PATIENTLY).toBe("");
  });
});
