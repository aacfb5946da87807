import { invalidSpec } from "@fnexec/core";
import { MAX_VARIABLES } from "@fnexec/core/internal";
import type { ConfigFolder } from "../protocol.js";

/** Linux usually allows 2 MiB for a program's variables and arguments together. */
const MAX_VARIABLE_BYTES = 1024 * 1024;
const MAX_FILES = 10_000;
/** The files of Secrets are kept in the pod's memory. */
export const MAX_FILE_BYTES = 8 * 1024 * 1024;

/** The variables that one field sets. */
export interface VariableGroup {
  field: string;
  variables: Iterable<[name: string, value: string]>;
}

/** The files that one field asks for. */
export interface FileGroup extends Omit<ConfigFolder, "namespace"> {
  field: string;
  mountPath?: string | undefined;
}

/** A later variable replaces an earlier one of its name. Throws `invalid_spec` past the limits. */
export function mergeVariables(object: string, groups: VariableGroup[]): [string, string][] {
  const merged = new Map<string, string>();
  let bytes = 0;
  for (const { field, variables } of groups) {
    for (const [name, value] of variables) {
      merged.set(name, value);
      bytes += name.length + Buffer.byteLength(value);
      if (merged.size <= MAX_VARIABLES && bytes <= MAX_VARIABLE_BYTES) continue;
      const limit = `${MAX_VARIABLES} variables and ${MAX_VARIABLE_BYTES} bytes`;
      throw invalidSpec(object, field, `takes the function past its limit of ${limit}`);
    }
  }
  return [...merged];
}

/** Throws `invalid_spec` past the limits. */
export function checkFileTotals(object: string, groups: FileGroup[]): void {
  let [count, bytes] = [0, 0];
  for (const { field, files } of groups) {
    count += files.length;
    for (const [, base64] of files) bytes += Buffer.byteLength(base64, "base64");
    if (count <= MAX_FILES && bytes <= MAX_FILE_BYTES) continue;
    const limit = `${MAX_FILES} files and ${MAX_FILE_BYTES} bytes`;
    throw invalidSpec(object, field, `takes the function past its limit of ${limit}`);
  }
}
