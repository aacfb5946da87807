// Where the files of a function's Secret or ConfigMap go, under every strategy.
import { posix } from "node:path";

const MAX_LENGTH = 1024;

/** Checks a `mountPath`. An empty one is good, and means the default directory. */
export function mountPathProblem(path: unknown): string | undefined {
  if (typeof path !== "string") return "must be a string";
  if (path.length > MAX_LENGTH) return `must be at most ${MAX_LENGTH} characters`;
  if (/[\\\0]/.test(path)) return "must not contain a backslash or a NUL character";
  const isInside = path === "" || !/^(\/|\.\.?(\/|$))/.test(posix.normalize(path));
  return isInside ? undefined : "must be a relative path that stays under /secrets or /configs";
}

/** The directory of a reference's files, relative to `/secrets` or `/configs`. */
export function directoryOf(reference: {
  namespace: string;
  name: string;
  mountPath?: string | undefined;
}): string {
  const { namespace, name, mountPath } = reference;
  return posix.normalize(mountPath || `${namespace}/${name}`).replace(/\/$/, "");
}
