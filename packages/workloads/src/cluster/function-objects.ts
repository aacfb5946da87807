import { digest, executionOf, ownerMetadata } from "@fnexec/core";
import type {
  Deployment,
  Draft,
  FunctionResource,
  PodSpec,
  Service,
  StrategyHost,
} from "@fnexec/core";
import { buildHpa } from "@fnexec/hpa-ops";
import { workloadName } from "../names.js";
import { INPUTS_ANNOTATION } from "../objects/template-record.js";
import { replicaRangeOf } from "../scaling/scaling-options.js";
import { trackingMetadata, untracked, userMetadata } from "../user-metadata.js";
import type { Workload } from "../workload-recipe.js";
import { PORT_NAME, servingPortOf } from "./serving-port.js";
import type { Selectors } from "./version-separation.js";

export const SERVICE_PORT = 80;

export type FunctionObjects = ReturnType<typeof functionObjects>;

interface Facts extends Workload {
  configDigest: string;
  selectors: Selectors;
  /** The recipe's. */
  port: number | undefined;
}

/** The objects that one function should have now. */
export function functionObjects(
  host: StrategyHost,
  fn: FunctionResource,
  { configDigest, selectors, port, ...workload }: Facts,
) {
  const { generation } = fn.metadata;
  const { isOutdated, mustReplace } = workload;
  const { min, max } = replicaRangeOf(host, fn);
  const user = userMetadata(untracked(fn));
  const owner = ownerMetadata(host.naming, "function", fn);
  const labels = { ...workload.labels, ...user.labels, ...owner.labels, ...host.labels };
  const metadata = {
    namespace: host.workloadNamespace(fn.metadata.namespace),
    name: workloadName(host.naming, host.strategy, fn),
    labels,
    annotations: { ...workload.annotations, ...user.annotations, ...owner.annotations },
    ownerReferences: host.ownerReferences(fn),
  };

  const inputs = digest([workload.inputs, configDigest, labels]);
  // Release 0.1.0 also copied tracking labels, and the live objects show what they were.
  const formerInputs = (live: Deployment): string[] =>
    [live.metadata, live.spec.template.metadata].flatMap((copy) => {
      const formerLabels = { ...labels, ...trackingMetadata(copy).labels };
      const former = workload.formerInputs?.(live.spec.template) ?? [workload.inputs];
      return former.map((it) => digest([it, configDigest, formerLabels]));
    });
  const { metadata: pod, spec } = workload.template;
  // The inputs are in the template so that a change of a Secret's data alone rolls it.
  const annotations = { ...pod?.annotations, ...owner.annotations, [INPUTS_ANNOTATION]: inputs };
  const podLabels = { ...pod?.labels, ...labels, ...selectors.service };
  const desired: Draft<Deployment> = {
    metadata,
    spec: {
      selector: selectors.deployment,
      template: { metadata: { labels: podLabels, annotations }, spec },
      strategy: {
        type: "RollingUpdate",
        rollingUpdate: { maxSurge: "20%", maxUnavailable: "20%" },
      },
      revisionHistoryLimit: 0,
    },
  };

  // In a recipe's own template, the function's container has the fixed port, or else is the first.
  const serving = servingPortOf(spec, port ? { port } : { container: spec.containers[0]?.name });
  const hints = { container: serving.container.name, port };
  return {
    /** Changes when any of the objects should. */
    version: digest([inputs, generation, fn.metadata.annotations, executionOf(fn), min]),
    /** Stays the same through an edit of policy alone, while `inputs` may not. */
    revision: digest([
      workload.inputsWithoutTimeouts ?? workload.inputs,
      configDigest,
      labels,
      generation,
    ]),
    deployment: { desired, inputs, formerInputs, isOutdated, mustReplace },
    warning: workload.warning,
    /** While `running` pods listen on another port than new ones, the Service targets it by name. */
    service(running: readonly PodSpec[]): Draft<Service> {
      const ports = running.map((it) => servingPortOf(it, hints).port);
      const byName =
        ports.some((it) => it.containerPort !== serving.port.containerPort) &&
        ports.every((it) => it.name === serving.port.name);
      const targetPort = (byName && serving.port.name) || serving.port.containerPort;
      return {
        metadata: { ...metadata, labels: { ...labels, ...host.naming.routedServiceLabels } },
        spec: {
          type: "ClusterIP",
          selector: selectors.service,
          ports: [{ name: PORT_NAME, port: SERVICE_PORT, targetPort }],
        },
      };
    },
    /** Fits the live Deployment, which need not have our name or template if it was taken over. */
    autoscaler(live: Deployment) {
      const { TargetCPUPercent, hpaMetrics, hpaBehavior } = executionOf(fn);
      return buildHpa({
        metadata,
        deployment: live.metadata.name,
        minReplicas: min,
        maxReplicas: max,
        targetCpuPercent: TargetCPUPercent,
        metrics: hpaMetrics,
        behavior: hpaBehavior,
        container: servingPortOf(live.spec.template.spec, hints).container.name,
      });
    },
  };
}
