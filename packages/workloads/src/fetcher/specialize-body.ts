import { resolveReference } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  NamespacedName,
  Reference,
} from "@fnexec/core";
import { CODE_DIRECTORY } from "./fetcher-names.js";

const DEPLOYMENT_ARCHIVE = 1;

/**
 * What the fetcher takes at `POST /specialize`. It names the function by its identity alone, so
 * that an edit of a label or of the status leaves it as it is.
 */
export function specializeBody(fn: FunctionResource, environment: EnvironmentResource): object {
  const { name, namespace, uid } = fn.metadata;
  const { packageref, functionName = "" } = fn.spec.package ?? {};
  const { version, allowedFunctionsPerContainer, keeparchive = false } = environment.spec;
  const archive = allowedFunctionsPerContainer === "infinite" ? uid : "deployarchive";
  const filename = version === 1 ? "user" : archive;
  const resolveAll = (references: Reference[] | null | undefined): NamespacedName[] =>
    (references ?? []).flatMap((reference) => resolveReference(fn, reference) ?? []);
  return {
    FetchReq: {
      fetchType: DEPLOYMENT_ARCHIVE,
      package: {
        ...resolveReference(fn, packageref),
        resourceVersion: packageref?.resourceversion ?? "",
      },
      url: "",
      storagesvcurl: "",
      filename,
      secretList: resolveAll(fn.spec.secrets),
      configMapList: resolveAll(fn.spec.configmaps),
      keeparchive,
    },
    LoadReq: {
      filepath: `${CODE_DIRECTORY}/${filename}`,
      functionName,
      url: "",
      FunctionMetadata: { name, namespace, uid },
      envVersion: version,
    },
  };
}
