import { describeObject, digest, invalidSpec, ownerMetadata } from "@fnexec/core";
import type { Deployment, Draft, EnvironmentResource, PodTemplate } from "@fnexec/core";
import { environmentInputs, environmentTemplate, poolName, userMetadata } from "@fnexec/workloads";
import { marks } from "../pod-marks.js";
import type { Scope } from "../scope.js";

/** What one version of an Environment asks of its pool. */
export interface Blueprint {
  environment: EnvironmentResource;
  /** The digest of what the user wrote. A change of it drains loaded pods. */
  inputs: string;
  /** Also covers the executor's settings. A change of it rolls only unclaimed pods. */
  templateInputs: string;
  template: PodTemplate;
  deployment: Draft<Deployment>;
  size: number;
  isShared: boolean;
}

/** Throws `invalid_spec`, naming the field. */
export function blueprintOf(
  { host, options, specializer }: Scope,
  environment: EnvironmentResource,
): Blueprint {
  const { version, poolsize, allowedFunctionsPerContainer } = environment.spec;
  const refuse = (field: string, reason: string): Error =>
    invalidSpec(describeObject("Environment", environment.metadata), field, reason);
  if (![1, 2, 3].includes(version)) throw refuse("spec.version", "must be 1, 2 or 3");
  const size = version === 3 ? (poolsize ?? 0) : 3;
  if (!Number.isInteger(size) || size < 0) {
    throw refuse("spec.poolsize", "must be a whole number that is not negative");
  }

  const inputs = environmentInputs(environment);
  const owner = ownerMetadata(host.naming, "environment", environment);
  const labels = { ...host.labels, ...owner.labels, [host.naming.keys.pooled]: "true" };
  const template = environmentTemplate(host, environment, {
    ...options,
    labels,
    annotations: { ...owner.annotations, [marks.inputs]: inputs },
    preparePod: (pod) => specializer.preparePod?.(pod, environment) ?? pod,
  });
  const user = userMetadata(environment);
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
    environment,
    inputs,
    templateInputs: digest(template),
    template,
    deployment,
    size,
    isShared,
  };
}
