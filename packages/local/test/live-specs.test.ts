import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { kinds } from "@fnexec/core";
import { describe, expect, it } from "vitest";
import type { SpecsReport } from "../src/index.js";
import {
  FUNCTION,
  HELLO,
  named,
  packageOf,
  project,
  recordingLogger,
  simulated,
} from "./fixtures.js";

const poll = <T>(read: () => T) => expect.poll(read, { timeout: 20_000, interval: 10 });

async function watching(files = {}) {
  const folder = project({ ...HELLO, ...files });
  const logger = recordingLogger();
  const reports: SpecsReport[] = [];
  const onSpecs = (report: SpecsReport) => reports.push(report);
  const { cluster } = await simulated({ specs: folder.specs, watch: true, logger, onSpecs });
  const literal = () => cluster.store.get(kinds.Package, named("hello"))?.spec.deployment?.literal;
  return {
    ...folder,
    cluster,
    logger,
    reports,
    fn: () => cluster.store.get(kinds.Function, named("hello")),
    code: () => Buffer.from(literal() ?? "", "base64").toString(),
    errors: () => cluster.specErrors.map((it) => it.message).join("\n"),
  };
}

describe("a watched spec folder", () => {
  it("applies a saved source, also one that is renamed into place", async () => {
    const { root, save, code, fn, reports } = await watching();
    save("draft", "export default () => 2;");
    renameSync(join(root, "draft"), join(root, "hello.js"));
    await poll(() => reports.at(-1)?.applied).toEqual([
      "Package default/hello",
      "Function default/hello",
    ]);
    expect([code(), fn()?.metadata.generation]).toEqual(["export default () => 2;", 2]);
    save("hello.js", "exports.x = 3;");
    await poll(code).toBe("exports.x = 3;");
  });

  it("follows files in a folder that is new or replaced", async () => {
    const { root, save, code } = await watching({
      "src/a/x.js": "1",
      "specs/package.yaml": packageOf('include: ["src/*/x.js"]'),
    });
    for (const [folder, content] of [
      ["b", "2"],
      ["b", "3"],
    ]) {
      rmSync(join(root, "src"), { recursive: true });
      save(`src/${folder}/x.js`, content!);
      await poll(code).toBe(content);
    }
    save("src/b/x.js", "4");
    await poll(code).toBe("4");
  });

  it.each([
    ["specs/function.yaml", "kind: [", "function.yaml:1"],
    ["specs/function.yaml", FUNCTION.replace("5", "-5"), "function.yaml:10: spec.concurrency"],
    ["hello.js", "const a = 1;\nmodule.exports = (;", "hello.js:2: SyntaxError"],
    ["hello.js", "import 'node:fs';\n\nexport default (;", "hello.js:3: SyntaxError"],
    ["hello.js", "", "hello.js: is empty"],
    ["specs/function.yaml", "", "function.yaml: is empty"],
  ] as const)("keeps the last good version of a broken %s", async (file, content, message) => {
    const { save, errors, fn, code, logger, cluster } = await watching();
    const before = [fn(), code()];
    save(file, content);
    await poll(errors).toContain(message);
    expect(logger.lines.filter((it) => it.level === "error")).toMatchObject([
      { message: errors() },
    ]);
    save("specs/more.yaml", "kind: ConfigMap\nmetadata: { name: more }");
    await poll(() => cluster.store.list(kinds.ConfigMap)).toHaveLength(1);
    expect([fn(), code()]).toEqual(before);
    save(file, HELLO[file]);
    await poll(errors).toBe("");
  });

  it("keeps an archive whose script is emptied, and takes files that never had content", async () => {
    const { save, errors, code } = await watching({
      "specs/package.yaml": packageOf("include: [src]"),
      "src/index.js": "exports.x = 1;",
      "src/blank.js": "",
    });
    const first = code();
    save("src/new.js", "");
    await poll(code).not.toBe(first);
    const before = code();
    save("src/index.js", "");
    await poll(errors).toContain("index.js: is empty");
    expect(code()).toBe(before);
  });

  it("removes what is deleted, and restores it once its finalizer lets go", async () => {
    const { specs, save, fn, errors, cluster } = await watching();
    const hold = (finalizers: string[]) =>
      cluster.kube.patch(kinds.Function, named("hello"), { metadata: { finalizers } });
    const { uid } = (await hold(["a/b"])).metadata;
    rmSync(join(specs, "function.yaml"));
    await poll(() => fn()?.metadata.deletionTimestamp).toBeDefined();
    save("specs/function.yaml", FUNCTION);
    await poll(errors).toContain("is being deleted");
    await hold([]);
    await poll(errors).toBe("");
    expect(fn()!.metadata.uid).not.toBe(uid);
  });

  it("starts with the good files, where an unwatched one refuses to", async () => {
    const { specs, fn, errors } = await watching({ "specs/bad.yaml": "kind: [" });
    expect([fn()?.metadata.name, errors()]).toEqual([
      "hello",
      expect.stringContaining("bad.yaml:1"),
    ]);
    await expect(simulated({ specs })).rejects.toThrow("bad.yaml:1");
    await expect(simulated({ specs: `${specs}-not`, watch: true })).rejects.toThrow("cannot read");
  });
});
