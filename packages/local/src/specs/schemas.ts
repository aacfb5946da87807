import { EXECUTOR_TYPE_ANNOTATION } from "@fnexec/core";
import { isDnsLabel, isDnsSubdomain } from "@fnexec/core/internal";
import { z } from "zod";
import { isLabelKey, isLabelValueOrEmpty } from "../api/name-formats.js";
import {
  flag,
  list,
  map,
  mapping,
  matching,
  optionals,
  satisfying,
  text,
  whole,
} from "./field-types.js";

const NAME = "a name of lower-case letters, digits and '-'";
const isDataKey = (key: string) => /^[\w.-]+$/.test(key);
const passed = z.unknown();

const base64 = text.transform((it) => it.replace(/\s/g, "")).pipe(z.base64("must be base64"));
const quantity = matching(
  /^[+]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$/,
  "a quantity such as 100m or 64Mi",
);
const resources = optionals({ requests: map(quantity), limits: map(quantity) });

const metadata = mapping({
  name: satisfying(isDnsSubdomain, NAME),
  namespace: satisfying((it) => it === "" || isDnsLabel(it), NAME).optional(),
  labels: map(satisfying(isLabelValueOrEmpty, "a label value"), isLabelKey).optional(),
  annotations: map().optional(),
});

const reference = optionals({ name: text, namespace: text });

const mountedReference = optionals({ name: text, namespace: text, mountPath: text });

const variables = list(mapping({ name: text, value: text.optional() }));
const variableSource = mapping({ name: text, optional: flag.optional() });

const warmFloor = optionals({
  target: whole(),
  windows: list(mapping({ name: text.optional(), start: text, duration: text, target: whole() })),
});

const container = optionals({
  name: text,
  image: text,
  command: list(text),
  args: list(text),
  env: variables,
  ports: list(mapping({ containerPort: whole(1, 65_535), name: text.optional() })),
  volumeMounts: list(mapping({ name: text, mountPath: text, readOnly: flag.optional() })),
  resources,
});

const podSpec = optionals({
  containers: list(container),
  initContainers: list(container),
  volumes: list(mapping({ name: text })),
  nodeSelector: map(),
  terminationGracePeriodSeconds: whole(),
});

export const EXECUTION_FIELDS = {
  ExecutorType: matching(
    /^(|poolmgr|newdeploy|container)$/,
    `poolmgr, newdeploy or container (the annotation ${EXECUTOR_TYPE_ANNOTATION} selects others)`,
  ),
  MinScale: whole(),
  MaxScale: whole(),
  TargetCPUPercent: whole(0, 100),
  SpecializationTimeout: whole(),
  hpaMetrics: list(optionals({})),
  hpaBehavior: optionals({}),
};

export const FUNCTION_FIELDS = {
  environment: reference,
  package: optionals({
    packageref: optionals({ name: text, namespace: text, resourceversion: text }),
    functionName: text,
  }),
  secrets: list(mountedReference),
  configmaps: list(mountedReference),
  env: variables,
  envFrom: list(
    optionals({ prefix: text, secretRef: variableSource, configMapRef: variableSource }),
  ),
  resources,
  InvokeStrategy: optionals({
    StrategyType: text,
    ExecutionStrategy: optionals(EXECUTION_FIELDS).refine(
      ({ MinScale = 0, MaxScale = 0 }) => MaxScale === 0 || MinScale <= MaxScale,
      { path: ["MaxScale"], error: "must not be less than MinScale" },
    ),
  }),
  functionTimeout: whole(),
  maxDuration: z.number("must be a number of seconds").min(0, "must not be negative"),
  idletimeout: whole(),
  concurrency: whole(),
  requestsPerPod: whole(),
  onceOnly: flag,
  retainPods: whole(),
  provisionedConcurrency: warmFloor,
  podspec: podSpec,
  state: optionals({ keyspace: text }),
  versioning: optionals({}),
  invocation: optionals({}),
  streaming: passed,
  tool: passed,
};

export const ENVIRONMENT_FIELDS = {
  version: whole(1, 3),
  runtime: mapping({
    image: matching(/^\S+$/, "an image name"),
    container: container.optional(),
    podspec: podSpec.optional(),
  }),
  ...z
    .object({
      builder: optionals({ container, podspec: podSpec }),
      poolsize: whole(),
      allowedFunctionsPerContainer: matching(/^(|single|infinite)$/, "single or infinite"),
      resources,
      terminationGracePeriod: whole(),
      keeparchive: flag,
      imagepullsecret: text,
      allowAccessToExternalNetwork: flag,
    })
    .partial().shape,
};

const archive = optionals({
  type: text,
  url: text,
  literal: base64,
  checksum: optionals({ type: text, sum: text }),
  oci: optionals({ image: text, digest: text, subPath: text }),
});

const requiredName = satisfying(isDnsSubdomain, NAME);

/** A version's name becomes the value of a label on its pods. */
const versionMetadata = metadata.refine(({ name }) => name.length <= 63, {
  path: ["name"],
  error: "is over the limit of 63 characters for a version's name",
});

export const VERSION_FIELDS = {
  functionName: requiredName,
  snapshot: optionals(FUNCTION_FIELDS),
  ...z
    .object({
      functionUID: text,
      functionGeneration: whole(1),
      sequence: whole(1),
      packageDigest: text,
      publishedAt: passed,
      envObservedGeneration: whole(),
      envRuntimeImage: text,
    })
    .partial().shape,
};

export const ALIAS_FIELDS = {
  functionName: requiredName,
  ...z
    .object({ version: text, packageDigest: text, secondaryVersion: text, weight: whole(0, 100) })
    .partial().shape,
};

const aliasSpec = mapping(ALIAS_FIELDS)
  .refine((it) => it.version || it.packageDigest, { path: ["version"], error: "is required" })
  .refine((it) => !it.version || !it.packageDigest, {
    path: ["packageDigest"],
    error: "cannot be given together with version",
  })
  .refine((it) => it.weight === undefined || it.secondaryVersion, {
    path: ["weight"],
    error: "needs a secondaryVersion, which gets the other calls",
  });

export const schemas = {
  Function: mapping({ metadata, spec: optionals(FUNCTION_FIELDS) }),
  FunctionVersion: mapping({ metadata: versionMetadata, spec: mapping(VERSION_FIELDS) }),
  FunctionAlias: mapping({ metadata, spec: aliasSpec }),
  FissionTenant: mapping({ metadata, spec: mapping({ namespace: satisfying(isDnsLabel, NAME) }) }),
  Environment: mapping({ metadata, spec: mapping(ENVIRONMENT_FIELDS) }),
  Package: mapping({
    metadata,
    spec: optionals({ environment: reference, source: archive, deployment: archive }),
  }),
  Secret: mapping({
    metadata,
    data: map(base64, isDataKey).optional(),
    stringData: map(text, isDataKey).optional(),
  }),
  ConfigMap: mapping({
    metadata,
    data: map(text, isDataKey).optional(),
    binaryData: map(base64, isDataKey).optional(),
  }),
  ArchiveUploadSpec: mapping({
    name: matching(/./, "a name"),
    include: list(matching(/./, "a path")).min(1, "must name at least one path"),
    exclude: list(text).optional(),
    rootdir: text.optional(),
  }),
};

export type SpecKind = keyof typeof schemas;
export type Parsed<K extends SpecKind> = z.output<(typeof schemas)[K]>;
