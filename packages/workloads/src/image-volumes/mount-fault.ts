import type { Pod } from "@fnexec/core";
import { podFailure } from "../diagnosis.js";
import type { PackageImage } from "./package-image.js";

/** Why an image cannot be mounted. */
export interface MountFault {
  /** What it applies to: every image, every image that has a `subPath`, or this image alone. */
  scope: "cluster" | "subPath" | "image";
  reason: string;
}

export const VOLUME_DROPPED: MountFault = {
  scope: "cluster",
  reason: "the API server drops them, as it does while its feature gate ImageVolume is off",
};

/** A runtime that knows no image volumes takes one for a folder of the node, with an empty path. */
const EMPTY_HOST_PATH = /failed to mkdir \\?"\\?"|mount\.HostPath is empty/;
const MOUNT_FAILED = /ImageVolumeMountFailed|image (volume|subpath)/i;
const PULL_FAILED = /ErrImage|ImagePullBackOff|InvalidImageName/;

/** The fault that a pod's status shows. Nothing if the pod is well, or fails for another reason. */
export function mountFault(pod: Pod, { reference }: PackageImage): MountFault | undefined {
  const failure = podFailure(pod) ?? "";
  if (EMPTY_HOST_PATH.test(failure)) {
    return { scope: "cluster", reason: `a node's container runtime lacks them: ${failure}` };
  }
  // The node may spell the reference with a default registry or tag, or without the tag.
  const repository = reference.split("@")[0]!.replace(/:[^/]*$/, "");
  const isPullOfImage = PULL_FAILED.test(failure) && failure.includes(repository);
  const isAboutImage = isPullOfImage || MOUNT_FAILED.test(failure);
  return isAboutImage ? { scope: "image", reason: failure } : undefined;
}
