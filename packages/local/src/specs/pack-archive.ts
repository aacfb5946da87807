import { readFile } from "node:fs/promises";
import { zipSync } from "fflate";
import type { Zippable } from "fflate";
import type { ArchiveFiles } from "./archive-files.js";
import { SpecError } from "./spec-problem.js";
import { syntaxProblem } from "./syntax-check.js";

/** Zip times are local. A fixed one makes equal files give equal bytes. */
const FIXED_TIME = new Date(2000, 0, 1);
const UNIX = 3;

export interface PackedArchive {
  /** Base64. */
  literal: string;
  /** Of the files that it was made from, by their names in it. */
  stamps: Map<string, string>;
}

/** Throws a `SpecError` if a script that changed since `previous` no longer parses. */
export async function packArchive(
  { files, single }: ArchiveFiles,
  previous: PackedArchive | undefined,
): Promise<PackedArchive> {
  const stamps = new Map([...files].map(([name, { stamp }]) => [name, stamp]));
  const changed = (name: string): boolean => previous?.stamps.get(name) !== stamps.get(name);
  if (previous?.stamps.size === stamps.size && ![...stamps.keys()].some(changed)) return previous;

  const entries: Zippable = Object.create(null);
  for (const [name, { path, mode }] of files) {
    const bytes = await readFile(path);
    const problem = previous && changed(name) && (await syntaxProblem(path, bytes));
    if (problem) throw new SpecError([problem]);
    if (single) return { literal: bytes.toString("base64"), stamps };
    entries[name] = [bytes, { os: UNIX, attrs: (mode & 0o100 ? 0o100755 : 0o100644) * 2 ** 16 }];
  }
  const zip = zipSync(entries, { mtime: FIXED_TIME, level: 1 });
  return { literal: Buffer.from(zip).toString("base64"), stamps };
}
