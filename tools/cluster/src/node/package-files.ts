import { existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { REPOSITORY } from "../programs.js";
import type { ImageFiles } from "./images.js";

interface Manifest {
  files?: string[];
  dependencies?: Record<string, string>;
}

/** Installed or built packages and all that they need at run time, under `/app/node_modules`. */
export function packageFiles(...names: string[]): ImageFiles {
  const files: Record<string, string> = {};
  const seen = new Set<string>();

  function add(name: string, from: string): void {
    const folder = findPackage(name, from);
    if (seen.has(folder)) return;
    seen.add(folder);
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest;
    const isWorkspace = lstatSync(folder).isSymbolicLink();
    for (const part of isWorkspace ? ["package.json", ...(manifest.files ?? ["dist"])] : ["."]) {
      const path = join(folder, part);
      if (existsSync(path)) files[join("/app", relative(REPOSITORY, path))] = path;
    }
    for (const dependency of Object.keys(manifest.dependencies ?? {})) add(dependency, folder);
  }

  for (const name of names) add(name, REPOSITORY);
  return files;
}

function findPackage(name: string, from: string): string {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  if (dirname(from) === from) throw new Error(`${name} is not installed`);
  return findPackage(name, dirname(from));
}
