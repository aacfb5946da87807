import { existsSync } from "node:fs";
import { succeeds } from "../programs.js";

export const CNI_DIR = "/usr/lib/cni";
const CGROUP_CONTROLLERS = "cpu cpuacct cpuset memory devices freezer blkio pids".split(" ");
const PROGRAMS = "containerd ctr runc nft conntrack busybox ip sysctl unshare nsenter".split(" ");
const DEBIAN_PACKAGES =
  "containerd runc containernetworking-plugins nftables iptables conntrack busybox-static iproute2 procps";

/** Why this machine cannot run a full node, or nothing if it can. */
export async function whyNoNode(): Promise<string | undefined> {
  if (process.platform !== "linux") return "it needs Linux";
  if (process.getuid?.() !== 0) return "it needs root";
  if (!CGROUP_CONTROLLERS.every((name) => existsSync(`/sys/fs/cgroup/${name}/cgroup.procs`))) {
    return `it needs the cgroup v1 controllers ${CGROUP_CONTROLLERS.join(", ")}`;
  }
  const missing = existsSync(`${CNI_DIR}/bridge`) ? [] : ["the CNI plugins"];
  for (const program of PROGRAMS) {
    const lookUp = `PATH=$PATH:/usr/sbin:/sbin command -v ${program}`;
    if (!(await succeeds("sh", "-c", lookUp))) missing.push(program);
  }
  if (missing.length > 0) {
    return `it needs ${missing.join(", ")} (on Debian: apt-get install ${DEBIAN_PACKAGES})`;
  }
  const allowed = await succeeds(
    "unshare",
    "--net",
    "--mount",
    "--pid",
    "--cgroup",
    "--fork",
    "true",
  );
  return allowed ? undefined : "it needs the right to make namespaces";
}
