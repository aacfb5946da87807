import {
  describeObject,
  ExecutorError,
  invalidSpec,
  isKubeError,
  kinds,
  resolveReference,
} from "@fnexec/core";
import type { FunctionResource, PackageResource, StrategyHost, WatchCache } from "@fnexec/core";

const FIELD = "spec.package.packageref";

/** Caches each Package's build status and OCI image, but no code. Call it ahead of `checkPackage`. */
export function watchPackages(host: StrategyHost): WatchCache<PackageResource> {
  return host.watch(kinds.Package, {
    namespaces: "functions",
    transform: withoutCode,
    optional: true,
  });
}

/** Rejects with `missing_dependency` if the Package is confirmed to be missing or unbuilt. */
export async function checkPackage(
  host: StrategyHost,
  fn: FunctionResource,
  signal: AbortSignal,
): Promise<void> {
  const object = describeObject("Function", fn.metadata);
  const name = resolveReference(fn, fn.spec.package?.packageref);
  if (!name) throw invalidSpec(object, `${FIELD}.name`, "is required");
  if (isBuilt(watchPackages(host).get(name))) return;

  let problem: string;
  try {
    const live = await host.kube.get(kinds.Package, name, { signal });
    if (isBuilt(live)) return;
    problem = `is not built: its buildstatus is ${JSON.stringify(live.status?.buildstatus ?? "")}`;
  } catch (error) {
    // If the Package cannot be read, let the fetcher find out.
    if (!isKubeError(error, "not_found")) return signal.throwIfAborted();
    problem = "does not exist";
  }
  const details = { code: "missing_dependency", phase: "validate", object, field: FIELD } as const;
  throw new ExecutorError(`${describeObject("Package", name)} ${problem}`, details);
}

export function isBuilt(found: PackageResource | undefined): boolean {
  return found?.status?.buildstatus === "succeeded" || found?.status?.buildstatus === "none";
}

function withoutCode({
  metadata: { name, namespace, uid, resourceVersion },
  spec,
  status,
}: PackageResource): PackageResource {
  return {
    metadata: { name, namespace, uid, resourceVersion },
    spec: { deployment: { oci: spec?.deployment?.oci } },
    status: { buildstatus: status?.buildstatus },
  };
}
