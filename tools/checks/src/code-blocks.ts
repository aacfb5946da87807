import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pagesOf } from "./markdown.js";
import { ROOT } from "./repository.js";

const compilerOptions = {
  target: "es2023",
  lib: ["es2023"],
  module: "nodenext",
  types: ["node"],
  strict: true,
  experimentalDecorators: true,
  moduleDetection: "force",
  skipLibCheck: true,
  noEmit: true,
};

/** Each `ts` block of each page compiles alone, against the built packages. */
export function checkCodeBlocks(root: string): string[] {
  const blocks = pagesOf(root).flatMap(({ file, blocks: all }) =>
    all.filter((it) => /^(ts|typescript)$/.test(it.language)).map((it) => ({ file, ...it })),
  );
  // Inside this checkout, so that the blocks' imports resolve to what it has installed.
  const cache = join(ROOT, "node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "code-blocks-"));
  try {
    const files = blocks.map(({ line, code }, index) => {
      writeFileSync(join(folder, `${index}.mts`), "\n".repeat(line) + code);
      return `${index}.mts`;
    });
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    const tsc = join(ROOT, "node_modules/.bin/tsc");
    const result = spawnSync(tsc, ["--pretty", "false"], { cwd: folder, encoding: "utf8" });
    if (result.status === 0) return [];
    if (result.error) throw result.error;
    return (result.stdout + result.stderr)
      .replace(/^(\d+)\.mts\((\d+),\d+\)/gm, (_, index, line) => `${blocks[index]?.file}:${line}`)
      .trimEnd()
      .split(/\n(?=\S)/);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
