import { execFileSync } from "node:child_process";
import type { Deployment, Draft, EnvVar, UntypedObject } from "@fnexec/core";
import { parseAllDocuments } from "yaml";
import { IMAGES } from "./images.ts";
import { inputs } from "./inputs.ts";

export type Manifest = Draft<UntypedObject>;

export const SYSTEM_NAMESPACE = "fission";
export const FUNCTION_NAMESPACE = "default";

const MASTER_SECRET = "only-for-this-throw-away-cluster";

/**
 * Fission on this node: the chart's own output if the chart was given, and otherwise the parts that
 * we need. `chartValues` are written as for `helm --set`, and have no effect without the chart.
 */
export function fissionManifests(chartValues: string[] = []): Manifest[] {
  return inputs.chart ? fromChart(inputs.chart, chartValues) : essentials();
}

export function parseManifests(yaml: string): Manifest[] {
  return parseAllDocuments(yaml).flatMap((document) => (document.toJS() as Manifest | null) ?? []);
}

export function deploymentIn(manifests: Manifest[], name: string): Draft<Deployment> {
  const found = manifests.find((it) => it.kind === "Deployment" && it.metadata.name === name);
  if (!found) throw new Error(`The manifests have no Deployment named ${name}`);
  return found as Draft<Deployment>;
}

export function setVariables(deployment: Draft<Deployment>, values: Record<string, string>): void {
  for (const container of deployment.spec.template.spec.containers) {
    const kept = container.env?.filter(({ name }) => !(name in values)) ?? [];
    container.env = [...kept, ...variables(values)];
  }
}

function fromChart(chart: string, chartValues: string[]): Manifest[] {
  const values = [
    `internalAuth.secret=${MASTER_SECRET}`,
    "router.replicas=1",
    "webhook.replicas=1",
    ...chartValues,
  ];
  const args = ["template", "fission", chart, "--namespace", SYSTEM_NAMESPACE, "--no-hooks"];
  const yaml = execFileSync("helm", [...args, "--set", values.join()], { encoding: "utf8" })
    .replace(/ghcr\.io\/fission\/fission-bundle:[\w.-]+/g, IMAGES.bundle)
    .replace(/ghcr\.io\/fission\/fetcher:[\w.-]+/g, IMAGES.fetcher)
    // The node provisions no volumes.
    .replace(/persistentVolumeClaim:\s+claimName: .*/g, "emptyDir: {}");
  // These Deployments serve triggers and large archives.
  const unused = /^(kubewatcher|timer|storagesvc|mqtrigger-.*)$/;
  return parseManifests(yaml).filter(({ kind, metadata: { name = "" } }) =>
    kind === "Deployment" ? !unused.test(name) : kind !== "PersistentVolumeClaim",
  );
}

function essentials(): Manifest[] {
  const executorUrl = `http://executor.${SYSTEM_NAMESPACE}`;
  return [
    ...[SYSTEM_NAMESPACE, FUNCTION_NAMESPACE].map((namespace) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name: "fission-internal-auth" },
      stringData: { secret: MASTER_SECRET },
    })),
    ...account(FUNCTION_NAMESPACE, "fission-fetcher"),
    ...component("executor", ["--executorPort", "8888"], {
      FETCHER_IMAGE: IMAGES.fetcher,
      FETCHER_MINCPU: "10m",
      FETCHER_MINMEM: "16Mi",
      ADOPT_EXISTING_RESOURCES: "false",
      FINALIZER_ENABLED: "true",
      ENABLE_FUNCTION_SERVICES: "true",
      ENABLE_OCI_IMAGE_VOLUME: "true",
      SERVICEACCOUNT_CHECK_ENABLED: "true",
      POD_READY_TIMEOUT: "300s",
    }),
    ...component("router", ["--routerPort", "8888", "--executorUrl", executorUrl], {
      ROUTER_ROUND_TRIP_TIMEOUT: "50ms",
      ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT: "2",
      ROUTER_ROUND_TRIP_KEEP_ALIVE_TIME: "30s",
      ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE: "false",
      ROUTER_ROUND_TRIP_MAX_RETRIES: "10",
      ROUTER_ENDPOINTSLICE_CACHE_MODE: "on",
      USE_ENCODED_PATH: "false",
    }),
    // It marks Packages as built, which the fetcher insists on.
    ...component("buildermgr", ["--builderMgr"], {}, 8081),
  ];
}

function component(
  name: string,
  args: string[],
  settings: Record<string, string>,
  port = 8888,
): Manifest[] {
  const labels = { svc: name };
  const metadata = { namespace: SYSTEM_NAMESPACE, name, labels };
  const secretKeyRef = { name: "fission-internal-auth", key: "secret" };
  const container = {
    name,
    image: IMAGES.bundle,
    command: ["/fission-bundle"],
    args,
    env: [
      ...variables({ FISSION_DEFAULT_NAMESPACE: FUNCTION_NAMESPACE, DEBUG_ENV: "false" }),
      ...variables(settings),
      { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      { name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
      { name: "FISSION_INTERNAL_AUTH_SECRET", valueFrom: { secretKeyRef } },
    ],
    readinessProbe: { httpGet: { path: "/readyz", port }, periodSeconds: 1, failureThreshold: 30 },
  };
  const pod = {
    serviceAccountName: `fission-${name}`,
    securityContext: { runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001 },
    containers: [container],
  };
  const template = { metadata: { labels }, spec: pod };
  return [
    ...account(SYSTEM_NAMESPACE, pod.serviceAccountName),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 1, selector: { matchLabels: labels }, template },
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { selector: labels, ports: [{ port: 80, targetPort: port }] },
    },
  ];
}

/** Fission's own permissions are not under test, so its accounts may do anything. */
function account(namespace: string, name: string): Manifest[] {
  const apiGroup = "rbac.authorization.k8s.io";
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name } },
    {
      apiVersion: `${apiGroup}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup, kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", namespace, name }],
    },
  ];
}

function variables(values: Record<string, string>): EnvVar[] {
  return Object.entries(values).map(([name, value]) => ({ name, value }));
}
