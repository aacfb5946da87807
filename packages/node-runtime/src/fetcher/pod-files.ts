import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  backoffMs,
  describeObject,
  isKubeError,
  kinds,
  messageOf,
  sleep,
  systemClock,
} from "@fnexec/core";
import type { Clock, KubeObject, NamespacedName, ResourceKind } from "@fnexec/core";
import { directoryOf, mountPathProblem } from "@fnexec/core/internal";
import { installArchive } from "../archive/install.js";
import type { ArchiveSource } from "../archive/install.js";
import { joinInside } from "../archive/paths.js";
import { CONFIG_DIR, SECRET_DIR, SHARED_DIR } from "../protocol.js";
import type { FetchRequest } from "../protocol.js";
import { Refusal } from "../refusal.js";
import { storageHeaders } from "./keys.js";
import type { StartFetcherOptions } from "./options.js";

const FETCH_SOURCE = 0;
const FETCH_DEPLOYMENT = 1;
const FETCH_URL = 2;
const READ_ATTEMPTS = 5;
/** Each Secret or ConfigMap in a list costs an API call, and all of them are made at once. */
const MAX_REFERENCES = 1000;

type Reference = NonNullable<FetchRequest["secretList"]>[number];
/** By a file's path: the object that has written it in this load. */
type Writers = Map<string, string>;

/** Puts a function's code, Secrets and ConfigMaps where the runtime finds them. */
export class PodFiles {
  readonly #options: StartFetcherOptions;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #installing = new Map<string, Promise<void>>();
  #writes = 0;

  constructor(options: StartFetcherOptions, signal: AbortSignal) {
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#signal = signal;
  }

