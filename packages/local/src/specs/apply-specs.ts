import { ignoring, isKubeError, kinds, messageOf } from "@fnexec/core";
import type { KubeClient, OwnerReference } from "@fnexec/core";
import { equal } from "../api/json.js";
import { publishVersion } from "./publish-version.js";
import { idOf } from "./spec-objects.js";
import type { SpecObject } from "./spec-objects.js";
import { SpecError } from "./spec-problem.js";
import type { SpecProblem } from "./spec-problem.js";
import type { Specs } from "./spec-reader.js";

const ATTEMPTS = 5;

/**
 * Creates or replaces the objects, on any cluster; their namespaces must exist. One that is refused
 * stops no other, and the call then rejects with a `SpecError`. A FunctionVersion is never
 * replaced: one that differs from the cluster's is refused.
 */
export async function applySpecs(kube: KubeClient, specs: Pick<Specs, "objects">): Promise<void> {
  const { errors } = await new SpecApplier(kube).apply(specs.objects);
  if (errors.length > 0) throw new SpecError(errors);
}

/** Remembers what it applied, to write only what changed and to remove what has gone. */
export class SpecApplier {
  readonly #kube: KubeClient;
  readonly #applied = new Map<string, SpecObject>();

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  async apply(objects: readonly SpecObject[]) {
    const result = {
      applied: [] as string[],
      removed: [] as string[],
      errors: [] as SpecProblem[],
    };
    const wanted = new Map(objects.map((it) => [idOf(it), it]));
    for (const [id, entry] of wanted) {
      if (equal(entry.object, this.#applied.get(id)?.object)) continue;
      try {
        await (entry.kind === kinds.FunctionVersion ? this.#publish(entry) : this.#write(entry));
        this.#applied.set(id, entry);
        result.applied.push(id);
      } catch (error) {
        result.errors.push(entry.at([], messageOf(error)));
      }
    }
    for (const [id, { kind, object }] of [...this.#applied].reverse()) {
      if (wanted.has(id)) continue;
      await ignoring(this.#kube.delete(kind, object.metadata), "not_found");
      this.#applied.delete(id);
      result.removed.push(id);
    }
    return result;
  }

  /** The version owns the copy of its Package, so the cluster deletes the two together. */
  async #publish(version: SpecObject): Promise<void> {
    const owner = await publishVersion(this.#kube, version);
    if (version.frozenPackage) await this.#write(version.frozenPackage, owner);
  }

  async #write(entry: SpecObject, owner?: OwnerReference): Promise<void> {
    const kube = this.#kube;
    const { kind } = entry;
    const owned = owner && { metadata: { ...entry.object.metadata, ownerReferences: [owner] } };
    const object: SpecObject["object"] = { ...entry.object, ...owned };
    const { metadata, status } = object;
    for (let attempt = 1; ; attempt++) {
      try {
        const live = await ignoring(kube.get(kind, metadata), "not_found");
        if (live?.metadata.deletionTimestamp) throw new Error(`${idOf(entry)} is being deleted`);
        if (live) {
          await kube.update(kind, { ...object, metadata: { ...live.metadata, ...metadata } });
        } else await kube.create(kind, object);
        if (status) await kube.patch(kind, metadata, { status }, { subresource: "status" });
        return;
      } catch (error) {
        if (attempt === ATTEMPTS || !isKubeError(error, "conflict", "already_exists")) throw error;
      }
    }
  }
}
