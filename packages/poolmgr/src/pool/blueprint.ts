import { describeObject, digest, invalidSpec, ownerMetadata } from "@fnexec/core";
import type { Deployment, Draft, EnvironmentResource, Labels, PodTemplate } from "@fnexec/core";
import type { Specializer, StrategyHost } from "@fnexec/core";
import { environmentInputs, environmentTemplate, poolName, userMetadata } from "@fnexec/workloads";
import { DEPLOYMENT_PATH, untracked, withImageVolume } from "@fnexec/workloads/internal";
import { keySchemeAnnotation, withoutFetcher } from "@fnexec/workloads/internal";
import { IMAGE_POOL_LABEL } from "../fission-takeover.js";
import type { PoolOptions } from "../options.js";
import { marks } from "../pods/marks.js";
import { variantHash } from "./image-variant.js";
import type { ImageVariant } from "./image-variant.js";
import { poolKey } from "./pool-key.js";

/** What one version of an Environment asks of its pool. */
export interface Blueprint {
  /** From `poolKey`. */
  key: string;
  environment: EnvironmentResource;
  /** Left out for the Environment's plain pool. */
  variant?: ImageVariant;
  /** The digest of what the user wrote. A change of it drains loaded pods. */
  inputs: string;
  /** The digest of the template, which also has the executor's settings. A change of it rolls only unclaimed pods. */
  templateInputs: string;
  template: PodTemplate;
  deployment: Draft<Deployment>;
  size: number;
  isShared: boolean;
  /** A shared pod's load notes, and a pod's own Service, can be written only after the claim. */
  mayReserve: boolean;
  /** How errors and warnings name the Environment. */
  description: string;
}

/** Throws `invalid_spec`, naming the field. */
export function blueprintOf(
  host: StrategyHost,
  options: PoolOptions,
  specializer: Pick<Specializer, "preparePod">,
  environment: EnvironmentResource,
): Blueprint {
  const { version, poolsize, allowedFunctionsPerContainer } = environment.spec;
  const description = describeObject("Environment", environment.metadata);
  if (![1, 2, 3].includes(version)) {
    throw invalidSpec(description, "spec.version", "must be 1, 2 or 3");
  }
  const size = version === 3 ? (poolsize ?? 0) : 3;
  if (!Number.isInteger(size) || size < 0) {
    throw invalidSpec(description, "spec.poolsize", "must be a whole number that is not negative");
  }

  const inputs = environmentInputs(untracked(environment));
  const owner = ownerMetadata(host.naming, "environment", environment);
  const labels = { ...host.labels, ...owner.labels, [host.naming.keys.pooled]: "true" };
  const template = environmentTemplate(host, environment, {
    ...options,
    labels,
    annotations: {
      ...owner.annotations,
      ...keySchemeAnnotation(host, environment.metadata.namespace),
      [marks.inputs]: inputs,
    },
    preparePod: (pod) => specializer.preparePod?.(pod, environment) ?? pod,
  });
  const user = userMetadata(untracked(environment));
  const deployment = {
    metadata: {
      name: poolName(host.naming, host.strategy, environment),
      namespace: host.workloadNamespace(environment.metadata.namespace),
      labels: { ...user.labels, ...labels },
      annotations: { ...user.annotations, ...owner.annotations },
      ownerReferences: host.ownerReferences(environment),
    },
    spec: {
      selector: { matchLabels: labels },
      template,
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "100%", maxUnavailable: 0 } },
      revisionHistoryLimit: 0,
    },
  };
  const isShared = allowedFunctionsPerContainer === "infinite";
  return {
    key: poolKey(environment.metadata.uid),
    environment,
    inputs,
    templateInputs: digest(template),
    template,
    deployment,
    size,
    isShared,
    mayReserve: !isShared && !options.servicePerPod,
    description,
  };
}

/** An image pool is the plain pool with the image mounted, and with one warm pod at most. Throws `invalid_spec`. */
export function imageBlueprint(
  host: Pick<StrategyHost, "naming" | "strategy">,
  plain: Blueprint,
  variant: ImageVariant,
): Blueprint {
  const { environment, deployment, description } = plain;
  const hash = variantHash(variant);
  const labelled = (labels: Labels | undefined): Labels => ({
    ...labels,
    [IMAGE_POOL_LABEL]: hash,
  });
  const { metadata, spec } = variant.needsFetcher ? plain.template : withoutFetcher(plain.template);
  const unmounted = { metadata: { ...metadata, labels: labelled(metadata?.labels) }, spec };
  const template = withImageVolume(unmounted, variant.image, DEPLOYMENT_PATH, description);
  const name = imagePoolName(host, environment, hash);
  const selector = { matchLabels: labelled(deployment.spec.selector.matchLabels) };
  return {
    ...plain,
    key: poolKey(environment.metadata.uid, hash),
    variant,
    template,
    templateInputs: digest(template),
    size: Math.min(plain.size, 1),
    deployment: {
      metadata: { ...deployment.metadata, name, labels: labelled(deployment.metadata.labels) },
      spec: { ...deployment.spec, selector, template },
    },
  };
}

/** As in Fission, the hash follows the Environment's name and namespace, which are cut to make room. */
function imagePoolName(
  { naming, strategy }: Pick<StrategyHost, "naming" | "strategy">,
  environment: EnvironmentResource,
  hash: string,
): string {
  const { metadata } = environment;
  const length = metadata.name.length + metadata.namespace.length >= 28 ? 13 : Infinity;
  const name = metadata.name.slice(0, length);
  const namespace = `${metadata.namespace.slice(0, length)}-${hash.slice(0, 8)}`;
  return poolName(naming, strategy, { ...environment, metadata: { ...metadata, name, namespace } });
}
