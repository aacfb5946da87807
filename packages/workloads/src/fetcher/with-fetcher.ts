import type {
  Container,
  EnvVar,
  PodSpec,
  ResourceRequirements,
  Volume,
  VolumeMount,
} from "@fnexec/core";
import {
  CODE_DIRECTORY,
  FETCHER_ACCOUNT,
  FETCHER_CONTAINER,
  FETCHER_PORT,
  TOKEN_VOLUME,
} from "./fetcher-names.js";

export interface FetcherOptions {
  /** Default: `ghcr.io/fission/fetcher:v1.27.0`. */
  image?: string;
  /** Default: `IfNotPresent`. */
  imagePullPolicy?: string;
  /** Default: requests of 10m CPU and 16Mi of memory. */
  resources?: ResourceRequirements;
  /** Added to the variables that carry the signing keys, or replacing them by name. */
  env?: EnvVar[];
  /**
   * Makes a tenant's pods wait until the tenant's key exists. Without that key, a fetcher would
   * accept unsigned calls. Set this if Fission has a master secret.
   */
  requireTenantKey?: boolean;
  /** Where runtimes reach Fission's state service. The fetcher gives them their token for it. */
  stateUrl?: string;
}

const SHARED_MOUNTS: VolumeMount[] = [
  { name: "userfunc", mountPath: CODE_DIRECTORY },
  { name: "secrets", mountPath: "/secrets" },
  { name: "configmaps", mountPath: "/configs" },
  { name: "podinfo", mountPath: "/etc/podinfo" },
];

const TOKEN_MOUNT: VolumeMount = {
  name: TOKEN_VOLUME,
  mountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
  readOnly: true,
};

const VOLUMES: Volume[] = [
  { name: "userfunc", emptyDir: {} },
  { name: "secrets", emptyDir: {} },
  { name: "configmaps", emptyDir: {} },
  { name: "podinfo", downwardAPI: { items: [podField("name"), podField("namespace")] } },
  {
    name: TOKEN_VOLUME,
    projected: {
      sources: [
        { serviceAccountToken: { path: "token", expirationSeconds: 3600 } },
        { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
        { downwardAPI: { items: [podField("namespace")] } },
      ],
    },
  },
];

/** The Secret that Fission's tenant controller makes in each tenant's namespace. */
const TENANT_KEYS = "fission-internal-auth-keys";

/** Each is a reference that is optional, so a key that does not exist is unset and never empty. */
const SIGNING_KEYS = [
  secretVariable("FISSION_INTERNAL_AUTH_SECRET", "fission-internal-auth", "secret"),
  secretVariable("FISSION_INTERNAL_AUTH_SECRET_OLD", "fission-internal-auth", "oldSecret"),
  secretVariable("FISSION_FETCHER_KEY", TENANT_KEYS, "fetcherKey"),
  secretVariable("FISSION_FETCHER_KEY_OLD", TENANT_KEYS, "fetcherKeyOld"),
  secretVariable("FISSION_STORAGE_KEY", TENANT_KEYS, "storageKey"),
  secretVariable("FISSION_STORAGE_KEY_OLD", TENANT_KEYS, "storageKeyOld"),
];

export const REQUIRED_TENANT_KEY = secretVariable(
  "FISSION_FETCHER_KEY",
  TENANT_KEYS,
  "fetcherKey",
  false,
);

/**
 * Adds Fission's fetcher beside the runtime, which is the first container, with the volumes that
 * they share. Only the fetcher gets the service account's token. Given `loadAtStart`, a
 * `specializeBody`, the fetcher loads that function by itself and is unready until it has.
 */
export function withFetcher(pod: PodSpec, options: FetcherOptions, loadAtStart?: object): PodSpec {
  const containers = pod.containers.map((container, index) =>
    index === 0 ? fitRuntime(container, options) : container,
  );
  return {
    ...pod,
    containers: [...containers, fetcherContainer(options, loadAtStart)],
    volumes: [...(pod.volumes ?? []), ...VOLUMES],
    serviceAccountName: FETCHER_ACCOUNT,
    automountServiceAccountToken: false,
  };
}

function fitRuntime(runtime: Container, { stateUrl }: FetcherOptions): Container {
  const volumeMounts = [...(runtime.volumeMounts ?? []), ...SHARED_MOUNTS];
  if (!stateUrl) return { ...runtime, volumeMounts };
  const state = [
    { name: "FISSION_STATE_URL", value: stateUrl },
    { name: "FISSION_STATE_TOKEN_PATH", value: `${CODE_DIRECTORY}/.fission-state-token` },
  ];
  return { ...runtime, volumeMounts, env: withDefaults(state, runtime.env) };
}

function fetcherContainer(options: FetcherOptions, loadAtStart: object | undefined): Container {
  const load = loadAtStart
    ? ["-specialize-on-startup", "-specialize-request", literalArgument(loadAtStart)]
    : [];
  return {
    name: FETCHER_CONTAINER,
    image: options.image ?? "ghcr.io/fission/fetcher:v1.27.0",
    imagePullPolicy: options.imagePullPolicy ?? "IfNotPresent",
    command: [
      "/fetcher",
      "-secret-dir",
      "/secrets",
      "-cfgmap-dir",
      "/configs",
      ...load,
      CODE_DIRECTORY,
    ],
    env: withDefaults(SIGNING_KEYS, options.env),
    ports: [{ name: "http-fetcher", containerPort: FETCHER_PORT }],
    resources: options.resources ?? { requests: { cpu: "10m", memory: "16Mi" } },
    volumeMounts: [...SHARED_MOUNTS, TOKEN_MOUNT],
    readinessProbe: {
      httpGet: { path: "/readiness-healthz", port: FETCHER_PORT },
      periodSeconds: 1,
      failureThreshold: 30,
    },
    livenessProbe: {
      httpGet: { path: "/healthz", port: FETCHER_PORT },
      initialDelaySeconds: 1,
      periodSeconds: 5,
    },
    terminationMessagePath: "/dev/termination-log",
  };
}

/** The kubelet expands `$(NAME)` in arguments: an entry point could ask it for a signing key. */
function literalArgument(value: object): string {
  return JSON.stringify(value).replaceAll("$", String.raw`\u0024`);
}

function podField(name: string): object {
  return { path: name, fieldRef: { apiVersion: "v1", fieldPath: `metadata.${name}` } };
}

function withDefaults(defaults: EnvVar[], env: EnvVar[] = []): EnvVar[] {
  return [...defaults.filter(({ name }) => !env.some((it) => it.name === name)), ...env];
}

function secretVariable(name: string, secret: string, key: string, optional = true): EnvVar {
  return { name, valueFrom: { secretKeyRef: { name: secret, key, optional } } };
}
