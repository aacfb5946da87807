import { readlinkSync } from "node:fs";
import { installKubernetes } from "./install.js";
import { runInForeground, succeeds } from "./programs.js";

const MARK = "FNEXEC_PRIVATE_NETWORK";
const SET_UP = `ip link set lo up && ip route add local 10.244.0.0/16 dev lo &&
export ${MARK}="$(readlink /proc/self/ns/net)" && exec "$@"`;

/** Whether nothing outside can reach this process, and every pod address is a local one. */
export function inPrivateNetwork(): boolean {
  const mark = process.env[MARK];
  return mark !== undefined && mark === readlinkSync("/proc/self/ns/net");
}

/**
 * Call this first. It runs this program again in a network namespace of its own and exits with that
 * run's status; there it resolves to true. Without the right to make one, it resolves to false.
 */
export async function rerunInPrivateNetwork(): Promise<boolean> {
  if (inPrivateNetwork()) return true;
  const enter = ["--net", "sh", "-c", SET_UP, "-"];
  if (!(await succeeds("unshare", ...enter, "true"))) return false;
  // Nothing can be downloaded from in there.
  await installKubernetes();
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(await runInForeground(["unshare", ...enter, ...again]));
}
