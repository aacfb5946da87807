import { fileURLToPath } from "node:url";

/** The runtime's script, for `node` to run. A parent with an IPC channel is sent `{ port }`. */
export const RUNTIME_PROGRAM = fileURLToPath(new URL("../dist/bin/runtime.js", import.meta.url));
