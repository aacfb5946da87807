import { createHash } from "node:crypto";
import type { Deployment, EnvironmentResource } from "@fnexec/core";
import { imageVolumeOf } from "@fnexec/workloads/internal";
import type { PackageImage } from "@fnexec/workloads/internal";
import { IMAGE_POOL_LABEL } from "../fission-takeover.js";

/** What tells an image pool from its Environment's other pools. */
export interface ImageVariant {
  image: PackageImage;
  /** Whether the pods keep their fetcher, which writes Secrets, ConfigMaps and the state token. */
  needsFetcher: boolean;
}

/** Names the variant in labels. Fission computes the same hash, so each can adopt the other's pools. */
export function variantHash({ image, needsFetcher }: ImageVariant): string {
  const { reference, subPath, pullSecrets } = image;
  const parts = [reference, subPath, ...pullSecrets, ...(needsFetcher ? ["variant=fetcher"] : [])];
  return createHash("sha256").update(parts.join("\0")).digest("hex").slice(0, 16);
}

/** An image is a folder that is mounted at one path. The other Environments want a file, or many paths. */
export function mayHaveImagePools({ spec }: EnvironmentResource): boolean {
  return spec.version >= 2 && spec.allowedFunctionsPerContainer !== "infinite" && !spec.keeparchive;
}

/**
 * The variant that an image pool's Deployment was made for. The template does not say which pull
 * secrets are the Package's, or how the Package spells its `subPath`, so the hash in the label
 * decides between the possibilities. Returns nothing if none has that hash.
 */
export function variantOf({ metadata, spec: { template } }: Deployment): ImageVariant | undefined {
  const volume = imageVolumeOf(template.spec);
  if (!volume) return undefined;
  const { reference, subPath: folder } = volume;
  const secrets = (template.spec.imagePullSecrets ?? []).map(({ name }) => name);
  for (let first = 0; first <= secrets.length; first++) {
    for (const subPath of [folder, `/${folder}`, `${folder}/`, `/${folder}/`]) {
      const image = { reference, subPath, pullSecrets: secrets.slice(first) };
      const found = [false, true]
        .map((needsFetcher) => ({ image, needsFetcher }))
        .find((it) => variantHash(it) === metadata.labels?.[IMAGE_POOL_LABEL]);
      if (found) return found;
    }
  }
  return undefined;
}
