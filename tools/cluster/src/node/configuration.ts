import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { ClusterOptions } from "../control-plane/options.js";
import { run } from "../programs.js";
import { imageReference } from "./images.js";
import { CNI_DIR } from "./requirements.js";

/** The bridge's address, which pods can reach. `scripts/node.sh` sets it up. */
export const GATEWAY = "10.244.0.1";
/** Where a test may serve images over plain HTTP, to the kubelet and to pods alike. */
export const REGISTRY = `${GATEWAY}:5000`;
const POD_RANGE = "10.244.0.0/24";

/** Writes the settings of containerd, CNI, the kubelet, kube-proxy and CoreDNS. */
export async function writeNodeConfiguration(
  stateDir: string,
  options: ClusterOptions,
): Promise<void> {
  const maxOpenFiles = Number(await run("sh", ["-c", "ulimit -Hn"]));
  const files = {
    "containerd.toml": containerd(stateDir),
    [`registries/${REGISTRY}/hosts.toml`]: `server = "http://${REGISTRY}"\n[host."http://${REGISTRY}"]\n`,
    "cni/10-bridge.conflist": JSON.stringify(BRIDGE),
    "kubelet.json": JSON.stringify(kubelet(stateDir, maxOpenFiles, options)),
    "kube-proxy.json": JSON.stringify(kubeProxy(stateDir)),
    Corefile: coreDns(stateDir),
  };
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(stateDir, name)), { recursive: true });
    await writeFile(join(stateDir, name), text);
  }
}

const BRIDGE = {
  cniVersion: "1.0.0",
  name: "pods",
  plugins: [
    {
      type: "bridge",
      bridge: "cni0",
      isGateway: true,
      hairpinMode: true,
      ipam: {
        type: "host-local",
        ranges: [[{ subnet: POD_RANGE }]],
        routes: [{ dst: "10.96.0.0/16" }],
      },
    },
  ],
};

/** In the format of containerd 1.6, which containerd 2 converts when it starts. */
function containerd(stateDir: string): string {
  const unused = ["aufs", "btrfs", "devmapper", "zfs"].map(
    (it) => `io.containerd.snapshotter.v1.${it}`,
  );
  return `version = 2
disabled_plugins = ${JSON.stringify(["io.containerd.internal.v1.opt", ...unused])}
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${imageReference("pause")}"
  # Without CAP_SYS_RESOURCE, no sandbox starts otherwise.
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "${CNI_DIR}"
  conf_dir = "${stateDir}/cni"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "${stateDir}/registries"
`;
}

function kubelet(stateDir: string, maxOpenFiles: number, options: ClusterOptions): object {
  const signals = [
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
  ];
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    address: GATEWAY,
    authentication: {
      anonymous: { enabled: false },
      x509: { clientCAFile: `${stateDir}/pki/ca.crt` },
    },
    containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
    cgroupDriver: "cgroupfs",
    failCgroupV1: false,
    failSwapOn: false,
    // The kubelet must not change the host's settings, or evict pods when the host runs short.
    protectKernelDefaults: true,
    oomScoreAdj: 0,
    maxOpenFiles,
    makeIPTablesUtilChains: false,
    volumePluginDir: `${stateDir}/flex`,
    evictionHard: Object.fromEntries(signals.map((signal) => [signal, "0%"])),
    imageGCHighThresholdPercent: 100,
    clusterDNS: [GATEWAY],
    clusterDomain: "cluster.local",
    resolvConf: "",
    maxPods: 200,
    ...(options.defaultRateLimits ? {} : { kubeAPIQPS: 500, kubeAPIBurst: 1000 }),
  };
}

function kubeProxy(stateDir: string): object {
  return {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    clientConnection: { kubeconfig: `${stateDir}/proxy.kubeconfig` },
    mode: "nftables",
    clusterCIDR: POD_RANGE,
    healthzBindAddress: "127.0.0.1:10256",
    oomScoreAdj: 0,
    // Zeros leave the machine's settings alone.
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
  };
}

function coreDns(stateDir: string): string {
  return `.:53 {
  bind ${GATEWAY}
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig ${stateDir}/admin.kubeconfig test
  }
}
`;
}
