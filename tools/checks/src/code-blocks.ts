import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pagesOf } from "./markdown.js";
import type { Block } from "./markdown.js";
import { ROOT } from "./repository.js";
import { checkShellBlocks } from "./shell-blocks.js";

const strict = {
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

const TYPESCRIPT = { extension: "mts", compilerOptions: strict };
const JAVASCRIPT = {
  extension: "mjs",
  compilerOptions: { ...strict, allowJs: true, checkJs: true, noImplicitAny: false },
};

/** Each `ts` and `js` block compiles alone, against the built packages. Each `sh` block is sound. */
export function checkCodeBlocks(root: string): string[] {
  const blocks = pagesOf(root).flatMap((page) => page.blocks);
  const blocksIn = (...languages: string[]) =>
    blocks.filter((it) => languages.includes(it.language));
  return [
    ...compile(blocksIn("ts", "typescript"), TYPESCRIPT),
    ...compile(blocksIn("js", "javascript"), JAVASCRIPT),
    ...checkShellBlocks(root, blocksIn("sh", "shell", "bash")),
  ];
}

function compile(blocks: Block[], { extension, compilerOptions }: typeof TYPESCRIPT): string[] {
  if (blocks.length === 0) return [];
  // Inside this checkout, so that the blocks' imports resolve to what it has installed.
  const cache = join(ROOT, "node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "code-blocks-"));
  try {
    const files = blocks.map(({ line, code }, index) => {
      writeFileSync(join(folder, `${index}.${extension}`), "\n".repeat(line) + code);
      return `${index}.${extension}`;
    });
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    const tsc = join(ROOT, "node_modules/.bin/tsc");
    const result = spawnSync(tsc, ["--pretty", "false"], { cwd: folder, encoding: "utf8" });
    if (result.status === 0) return [];
    if (result.error) throw result.error;
    return (result.stdout + result.stderr)
      .replace(
        /^(\d+)\.m[jt]s\((\d+),\d+\)/gm,
        (_, index, line) => `${blocks[index]?.file}:${line}`,
      )
      .trimEnd()
      .split(/\n(?=\S)/);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
