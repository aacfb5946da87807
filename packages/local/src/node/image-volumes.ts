import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Container, PodSpec } from "@fnexec/core";

export const IMAGE_VOLUME_SUPPORT = ["full", "no-subpath", "no-runtime", "no-api"] as const;

export interface ImageVolumeOptions {
  /** By an image volume's reference: the folder that stands for the image. No other can be pulled. */
  volumeImages?: Record<string, string>;
  /**
   * How much of image volumes works. With `no-subpath` the image's root is always mounted, as in
   * containerd 2.1. With `no-runtime` the container cannot be created, as in earlier versions. With
   * `no-api` the volumes are dropped, as when the feature gate is off. Default: `full`.
   */
  imageVolumes?: "full" | "no-subpath" | "no-runtime" | "no-api";
}

/** Removes image volumes and their mounts in place, as an API server does whose gate is off. */
export function dropImageVolumes(spec: PodSpec): void {
  const dropped = new Set(spec.volumes?.filter((it) => it.image).map((it) => it.name));
  if (dropped.size === 0) return;
  spec.volumes = spec.volumes!.filter(({ name }) => !dropped.has(name));
  for (const container of spec.containers) {
    container.volumeMounts &&= container.volumeMounts.filter(({ name }) => !dropped.has(name));
  }
}

/** The node's part in image volumes. */
export class ImageVolumes {
  constructor(private readonly options: ImageVolumeOptions) {}

  /** The folder to show at a mount of the image, if the image is known. */
  folderOf(reference: string, subPath = ""): string | undefined {
    const { volumeImages = {}, imageVolumes } = this.options;
    if (!Object.hasOwn(volumeImages, reference)) return undefined;
    return join(volumeImages[reference]!, imageVolumes === "no-subpath" ? "" : join("/", subPath));
  }

  /** What a container waits on, in the words of the kubelet and containerd, if a mount cannot be made. */
  obstacleTo(
    pod: PodSpec,
    container: Container,
    unpullable: ReadonlySet<string>,
  ): { reason: string; message: string } | undefined {
    for (const { name, subPath } of container.volumeMounts ?? []) {
      const reference = pod.volumes?.find((it) => it.name === name)?.image?.reference;
      if (reference === undefined) continue;
      const folder = this.folderOf(reference, subPath);
      if (folder === undefined || unpullable.has(reference)) {
        const message = `failed to pull image "${reference}": the local cluster has no folder for it (see its "volumeImages" option)`;
        return { reason: "ErrImagePull", message };
      }
      const reason = "CreateContainerError";
      if (this.options.imageVolumes === "no-runtime") {
        return { reason, message: 'failed to generate spec: failed to mkdir "": no such file' };
      }
      if (!existsSync(folder)) {
        return { reason, message: `failed to mount image volume: "${subPath ?? ""}" is no folder` };
      }
    }
    return undefined;
  }
}
