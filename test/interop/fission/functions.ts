import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { kinds } from "@fnexec/core";
import type { KubeObject, Pod, ResourceKind } from "@fnexec/core";
import { expect, vi } from "vitest";
import { IMAGES } from "./images.ts";
import { PATIENTLY } from "./installation.ts";
import type { Installation } from "./installation.ts";
import { FUNCTION_NAMESPACE as namespace } from "./manifests.ts";

export type TestFunction =
  | { name: string; type: "poolmgr" | "newdeploy"; language: "node" | "python" }
  | { name: string; type: "container" };

const SOURCES = { node: "handler.cjs", python: "handler.py" };
/** The CLI's default is 0, with which Fission's executor kills a pod during its requests. */
const GRACE = ["--graceperiod", "6"];
/** With EndpointSlices, a withdrawn pod is kept for its function's timeout, and at least 30 s. */
const POOL_FLAGS = ["--requestsperpod", "10", "--fntimeout", "30"];

/** The path of a file in the suite's folder of functions. */
export function sourceFile(name: string): string {
  return fileURLToPath(new URL(`../functions/${name}`, import.meta.url));
}

/** What a user does to functions, through Fission's CLI. Each function has the route `/<name>`. */
export class Functions {
  readonly #fission: Installation;

  constructor(fission: Installation) {
    this.#fission = fission;
  }

  async createEnvironments(): Promise<void> {
    await this.setSecret("first");
    for (const [name, image] of Object.entries({
      node: IMAGES.nodeEnv,
      python: IMAGES.pythonEnv,
    })) {
      await this.#fission.cli(
        "env",
        "create",
        "--name",
        name,
        "--image",
        image,
        "--poolsize",
        "1",
        ...GRACE,
      );
    }
  }

  /** It answers with version `v1`. */
  async create(fn: TestFunction, ...flags: string[]): Promise<void> {
    const command =
      fn.type === "container"
        ? ["run-container", "--image", IMAGES.webServer, ...GRACE]
        : ["create", "--env", fn.language, "--executortype", fn.type];
    const shared = fn.type === "poolmgr" ? POOL_FLAGS : [];
    const code = await this.#code(fn, "v1");
    await this.#fission.cli(
      "fn",
      ...command,
      "--name",
      fn.name,
      "--secret",
      "password",
      ...code,
      ...shared,
      ...flags,
    );
    await this.route(fn.name, "--function", fn.name);
  }

  /** Adds the route `/<name>`. The flags say where it leads. */
  async route(name: string, ...flags: string[]): Promise<void> {
    await this.#fission.cli("route", "create", "--name", name, "--url", `/${name}`, ...flags);
  }

  async updateCode(fn: TestFunction, version: string): Promise<void> {
    const command = fn.type === "container" ? "update-container" : "update";
    await this.#fission.cli("fn", command, "--name", fn.name, ...(await this.#code(fn, version)));
  }

  /** Changes the Secret that every function reads once, when it starts. */
  async setSecret(word: string): Promise<void> {
    const metadata = { namespace, name: "password" };
    await this.#fission.apply([
      { apiVersion: "v1", kind: "Secret", metadata, stringData: { WORD: word } },
    ]);
  }

  /** Sets fields of a function's spec for which the CLI has no flag. */
  async patch(name: string, spec: object): Promise<void> {
    await this.#fission.node.kube.patch(kinds.Function, { namespace, name }, { spec });
  }

  async delete({ name }: TestFunction): Promise<void> {
    await this.#fission.cli("route", "delete", "--name", name);
    await this.#fission.cli("fn", "delete", "--name", name);
  }

  /** Needs a running executor, for the finalizers. */
  async deleteEverything(): Promise<void> {
    const all = ["httptriggers", "functions", "packages", "environments"].map(
      (it) => `${it}.fission.io`,
    );
    await this.#fission.node.kubectl([
      "delete",
      all.join(),
      "--all",
      "-n",
      namespace,
      "--timeout=2m",
    ]);
    await vi.waitFor(async () => expect(await this.objects("executorType")).toEqual([]), PATIENTLY);
  }

  async list<T extends KubeObject>(kind: ResourceKind<T>, labelSelector?: string): Promise<T[]> {
    return (await this.#fission.node.kube.list(kind, { namespace, labelSelector })).items;
  }

  /** The matching pods that are not being deleted. */
  async pods(labelSelector: string): Promise<Pod[]> {
    const pods = await this.list(kinds.Pod, labelSelector);
    return pods.filter((pod) => !pod.metadata.deletionTimestamp);
  }

  /** Changes when a function's pod is replaced, or one of its containers restarts. */
  async servingPods(): Promise<object[]> {
    return (await this.pods("functionName")).map(({ metadata, status }) => ({
      name: metadata.name,
      uid: metadata.uid,
      restarts: status?.containerStatuses?.map((it) => it.restartCount),
    }));
  }

  /** `Kind/name` of every matching object of the kinds that executors make. */
  async objects(labelSelector: string): Promise<string[]> {
    const made: ResourceKind[] = [
      kinds.Deployment,
      kinds.Service,
      kinds.HorizontalPodAutoscaler,
      kinds.Pod,
    ];
    const names = made.map(async (kind) =>
      (await this.list(kind, labelSelector)).map((it) => `${kind.kind}/${it.metadata.name}`),
    );
    return (await Promise.all(names)).flat();
  }

  async #code(fn: TestFunction, version: string): Promise<string[]> {
    if (fn.type === "container") return ["--args", version];
    const file = SOURCES[fn.language];
    const source = await readFile(sourceFile(file), "utf8");
    const path = join(this.#fission.node.stateDir, `${fn.name}-${file}`);
    await writeFile(path, source.replace("VERSION", version));
    return ["--code", path];
  }
}
