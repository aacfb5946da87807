import { readFile } from "node:fs/promises";
import { zipSync } from "fflate";
import type { Zippable } from "fflate";
import type { ArchiveFiles } from "./archive-files.js";
import { SpecError, specProblem } from "./spec-problem.js";
import { isScript, syntaxProblem } from "./syntax-check.js";

/** Zip times are local. A fixed one makes equal files give equal bytes. */
const FIXED_TIME = new Date(2000, 0, 1);
const UNIX = 3;

export interface PackedArchive {
  /** Base64. */
  literal: string;
  /** Of the files that it was made from, by their names in it. */
  stamps: Map<string, string>;
  /** The names of the scripts in it that are not empty. */
  scripts: Set<string>;
}

/**
 * Throws a `SpecError` if the only file is empty, or if a script that changed since `previous` no
 * longer parses or has been emptied, as some editors do before they write.
 */
export async function packArchive(
  { files, single }: ArchiveFiles,
  previous: PackedArchive | undefined,
): Promise<PackedArchive> {
  const stamps = new Map([...files].map(([name, { stamp }]) => [name, stamp]));
  const changed = (name: string): boolean => previous?.stamps.get(name) !== stamps.get(name);
  if (previous?.stamps.size === stamps.size && ![...stamps.keys()].some(changed)) return previous;

  const entries: Zippable = Object.create(null);
  const scripts = new Set<string>();
  for (const [name, { path, mode }] of files) {
    const bytes = await readFile(path);
    if (bytes.length === 0 && (single || previous?.scripts.has(name))) {
      throw new SpecError([specProblem({ file: path, reason: "is empty" })]);
    }
    if (bytes.length > 0 && isScript(path)) scripts.add(name);
    const problem = previous && changed(name) && (await syntaxProblem(path, bytes));
    if (problem) throw new SpecError([problem]);
    if (single) return { literal: bytes.toString("base64"), stamps, scripts };
    entries[name] = [bytes, { os: UNIX, attrs: (mode & 0o100 ? 0o100755 : 0o100644) * 2 ** 16 }];
  }
  const zip = zipSync(entries, { mtime: FIXED_TIME, level: 1 });
  return { literal: Buffer.from(zip).toString("base64"), stamps, scripts };
}
