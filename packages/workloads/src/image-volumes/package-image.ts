import { kinds, resolveReference } from "@fnexec/core";
import type { FunctionResource, PackageResource, StrategyHost } from "@fnexec/core";
import { isBuilt, watchPackages } from "../fetcher/check-package.js";

/** The OCI image that holds a Package's code. */
export interface PackageImage {
  /** What the node pulls. It includes the Package's digest, since nothing else would enforce that. */
  reference: string;
  /** The folder of the image that holds the code, as the Package spells it. Empty for the root. */
  subPath: string;
  pullSecrets: string[];
}

/**
 * The image of the function's Package. Resolves to nothing if the Package has none, is not built or
 * cannot be read: the fetcher then loads the function, and reports whatever is wrong.
 */
export async function packageImageOf(
  host: StrategyHost,
  fn: FunctionResource,
  signal: AbortSignal,
): Promise<PackageImage | undefined> {
  const { packageref } = fn.spec.package ?? {};
  const name = resolveReference(fn, packageref);
  if (!name) return undefined;
  const cached = watchPackages(host).get(name);
  // A stale "no image" is harmless, because the fetcher reads the Package itself. A stale image
  // would load old code, so the cache is trusted only for the version that the function names.
  if (cached && !cached.spec.deployment?.oci) return undefined;
  if (cached && cached.metadata.resourceVersion === packageref?.resourceversion) {
    return imageIn(cached);
  }
  const live = await host.kube.get(kinds.Package, name, { signal }).catch(() => undefined);
  signal.throwIfAborted();
  return live && imageIn(live);
}

function imageIn(found: PackageResource): PackageImage | undefined {
  const oci = found.spec.deployment?.oci;
  if (!oci?.image || !isBuilt(found)) return undefined;
  const { image, digest, subPath, imagePullSecrets } = oci;
  return {
    reference: digest && !image.includes("@") ? `${image}@${digest}` : image,
    subPath: subPath ?? "",
    pullSecrets: (imagePullSecrets ?? []).map(({ name }) => name),
  };
}
