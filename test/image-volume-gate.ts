import { kinds } from "@fnexec/core";

/** Whether the API server keeps image volumes. It finds out with a Deployment that has no pods. */
export async function hasImageVolumeGate(cluster) {
  const namespace = await cluster.createNamespace("gate");
  const labels = { app: "gate" };
  const spec = {
    containers: [{ name: "main", image: "unused" }],
    volumes: [{ name: "code", image: { reference: "unused" } }],
  };
  const stored = await cluster.kube.create(kinds.Deployment, {
    metadata: { namespace, name: "gate" },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec },
    },
  });
  await cluster.deleteNamespace(namespace);
  return stored.spec.template.spec.volumes?.[0]?.image !== undefined;
}
