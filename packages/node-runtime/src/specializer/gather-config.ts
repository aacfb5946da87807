import { describeObject, invalidSpec } from "@fnexec/core";
import type { FunctionResource, PrepareRequest } from "@fnexec/core";
import {
  checkVariables,
  directoryOf,
  mountPathProblem,
  objectNameProblem,
} from "@fnexec/core/internal";
import type { ConfigFolder, FunctionConfig } from "../protocol.js";
import { checkFileTotals } from "./config-limits.js";
import type { FileGroup } from "./config-limits.js";
import { ConfigObjects } from "./config-objects.js";
import { gatherVariables } from "./gather-variables.js";
import { parseSuppliedConfig } from "./supplied-config.js";
import type { SuppliedConfig } from "./supplied-config.js";

const FOLDER_KINDS = { secrets: "Secret", configmaps: "ConfigMap" } as const;
const FOLDER_FIELDS = ["secrets", "configmaps"] as const;
const CONFIG_FIELDS = ["env", "envFrom", ...FOLDER_FIELDS] as const;

/** Refuses what is wrong in the spec itself. Pure. Throws `invalid_spec`, naming the field. */
export function checkConfig({ metadata, spec }: FunctionResource): void {
  const object = describeObject("Function", metadata);
  checkVariables(object, "spec.", spec);
  for (const kind of FOLDER_FIELDS) {
    const references = spec[kind] ?? [];
    if (!Array.isArray(references)) throw invalidSpec(object, `spec.${kind}`, "must be a list");
    for (const [index, reference] of references.entries()) {
      const field = `spec.${kind}[${index}]`;
      const problem = objectNameProblem(reference?.name);
      if (problem) throw invalidSpec(object, `${field}.name`, problem);
      if (reference.namespace && reference.namespace !== metadata.namespace) {
        throw invalidSpec(object, `${field}.namespace`, "must be the function's own namespace");
      }
      const misplaced = mountPathProblem(reference.mountPath ?? "");
      if (misplaced) throw invalidSpec(object, `${field}.mountPath`, misplaced);
    }
  }
}

/**
 * Gathers the variables and files that the spec names and that `source` supplied. Rejects with an
 * `ExecutorError` that names the field, and never shows a value.
 */
export async function gatherConfig(
  request: PrepareRequest,
  supplied: SuppliedConfig,
): Promise<FunctionConfig> {
  const { fn, environment } = request;
  const object = describeObject("Function", fn.metadata);
  checkConfig(fn);
  const own = parseSuppliedConfig(object, "source().", supplied);
  if (environment.spec.allowedFunctionsPerContainer === "infinite") {
    refuseAny(object, "spec", fn.spec);
    refuseAny(object, "source()", supplied);
  }

  const objects = new ConfigObjects(request);
  const [variables, storedFolders] = await Promise.all([
    gatherVariables({ object, objects }, { spec: fn.spec, "source()": own.variables }),
    readFolders(fn, objects),
  ]);
  const groups = [...storedFolders, ...own.folders.flatMap((it) => atEachMount(fn, it))];
  checkFileTotals(object, groups);
  return { variables, folders: groups.map((group) => folderOf(fn.metadata.namespace, group)) };
}

/** The files that `source` supplies for an object go wherever the spec mounts that object. */
function atEachMount({ spec }: FunctionResource, group: FileGroup): FileGroup[] {
  const mounts = (spec[group.kind] ?? []).filter(({ name }) => name === group.name);
  return mounts.length > 0 ? mounts.map(({ mountPath }) => ({ ...group, mountPath })) : [group];
}

function folderOf(namespace: string, { kind, name, mountPath, files }: FileGroup): ConfigFolder {
  if (!mountPath) return { kind, namespace, name, files };
  return { kind, namespace: "", name: directoryOf({ namespace, name, mountPath }), files };
}

function refuseAny(
  object: string,
  path: string,
  config: Partial<Record<(typeof CONFIG_FIELDS)[number], object | null>>,
): void {
  const field = CONFIG_FIELDS.find((it) => Object.keys(config[it] ?? {}).length > 0);
  if (!field) return;
  const reason = 'would leak to other functions, since its Environment shares pods ("infinite")';
  throw invalidSpec(object, `${path}.${field}`, reason);
}

function readFolders(fn: FunctionResource, objects: ConfigObjects): Promise<FileGroup[]> {
  const reads = FOLDER_FIELDS.flatMap((kind) =>
    (fn.spec[kind] ?? []).map(async ({ name = "", mountPath }, index): Promise<FileGroup> => {
      const field = `spec.${kind}[${index}]`;
      const { data, binaryData } = await objects.read({ kind: FOLDER_KINDS[kind], name, field });
      return { kind, name, mountPath, field, files: [...data, ...binaryData] };
    }),
  );
  return Promise.all(reads);
}
