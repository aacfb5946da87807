import { readFile, readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { checkOptionTypes, kinds, messageOf } from "@fnexec/core";
import { findArchiveFiles } from "./archive-files.js";
import { isRelease, linkReleases } from "./link-releases.js";
import { packArchive } from "./pack-archive.js";
import type { PackedArchive } from "./pack-archive.js";
import { parseSpecFile } from "./spec-file.js";
import type { Findings, SpecDocument } from "./spec-file.js";
import { idOf, linkFunction, toObject, withCode } from "./spec-objects.js";
import type { SpecObject } from "./spec-objects.js";
import { SpecError, specProblem } from "./spec-problem.js";
import type { SpecProblem } from "./spec-problem.js";

const MAX_FILE_MIB = 16;
/** An object is applied before the objects that refer to it. */
const ORDER = [
  "FissionTenant",
  "Secret",
  "ConfigMap",
  "Environment",
  "Package",
  "Function",
  "FunctionVersion",
  "FunctionAlias",
];

export interface Specs {
  /** In the order in which to apply them. */
  objects: SpecObject[];
  /** What is not an error, but may not be what the author expects. */
  notices: SpecProblem[];
}

export interface LoadSpecsOptions {
  /** Where objects go that name no namespace, or `default`. References follow them. */
  namespace?: string;
}

/** Reads a Fission spec folder and packs its archives. Rejects with a `SpecError` of every fault. */
export async function loadSpecs(dir: string, options: LoadSpecsOptions = {}): Promise<Specs> {
  checkOptionTypes("loadSpecs", options, { namespace: "string" });
  const { objects, notices, errors } = await new SpecReader(dir, options).read();
  if (errors.length > 0) throw new SpecError(errors);
  return { objects, notices };
}

interface Pass extends Findings {
  /** The folders in which a change may alter the result. */
  folders: Set<string>;
}

type Uploads = Map<string, SpecDocument<"ArchiveUploadSpec">>;

/** Reads a folder again and again. A broken file or object stays as it was when it was last good. */
export class SpecReader {
  readonly #dir: string;
  readonly #namespace: string;
  #files = new Map<string, SpecDocument[]>();
  #objects = new Map<string, SpecObject>();
  #releases = new Map<string, SpecObject>();
  readonly #archives = new Map<string, PackedArchive>();

  constructor(dir: string, { namespace = "default" }: LoadSpecsOptions = {}) {
    this.#dir = dir;
    this.#namespace = namespace;
  }

  /** Rejects, with a `SpecError`, only when the folder cannot be listed. */
  async read(): Promise<Specs & Pass> {
    const pass: Pass = { errors: [], notices: [], folders: new Set([this.#projectDir]) };
    const uploads: Uploads = new Map();
    const objects = new Map<string, SpecObject>();
    const define = <T extends Pick<SpecObject, "at">>(all: Map<string, T>, id: string, it: T) => {
      const first = all.get(id)?.at([], "");
      if (!first) all.set(id, it);
      else pass.errors.push(it.at([], `${id} is already defined at ${first.file}:${first.line}`));
    };
    for (const document of await this.#readDocuments(pass)) {
      if (document.kind === "ArchiveUploadSpec") define(uploads, document.value.name, document);
      else {
        const object = toObject(document, this.#namespace);
        define(objects, idOf(object), object);
      }
    }

    for (const [id, entry] of objects) {
      if (entry.kind !== kinds.Package) continue;
      const packed = (await this.#pack(entry, uploads, pass)) ?? this.#objects.get(id);
      if (packed) objects.set(id, packed);
      else objects.delete(id);
    }
    for (const name of this.#archives.keys()) if (!uploads.has(name)) this.#archives.delete(name);
    this.#objects = objects;
    this.#releases = linkReleases(objects, this.#releases, pass);
    const linked = [...objects.values()]
      .filter((it) => !isRelease(it))
      .map((it) => (it.kind === kinds.Function ? linkFunction(it, objects, pass.notices) : it))
      .concat([...this.#releases.values()])
      .sort((a, b) => ORDER.indexOf(a.kind.kind) - ORDER.indexOf(b.kind.kind));
    // Packages that share an archive report the same fault.
    const errors = [...new Map(pass.errors.map((it) => [it.message, it])).values()];
    return { ...pass, errors, objects: linked };
  }

  get #projectDir(): string {
    return dirname(resolve(this.#dir));
  }

  async #readDocuments(pass: Pass): Promise<SpecDocument[]> {
    const paths = await yamlFilesIn(this.#dir, pass.folders).catch((error: unknown) => {
      const reason = `cannot read the spec folder: ${messageOf(error)}`;
      throw new SpecError([specProblem({ file: this.#dir, reason })]);
    });
    if (paths.length === 0) {
      pass.notices.push(specProblem({ file: this.#dir, reason: "there is no .yaml file here" }));
    }
    const files = new Map<string, SpecDocument[]>();
    for (const file of paths) {
      const errorsBefore = pass.errors.length;
      let documents: SpecDocument[] = [];
      try {
        const bytes = await readSpecFile(file);
        // Some editors truncate a file before they write it, which must not delete its objects.
        if (bytes.length === 0 && this.#files.get(file)?.length) {
          throw new Error("is empty; delete the file to remove its objects");
        }
        documents = parseSpecFile(file, bytes, pass);
      } catch (error) {
        pass.errors.push(...problemsOf(error, (reason) => specProblem({ file, reason })));
      }
      const lastGood = pass.errors.length > errorsBefore ? this.#files.get(file) : undefined;
      files.set(file, lastGood ?? documents);
    }
    this.#files = files;
    return [...files.values()].flat();
  }

  async #pack(pkg: SpecObject, uploads: Uploads, pass: Pass): Promise<SpecObject | undefined> {
    const literalOf = async (name: string, field: string): Promise<string> => {
      const upload = uploads.get(name);
      if (!upload) {
        throw new SpecError([pkg.at(["spec", field, "url"], `no ArchiveUploadSpec is "${name}"`)]);
      }
      const files = await findArchiveFiles(upload, this.#projectDir, pass.folders);
      const archive = await packArchive(files, this.#archives.get(name));
      this.#archives.set(name, archive);
      return archive.literal;
    };
    try {
      return await withCode(pkg, literalOf, pass.notices);
    } catch (error) {
      pass.errors.push(...problemsOf(error, (reason) => pkg.at([], reason)));
      return undefined;
    }
  }
}

function problemsOf(error: unknown, place: (reason: string) => SpecProblem) {
  return error instanceof SpecError ? error.problems : [place(messageOf(error))];
}

async function readSpecFile(file: string): Promise<Buffer> {
  const info = await stat(file);
  if (!info.isFile()) throw new Error("is not a regular file");
  if (info.size > MAX_FILE_MIB * 2 ** 20) {
    throw new Error(`is over the limit of ${MAX_FILE_MIB} MiB for a spec file`);
  }
  return readFile(file);
}

async function yamlFilesIn(dir: string, folders: Set<string>): Promise<string[]> {
  folders.add(resolve(dir));
  const files: string[] = [];
  for (const entry of await readdir(dir, { withFileTypes: true })) {
    const path = join(dir, entry.name);
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isDirectory()) files.push(...(await yamlFilesIn(path, folders)));
    else if (/\.ya?ml$/i.test(entry.name)) files.push(path);
  }
  return files.sort();
}
