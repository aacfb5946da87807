import { describeObject, digest, functionTimeoutMs } from "@fnexec/core";
import type { Container, FunctionResource, PodSpec, PodTemplate } from "@fnexec/core";
import { containerName } from "../names.js";
import { checkPodOverlay, checkResources } from "./check-overlay.js";
import { configVolumesOf } from "./config-volumes.js";
import { mergePodSpec } from "./merge-overlay.js";
import { overrideResources } from "./override-resources.js";
import { NO_ISTIO_SIDECAR, baseContainer, withPodPatch } from "./pod-options.js";
import type { PodOptions } from "./pod-options.js";
import { SpecPath } from "./spec-path.js";
import { variableInputs, withVariables } from "./with-variables.js";
import { graceSecondsFor, withDrain } from "./with-drain.js";

/**
 * The pod that runs a function's own image, from `spec.podspec`. Its first container is the one
 * named after the function, or the only one, and has exactly one port. Later wins: the function's
 * resources, Secrets and ConfigMaps, the operator's patch, the pod spec, the function's
 * variables. Throws `invalid_spec`.
 */
export function imageTemplate(fn: FunctionResource, options: PodOptions): PodTemplate {
  const { spec } = fn;
  const path = new SpecPath(describeObject("Function", fn.metadata), "spec");
  const overlay = spec.podspec ?? path.at("podspec").refuse("is required");
  checkResources(spec.resources, path.at("resources"));
  checkPodOverlay(overlay, path.at("podspec"));
  if (spec.state) path.at("state").refuse("needs a fetcher, which a container function lacks");

  const files = configVolumesOf(fn);
  const base: Container = {
    ...baseContainer(mainContainer(fn, path).name || containerName(fn.metadata), options),
    resources: overrideResources({}, spec.resources),
    envFrom: [
      ...(spec.configmaps ?? []).map(({ name = "" }) => ({ configMapRef: { name } })),
      ...(spec.secrets ?? []).map(({ name = "" }) => ({ secretRef: { name } })),
    ],
    ...(files.length > 0 && { volumeMounts: files.map((it) => it.mount) }),
  };
  const bare = {
    containers: [base],
    ...(files.length > 0 && { volumes: files.map((it) => it.volume) }),
  };
  const pod = mergePodSpec(withPodPatch(bare, options), overlay, path.at("podspec"));
  return {
    metadata: {
      labels: options.podLabels,
      annotations: { ...options.podAnnotations, ...(options.istio && NO_ISTIO_SIDECAR) },
    },
    spec: withDrain(
      withReadiness(withVariables(pod, fn)),
      graceSecondsFor(fn),
      options.drainSeconds,
    ),
  };
}

/** A digest of all that `imageTemplate` takes from the function. */
export function imageInputs(fn: FunctionResource): string {
  const { podspec, resources, secrets, configmaps } = fn.spec;
  const files = configVolumesOf(fn);
  return digest({
    podspec,
    resources: overrideResources({}, resources),
    secrets: (secrets ?? []).map(({ name }) => name),
    configmaps: (configmaps ?? []).map(({ name }) => name),
    ...variableInputs(fn),
    files: files.length > 0 ? files : undefined,
    timeoutMs: functionTimeoutMs(fn),
  });
}

function mainContainer(fn: FunctionResource, spec: SpecPath): Container {
  const containers = fn.spec.podspec?.containers ?? [];
  const index =
    containers.length === 1 ? 0 : containers.findIndex(({ name }) => name === fn.metadata.name);
  const path = spec.at("podspec", "containers");
  const main =
    containers[index] ?? path.refuse("must have one container, or one named after the function");
  if (!main.image) path.at(index, "image").refuse("is required");
  const ports = main.ports ?? [];
  if (ports.length !== 1) {
    path.at(index, "ports").refuse(`must have exactly one port, not ${ports.length}`);
  }
  const port = ports[0]?.containerPort ?? 0;
  if (!Number.isInteger(port) || port < 1 || port > 65535) {
    path.at(index, "ports", 0, "containerPort").refuse("must be from 1 to 65535");
  }
  return main;
}

/** With no probe a pod is Ready before it listens, and a rolling update would refuse requests. */
function withReadiness(pod: PodSpec): PodSpec {
  const [main, ...sidecars] = pod.containers as [Container, ...Container[]];
  const ports = main.ports ?? [];
  const port = ports.at(-1)!;
  const serving: Container = {
    ...main,
    ports: [{ ...port, name: port.name || "http-env" }, ...ports.slice(0, -1)],
    readinessProbe: main.readinessProbe ?? {
      tcpSocket: { port: port.containerPort },
      periodSeconds: 1,
      failureThreshold: 5,
    },
  };
  return { ...pod, containers: [serving, ...sidecars] };
}
