import { createWriteStream } from "node:fs";
import { mkdir, realpath, symlink, unlink } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import yauzl from "yauzl";
import type { Entry, Options, ZipFile } from "yauzl";
import { isInside } from "./paths.js";

const MAX_ENTRIES = 200_000;
const FILE_TYPE_BITS = 0o170000;
const SYMBOLIC_LINK = 0o120000;

interface Link {
  name: string;
  path: string;
  target: string;
}

/** Unpacks into a new folder. Rejects a path or link that leaves it, and contents over the limit. */
export async function unzip(file: string, directory: string, maxBytes: number): Promise<void> {
  const open = promisify<string, Options, ZipFile>(yauzl.open);
  const zip = await open(file, { autoClose: false, lazyEntries: true });
  try {
    const entries = await entriesOf(zip);
    // The reader holds each entry to its declared size.
    const size = entries.reduce((sum, entry) => sum + entry.uncompressedSize, 0);
    if (size > maxBytes) throw new Error(`it unpacks to over the limit of ${maxBytes} bytes`);
    await mkdir(directory);
    await extract(zip, entries, await realpath(directory));
  } finally {
    zip.close();
  }
}

/** The reader itself refuses absolute names and `..`. */
function entriesOf(zip: ZipFile): Promise<Entry[]> {
  if (zip.entryCount > MAX_ENTRIES) throw new Error(`it has over ${MAX_ENTRIES} entries`);
  return new Promise((resolve, reject) => {
    const entries: Entry[] = [];
    zip.on("entry", (entry: Entry) => {
      entries.push(entry);
      zip.readEntry();
    });
    zip.on("end", () => resolve(entries)).on("error", reject);
    zip.readEntry();
  });
}

async function extract(zip: ZipFile, entries: Entry[], directory: string): Promise<void> {
  const read = promisify<Entry, Readable>(zip.openReadStream.bind(zip));
  const links: Link[] = [];
  for (const entry of entries) {
    const name = entry.fileName;
    const path = resolve(directory, name);
    const mode = entry.externalFileAttributes >>> 16;
    const isFolder = name.endsWith("/");
    await mkdir(isFolder ? path : dirname(path), { recursive: true });
    if (isFolder) continue;
    const content = await read(entry);
    if ((mode & FILE_TYPE_BITS) === SYMBOLIC_LINK) {
      links.push({ name, path, target: await text(content) });
    } else {
      await pipeline(content, createWriteStream(path, { mode: mode & 0o111 ? 0o755 : 0o644 }));
    }
  }
  await createLinks(links, directory);
}

/** Links come last, so that nothing is ever written through one. Dangling ones are dropped. */
async function createLinks(links: Link[], directory: string): Promise<void> {
  for (const { path, target } of links) await symlink(target, path);
  for (const { name, path, target } of links) {
    const real = await realpath(path).catch(() => undefined);
    const destination = real ?? resolve(dirname(path), target);
    if (destination !== directory && !isInside(directory, destination)) {
      throw new Error(`the link "${name}" leaves the archive`);
    }
    if (!real) await unlink(path);
  }
}
