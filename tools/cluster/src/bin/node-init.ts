// Runs inside the namespaces that scripts/node.sh makes, and brings the cluster up there.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { serveCommands } from "../commands.js";
import { adminProbe, startComponents } from "../control-plane/components.js";
import { NODE_NAME } from "../control-plane/credentials.js";
import { featureGatesOf } from "../control-plane/options.js";
import type { ClusterOptions } from "../control-plane/options.js";
import { Daemons } from "../daemons.js";
import { GATEWAY, writeNodeConfiguration } from "../node/configuration.js";
import { ImagePacker } from "../node/images.js";
import type { ImageSpec } from "../node/images.js";
import { standardImages } from "../node/standard-images.js";
import { run } from "../programs.js";
import { kubectlFor } from "../test-cluster.js";

const [stateDir = "", binDir = "", optionsJson = "{}"] = process.argv.slice(2);
const options = JSON.parse(optionsJson) as ClusterOptions;
const daemons = new Daemons(stateDir);
const packer = new ImagePacker(stateDir);
const kubectl = kubectlFor(stateDir, binDir);
const start = (name: string, ...args: string[]) => daemons.start(name, join(binDir, name), args);

async function importImages(specs: ImageSpec[]): Promise<void> {
  const archive = await packer.pack(specs);
  await daemons.waitUntil("containerd answers", () => run("ctr", ["version"]));
  await run("ctr", ["--namespace", "k8s.io", "images", "import", archive]);
  await rm(archive);
}

await writeNodeConfiguration(stateDir, options);
await daemons.start("containerd", "containerd", ["--config", "containerd.toml"]);
const [commands] = await Promise.all([
  startComponents(daemons, { stateDir, binDir, host: GATEWAY, hasNode: true }, options),
  importImages(standardImages()),
]);

const named = `--hostname-override=${NODE_NAME}`;
await start(
  "kubelet",
  "--config=kubelet.json",
  "--kubeconfig=kubelet.kubeconfig",
  `--node-ip=${GATEWAY}`,
  `--feature-gates=${featureGatesOf(options)}`,
  named,
);
await start("coredns", "-conf", "Corefile");
await daemons.waitUntil("the node is Ready and untainted", async () => {
  const fields = 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}';
  return (await kubectl(["get", "node", NODE_NAME, "-o", fields])) === "True";
});
await start("kube-proxy", "--config=kube-proxy.json", named);
const answers = await adminProbe(stateDir, "https://kubernetes.default");
await daemons.waitUntil("DNS and Services work", () => answers("/readyz"));

await serveCommands(stateDir, {
  ...commands,
  ping: async () => {},
  killContainer: (id) =>
    run("ctr", ["--namespace", "k8s.io", "tasks", "kill", "-s", "SIGKILL", id]),
  importImage: (spec) => importImages([JSON.parse(spec) as ImageSpec]),
});
