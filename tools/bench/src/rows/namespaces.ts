import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { ControlPlane } from "@fnexec/test-cluster";
import { atMost } from "../checks.js";
import { inParallel } from "../resources.js";
import { ours } from "../rig/contenders.js";
import type { Rig } from "../rig/rig.js";
import type { ClusterRow } from "../row.js";
import { OURS } from "../samples.js";
import type { Sample } from "../samples.js";

/** Some watches open only after the executor is ready. */
const SETTLE_MS = 5000;

export const listedNamespaces: ClusterRow = {
  id: "namespaces",
  work: "Connections to the API server for 200 listed namespaces",
  limits: ["raised"],
  metrics: {
    mostConnections: { label: "the most at once", unit: "connections" },
    readyMs: { label: "until ready", unit: "ms" },
  },
  async measure(rig, { runs, quick }) {
    const namespaces = await inParallel(quick ? 20 : 200, () =>
      rig.cluster.createNamespace("many"),
    );
    const samples: Sample[] = [];
    for (let run = 0; run < runs; run++) samples.push(await serve(rig, namespaces));
    return { [OURS]: samples };
  },
  judge: (figures) => [atMost("% connections", figures.ours("mostConnections"), 50, "")],
};

async function serve(rig: Rig, namespaces: string[]): Promise<Sample> {
  const relay = await startCountingRelay(rig.cluster);
  const setting = `FISSION_RESOURCE_NAMESPACES=${namespaces.join(",")}`;
  const command: typeof ours.command = (...args) => ["env", setting, ...ours.command(...args)];
  const executor = rig.launch({ ...ours, command }, namespaces[0]!, relay.kubeconfig);
  try {
    const readyMs = await executor.whenReady();
    await delay(SETTLE_MS);
    return { mostConnections: relay.mostConnections(), readyMs };
  } finally {
    await executor.kill();
    relay.stop();
  }
}

/** Passes bytes on without ending TLS, so the client and the server choose their own protocol. */
async function startCountingRelay(cluster: ControlPlane) {
  const { hostname, port } = new URL(cluster.server);
  let [open, most] = [0, 0];
  const relay = createServer({ noDelay: true }, (client) => {
    most = Math.max(most, ++open);
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    client.pipe(upstream).pipe(client);
    upstream.on("error", () => client.destroy());
    client.on("error", () => {});
    client.on("close", () => {
      open--;
      upstream.destroy();
    });
  });
  await once(relay.listen(0, hostname), "listening");
  const url = `https://${hostname}:${(relay.address() as AddressInfo).port}`;
  const kubeconfig = join(dirname(cluster.kubeconfig), "relay.kubeconfig");
  await writeFile(
    kubeconfig,
    (await readFile(cluster.kubeconfig, "utf8")).replace(cluster.server, url),
  );
  return { kubeconfig, mostConnections: () => most, stop: () => void relay.close() };
}