  /** Code that is already there is kept. Rejects with a `Refusal` that has Fission's status. */
  async fetch(request: FetchRequest | undefined): Promise<void> {
    if (typeof request?.filename !== "string") throw new Refusal(400, "filename is missing");
    const { root = "", sharedDir = SHARED_DIR } = this.#options;
    const target = joinInside(join(root, sharedDir), request.filename);
    const secrets = referencesIn(request, "secretList");
    const configMaps = referencesIn(request, "configMapList");
    const writers: Writers = new Map();
    const results = await Promise.allSettled([
      this.#installOnce(request, target),
      ...secrets.map((it) => this.#placeSecret(it, writers)),
      ...configMaps.map((it) => this.#placeConfigMap(it, writers)),
    ]);
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  async #installOnce(request: FetchRequest, target: string): Promise<void> {
    const running = this.#installing.get(target);
    if (running || existsSync(target)) return running;
    const { maxArchiveBytes, maxUnpackedBytes } = this.#options;
    const options = { maxArchiveBytes, maxUnpackedBytes, keepArchive: request.keeparchive };
    const install = this.#sourceOf(request)
      .then((source) => installArchive(source, target, { ...options, signal: this.#signal }))
      .finally(() => this.#installing.delete(target));
    this.#installing.set(target, install);
    return install;
  }

  async #sourceOf({ fetchType = FETCH_SOURCE, ...request }: FetchRequest): Promise<ArchiveSource> {
    if (fetchType === FETCH_URL) return this.#download(request.url ?? "");
    if (fetchType !== FETCH_SOURCE && fetchType !== FETCH_DEPLOYMENT) {
      throw new Refusal(400, `unknown fetchType ${fetchType}`);
    }
    const { metadata, spec, status } = await this.#read(kinds.Package, request.package ?? {}, 500);
    const object = describeObject("Package", metadata);
    const build = status?.buildstatus ?? "";
    if (fetchType === FETCH_DEPLOYMENT && build !== "succeeded" && build !== "none") {
      throw new Refusal(500, `${object} is not built: its build status is "${build}"`);
    }
    const archive = fetchType === FETCH_SOURCE ? spec.source : spec.deployment;
    if (archive?.oci) throw new Refusal(500, `${object}: OCI archives need Fission's own fetcher`);
    // As in Fission, a literal is not checked: editing one by hand leaves a stale checksum.
    if (archive?.literal) return { bytes: Buffer.from(archive.literal, "base64") };
    if (!archive?.url) throw new Refusal(400, `${object} has neither a literal nor a URL`);
    const { type, sum } = archive.checksum ?? {};
    if (sum && type !== "sha256") throw new Refusal(400, `unsupported checksum type "${type}"`);
    return { ...this.#download(archive.url), sha256: sum };
  }

  #download(url: string): ArchiveSource {
    const { env = {}, pod } = this.#options;
    return { url, headers: storageHeaders(env, pod.namespace, url, this.#clock.now()) };
  }

  async #placeSecret(reference: Reference, writers: Writers): Promise<void> {
    const { metadata, data } = await this.#read(kinds.Secret, reference, 404);
    const folder = this.#folderOf(this.#options.secretDir ?? SECRET_DIR, metadata, reference);
    claimFiles(writers, describeObject("Secret", metadata), folder, data);
    await this.#write(folder, data, "base64");
  }

  async #placeConfigMap(reference: Reference, writers: Writers): Promise<void> {
    const { metadata, data, binaryData } = await this.#read(kinds.ConfigMap, reference, 404);
    const folder = this.#folderOf(this.#options.configDir ?? CONFIG_DIR, metadata, reference);
    claimFiles(writers, describeObject("ConfigMap", metadata), folder, { ...data, ...binaryData });
    await this.#write(folder, data, "utf8");
    await this.#write(folder, binaryData, "base64");
  }

  #folderOf(mount: string, { namespace, name }: NamespacedName, { mountPath }: Reference): string {
    const directory = directoryOf({ namespace, name, mountPath });
    return joinInside(join(this.#options.root ?? "", mount), directory);
  }

  /** Files are replaced in one step, as another function in a shared pod may be reading them. */
  async #write(
    folder: string,
    data: Record<string, string> | undefined,
    encoding: BufferEncoding,
  ): Promise<void> {
    await mkdir(folder, { recursive: true });
    for (const [key, value] of Object.entries(data ?? {})) {
      const file = joinInside(folder, key);
      const draft = join(folder, `..draft-${this.#writes++}`);
      await writeFile(draft, Buffer.from(value, encoding));
      await rename(draft, file);
    }
  }

  async #read<T extends KubeObject>(
    kind: ResourceKind<T>,
    reference: Partial<NamespacedName> | null,
    statusIfMissing: number,
  ): Promise<T> {
    if (!reference?.name) throw new Refusal(400, `the request names no ${kind.kind}`);
    const { kube, pod } = this.#options;
    const name = { namespace: reference.namespace || pod.namespace, name: reference.name };
    const object = describeObject(kind.kind, name);
    for (let attempt = 1; ; attempt++) {
      try {
        return await kube.get(kind, name, { signal: this.#signal });
      } catch (error) {
        if (isKubeError(error, "not_found")) {
          throw new Refusal(statusIfMissing, `${object} was not found`);
        }
        if (!isKubeError(error) || !error.retryable || attempt === READ_ATTEMPTS) {
          throw new Refusal(500, `cannot read ${object}: ${messageOf(error)}`);
        }
        await sleep(this.#clock, backoffMs(attempt, 100, 2000), this.#signal);
      }
    }
  }
}

/** Refuses an object that would overwrite a file of another, which shares its folder. */
function claimFiles(writers: Writers, object: string, folder: string, data: object = {}): void {
  for (const key of Object.keys(data)) {
    const file = join(folder, key);
    const other = writers.get(file) ?? object;
    if (other !== object) {
      throw new Refusal(500, `${other} and ${object} share a folder, and both have the key ${key}`);
    }
    writers.set(file, object);
  }
}

function referencesIn(request: FetchRequest, field: "secretList" | "configMapList"): Reference[] {
  const references = request[field] ?? [];
  if (!Array.isArray(references) || references.length > MAX_REFERENCES) {
    throw new Refusal(400, `${field} must be a list of at most ${MAX_REFERENCES} names`);
  }
  for (const [index, reference] of references.entries()) {
    const problem = reference?.mountPath ? mountPathProblem(reference.mountPath) : undefined;
    if (problem) throw new Refusal(400, `${field}[${index}].mountPath ${problem}`);
  }
  return references;
}
