export interface ClusterOptions {
  /** Keeps Kubernetes' own limits on its components' API calls. Default: 500 a second. */
  defaultRateLimits?: boolean;
  /** Turns on `OwnerReferencesPermissionEnforcement`, as OpenShift does. Default: false. */
  checkOwnerReferences?: boolean;
  /** Makes etcd wait for the disk. Default: false. */
  fsync?: boolean;
  /** A file or folder of CRDs, or false for none. Default: `FISSION_CRDS` if set, else ours. */
  crds?: string | false;
  /** Kubernetes' feature gates, such as `ImageVolume=true`. Default: `FNEXEC_FEATURE_GATES`. */
  featureGates?: string;
}

/** The value of `--feature-gates` for every component. */
export function featureGatesOf({
  featureGates = process.env.FNEXEC_FEATURE_GATES,
}: ClusterOptions): string {
  return featureGates ?? "";
}
