import { describeObject, invalidSpec, resolveReference } from "@fnexec/core";
import type { EnvironmentResource, FunctionResource } from "@fnexec/core";
import { configFilesOf } from "../config-files.js";
import { CODE_DIRECTORY } from "./fetcher-names.js";
import type { FetcherOptions } from "./with-fetcher.js";

const DEPLOYMENT_ARCHIVE = 1;

/**
 * What the fetcher takes at `POST /specialize`. It names the function by its identity alone, so
 * that an edit of a label or of the status leaves it as it is. Throws `invalid_spec` if the function
 * asks for something that an `infinite` Environment cannot give.
 */
export function specializeBody(fn: FunctionResource, environment: EnvironmentResource): object {
  const { name, namespace, uid } = fn.metadata;
  const { packageref, functionName = "" } = fn.spec.package ?? {};
  const { version, allowedFunctionsPerContainer, keeparchive = false } = environment.spec;
  const archive = allowedFunctionsPerContainer === "infinite" ? uid : "deployarchive";
  const filename = version === 1 ? "user" : archive;
  if (allowedFunctionsPerContainer === "infinite") checkSharesPod(fn);
  const { state } = fn.spec;
  const listOf = (wanted: string): object[] =>
    configFilesOf(fn)
      .filter((it) => it.list === wanted && it.name)
      .map(({ namespace, name, mountPath }) => ({
        namespace,
        name,
        ...(mountPath && { mountPath }),
      }));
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
      secretList: listOf("secrets"),
      configMapList: listOf("configmaps"),
      keeparchive,
    },
    LoadReq: {
      filepath: `${CODE_DIRECTORY}/${filename}`,
      functionName,
      url: "",
      FunctionMetadata: { name, namespace, uid },
      envVersion: version,
      ...(state && { stateKeyspace: state.keyspace || name }),
    },
  };
}

/** A warning, if the function has `spec.state` and its pods will not be told of a state service. */
export function ignoredState(
  { spec }: FunctionResource,
  options: FetcherOptions | undefined,
): string | undefined {
  if (!spec.state || options?.stateUrl) return undefined;
  return "spec.state is ignored: it needs a fetcher that has a stateUrl (STATESVC_URL)";
}

/** Functions that share a pod would read each other's state token and overwrite each other's files. */
function checkSharesPod(fn: FunctionResource): void {
  const reason =
    "cannot be used with an Environment whose allowedFunctionsPerContainer is infinite";
  const moved = configFilesOf(fn).find(({ mountPath }) => mountPath);
  moved?.at.at("mountPath").refuse(reason);
  if (fn.spec.state) {
    throw invalidSpec(describeObject("Function", fn.metadata), "spec.state", reason);
  }
}
