import { kinds } from "@fnexec/core";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { connectKube } from "../src/index.js";
import {
  podName,
  selfSigned,
  stubServer,
  temporaryFolder,
  writeKubeconfig,
} from "./stub-server.js";

const server = "https://127.0.0.1:1";
let home: string;

beforeEach(() => {
  vi.stubEnv("HOME", (home = temporaryFolder()));
  for (const name of ["KUBECONFIG", "KUBERNETES_SERVICE_HOST"]) vi.stubEnv(name, undefined);
});
afterEach(() => void vi.unstubAllEnvs());

function fileOf(text: string) {
  const file = join(temporaryFolder(), "config");
  writeFileSync(file, text);
  return file;
}

test("in a pod it uses the ServiceAccount's token, authority and namespace", async () => {
  const identity = selfSigned("server");
  const { port, requests } = await stubServer(undefined, identity);
  vi.stubEnv("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  vi.stubEnv("KUBERNETES_SERVICE_PORT", `${port}`);
  for (const [name, text] of Object.entries({
    token: "t",
    "ca.crt": identity.cert,
    namespace: "own",
  })) {
    writeFileSync(join(home, name), text);
  }
  const kube = await connectKube({ serviceAccountDir: home });
  await kube.get(kinds.Pod, podName);
  kube.close();
  expect([kube.namespace, requests[0]?.headers.authorization]).toEqual(["own", "Bearer t"]);
  await expect(connectKube({ inCluster: false })).rejects.toThrow("no such file");
});

test("KUBECONFIG's files are merged, the first winning, ahead of the home folder's", async () => {
  mkdirSync(join(home, ".kube"));
  writeKubeconfig({ server: `${server}/home` }, {}, join(home, ".kube"));
  expect((await connectKube()).server).toBe(`${server}/home`);
  const first = fileOf(`
contexts: [{ name: other, context: { cluster: c, namespace: team } }]
clusters: [{ name: c, cluster: { server: "${server}/first" } }]`);
  const files = [join(home, "absent"), first, writeKubeconfig({ server })];
  vi.stubEnv("KUBECONFIG", files.join(delimiter));
  expect(await connectKube()).toMatchObject({ server: `${server}/first`, namespace: "default" });
  expect((await connectKube({ context: "other" })).namespace).toBe("team");
});

test.each<[RegExp, () => string]>([
  [/absent: no such file/, () => join(home, "absent")],
  [/EISDIR/, () => home],
  [/line 2: bad YAML \(\w+\)$/, () => fileOf("a: 1\ntoken: secret: b\n")],
  [/an alias or merge cannot be resolved$/, () => fileOf("password: *secret")],
  [/must be a YAML mapping/, () => fileOf("words")],
  [/has no current-context/, () => fileOf("")],
  [/contexts must be a list/, () => fileOf("current-context: a\ncontexts: 1")],
  [/no context named "a" \(it has: b\)/, () => fileOf("current-context: a\ncontexts: [name: b]")],
  [/server must be an http\(s\) URL/, () => writeKubeconfig({ server: "localhost:1" })],
  [/proxy-url must be/, () => writeKubeconfig({ server, "proxy-url": "ftp://127.0.0.1" })],
  [/not PEM/, () => writeKubeconfig({ server, "certificate-authority-data": "AAAA" })],
  [/ENOENT.*token/, () => writeKubeconfig({ server }, { tokenFile: "token" })],
  [/given together/, () => writeKubeconfig({ server }, { "client-key-data": "AAAA" })],
  [/exec.command is missing/, () => writeKubeconfig({ server }, { exec: {} })],
])("a broken kubeconfig is refused by file name: %s", async (reason, create) => {
  const kubeconfig = create();
  await expect(connectKube({ kubeconfig })).rejects.toMatchObject({
    code: "invalid_options",
    field: `kubeconfig ${kubeconfig}`,
    message: expect.stringMatching(reason),
  });
});

test.each([
  [{ inCluster: true }, "inCluster: not in a pod"],
  [{ inCluster: true, kubeconfig: "a" }, "inCluster: excludes"],
  [{ timeoutMs: Number.NaN }, "timeoutMs: must be above 0"],
  [{ qps: 1, burst: 0 }, "burst: must be at least 1"],
])("bad options are refused by name: %j", async (options, message) => {
  await expect(connectKube(options)).rejects.toThrow(message);
});
