import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { run, succeeds } from "./programs.js";

const VERSION = "1.34.3";
const PACKAGES = [
  `kubernetes-server=${VERSION}`,
  `kubernetes-node=${VERSION}`,
  `kubernetes-client=${VERSION}`,
  "etcd=3.4.16",
  "coredns=1.8.4",
];
const PROGRAMS = ["etcd", "kube-apiserver", "kubectl", "kubelet", "coredns"];

/** Resolves to the folder of Kubernetes' programs, installing them from conda-forge if missing. */
export async function installKubernetes(): Promise<string> {
  const prefix = join(homedir(), ".cache", "fnexec", `kubernetes-${VERSION}`);
  const binDir = join(prefix, "bin");
  if (PROGRAMS.every((name) => existsSync(join(binDir, name)))) return binDir;
  if (!(await succeeds("micromamba", "--version"))) {
    throw new Error(
      `Kubernetes ${VERSION} is not in ${prefix}, and installing it takes micromamba, which is ` +
        "not on the PATH. Install micromamba and run this again.",
    );
  }
  console.error(`Installing Kubernetes ${VERSION} (700 MB) into ${prefix}`);
  const action = existsSync(join(prefix, "conda-meta")) ? "install" : "create";
  await run("micromamba", [action, "-y", "-q", "-p", prefix, "-c", "conda-forge", ...PACKAGES]);
  return binDir;
}
