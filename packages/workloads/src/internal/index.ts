// Plumbing that fnexec's strategies share. Not promised to users: any release may change it.
export { isBuilt } from "../fetcher/check-package.js";
export { SpecPath } from "../pod/spec-path.js";
export { formerEnvironmentInputs } from "../pod/environment-template.js";
export { formerLoadedInputs } from "../pod/loaded-template.js";
export { trackingMetadata, untracked } from "../user-metadata.js";
export { withoutTimeouts } from "../function-rules.js";
export { specializedInputs, specializedTemplate } from "../pod/specialized-template.js";
export { checkVariableNamespace } from "../pod/with-variables.js";
export { checkResources } from "../pod/check-overlay.js";
export { overrideResources } from "../pod/override-resources.js";
export { ImageVolumes } from "../image-volumes/image-volumes.js";
export { VOLUME_DROPPED, mountFault } from "../image-volumes/mount-fault.js";
export type { MountFault } from "../image-volumes/mount-fault.js";
export type { PackageImage } from "../image-volumes/package-image.js";
export {
  DEPLOYMENT_PATH,
  hasFetcher,
  imageVolumeOf,
  withImageVolume,
  withoutFetcher,
} from "../image-volumes/with-image-volume.js";
export { ignoredState } from "../fetcher/specialize-body.js";
export {
  KEY_SCHEME_ANNOTATION,
  fetcherOptionsIn,
  keySchemeAnnotation,
} from "../fetcher/tenant-keys.js";
