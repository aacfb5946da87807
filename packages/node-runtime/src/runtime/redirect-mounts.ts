import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { CONFIG_DIR, SECRET_DIR, SHARED_DIR } from "../protocol.js";

const MOUNTED = new RegExp(`^(${[SHARED_DIR, SECRET_DIR, CONFIG_DIR].join("|")})(/|$)`);
const READERS = [
  "access",
  "createReadStream",
  "exists",
  "lstat",
  "open",
  "opendir",
  "readdir",
  "readFile",
  "stat",
  "watch",
];

/**
 * A plain process has no volumes, yet functions read `/secrets/...` by that name. This makes the
 * reading calls of `node:fs` look for a pod's mounts under `root`, for the rest of the process.
 */
export function redirectMounts(root: string): void {
  for (const api of [fs, fs.promises]) {
    for (const name of READERS.flatMap((it) => [it, `${it}Sync`])) {
      const original: unknown = Reflect.get(api, name);
      if (typeof original !== "function") continue;
      const redirected = new Proxy(original, {
        apply(target, self, [path, ...rest]: unknown[]) {
          const mounted = typeof path === "string" && MOUNTED.test(path);
          return Reflect.apply(target, self, [mounted ? root + path : path, ...rest]);
        },
      });
      Reflect.set(api, name, redirected);
    }
  }
  syncBuiltinESMExports();
}
