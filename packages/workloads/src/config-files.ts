import { describeObject } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import { SpecPath } from "./pod/spec-path.js";

/** A Secret or ConfigMap whose keys a function gets as files. */
export interface ConfigFiles {
  list: "secrets" | "configmaps";
  namespace: string;
  name: string;
  mountPath: string | undefined;
  /** Where the reference is in the spec. */
  at: SpecPath;
}

/** The function's `secrets`, and then its `configmaps`. Refuses a list that is not one of objects. */
export function configFilesOf({ metadata, spec }: FunctionResource): ConfigFiles[] {
  const path = new SpecPath(describeObject("Function", metadata), "spec");
  return (["secrets", "configmaps"] as const).flatMap((list) =>
    path
      .at(list)
      .itemsOf(spec[list])
      .map(([{ namespace, name = "", mountPath }, at]) => ({
        list,
        namespace: namespace || metadata.namespace,
        name,
        mountPath: mountPath === "" ? undefined : (mountPath ?? undefined),
        at,
      })),
  );
}
