import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { isPodReady, kinds } from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import { onTestFinished } from "vitest";
import { startLocalCluster } from "../src/index.js";
import type { LocalClusterOptions } from "../src/index.js";

export const named = (name: string) => ({ namespace: "default", name });

export async function simulated(options: LocalClusterOptions = {}) {
  const clock = new ManualClock();
  const cluster = await startLocalCluster({ clock, pods: { startMs: 1000 }, ...options });
  onTestFinished(() => cluster.stop());
  const pods = () => cluster.store.list(kinds.Pod);
  return { cluster, kube: cluster.kube, clock, pods, ready: () => pods().filter(isPodReady) };
}

export const podSpec = (container = {}, rest = {}) => ({
  containers: [{ name: "main", image: "app:1", ...container }],
  ...rest,
});

export const deployment = (replicas: number, spec = podSpec(), rest = {}) => ({
  metadata: named("web"),
  spec: {
    replicas,
    selector: { matchLabels: { app: "web" } },
    template: { metadata: { labels: { app: "web" } }, spec },
    ...rest,
  },
});

/** A temporary folder with these files, and a way to save more. */
export function project(files: Record<string, string | Buffer>) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "local-test-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const save = (name: string, content: string | Buffer) => {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  };
  for (const [name, content] of Object.entries(files)) save(name, content);
  return { root, specs: join(root, "specs"), save };
}

export const ENVIRONMENT = `apiVersion: fission.io/v1
kind: Environment
metadata:
  creationTimestamp: null
  name: node
spec:
  version: 3
  runtime:
    image: ghcr.io/fission/node-env
`;

export const FUNCTION = `apiVersion: fission.io/v1
kind: Function
metadata:
  name: hello
spec:
  environment: { name: node, namespace: "" }
  package:
    packageref: { name: hello, namespace: default }
  secrets: null
  concurrency: 5
`;

export const packageOf = (upload = "include: [hello.js]", field = "deployment") => `${upload}
kind: ArchiveUploadSpec
name: code
---
apiVersion: fission.io/v1
kind: Package
metadata: { name: hello }
spec:
  environment: { name: node }
  ${field}: { checksum: {}, type: url, url: "archive://code" }
`;

export const HELLO = {
  "hello.js": "module.exports = async () => ({ status: 200, body: 'hello' });\n",
  "specs/env.yaml": ENVIRONMENT,
  "specs/function.yaml": FUNCTION,
  "specs/package.yaml": packageOf(),
};

export function recordingLogger() {
  const lines: Record<string, unknown>[] = [];
  const at = (level: string) => (fields: object, message: string) =>
    void lines.push({ level, ...fields, message });
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
