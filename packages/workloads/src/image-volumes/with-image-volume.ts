import { invalidSpec } from "@fnexec/core";
import type { Container, PodSpec, PodTemplate } from "@fnexec/core";
import { CODE_DIRECTORY, FETCHER_CONTAINER, TOKEN_VOLUME } from "../fetcher/fetcher-names.js";
import type { PackageImage } from "./package-image.js";

const VOLUME = "oci-package-image";
/** Where the code is loaded from, unless the Environment has version 1 or is `infinite`. */
export const DEPLOYMENT_PATH = `${CODE_DIRECTORY}/deployarchive`;

/**
 * Mounts the image read-only at `mountPath`, in the runtime and in the fetcher, which then finds the
 * code present and pulls nothing. Call it after every overlay, so that none can remove the mount.
 * Throws `invalid_spec` about `environment` if an overlay has taken the volume's name.
 */
export function withImageVolume(
  template: PodTemplate,
  { reference, subPath, pullSecrets }: PackageImage,
  mountPath: string,
  environment: string,
): PodTemplate {
  const { containers, volumes = [], imagePullSecrets = [] } = template.spec;
  if (volumes.some(({ name }) => name === VOLUME)) {
    const reason = `the name "${VOLUME}" is reserved for the image of a function's Package`;
    throw invalidSpec(environment, "spec.runtime.podspec.volumes", reason);
  }
  const folder = subPath.split("/").filter(Boolean).join("/");
  const mount = { name: VOLUME, mountPath, readOnly: true, ...(folder && { subPath: folder }) };
  const mounting = (container: Container, index: number): Container =>
    index === 0 || container.name === FETCHER_CONTAINER
      ? { ...container, volumeMounts: [...(container.volumeMounts ?? []), mount] }
      : container;
  const secrets = [...imagePullSecrets, ...pullSecrets.map((name) => ({ name }))];
  const spec = {
    ...template.spec,
    containers: containers.map(mounting),
    volumes: [...volumes, { name: VOLUME, image: { reference, pullPolicy: "IfNotPresent" } }],
    ...(secrets.length > 0 && { imagePullSecrets: secrets }),
  };
  return { ...template, spec };
}

/** What a stored pod spec mounts. An API server whose feature gate is off drops the volume silently. */
export function imageVolumeOf({
  volumes,
  containers,
}: PodSpec): { reference: string; subPath: string; mountPath: string } | undefined {
  const reference = volumes?.find(({ name }) => name === VOLUME)?.image?.reference;
  const mount = containers.flatMap((it) => it.volumeMounts ?? []).find((it) => it.name === VOLUME);
  if (!reference || !mount) return undefined;
  return { reference, subPath: mount.subPath ?? "", mountPath: mount.mountPath };
}

export function hasFetcher({ containers }: PodSpec): boolean {
  return containers.some(({ name }) => name === FETCHER_CONTAINER);
}

/**
 * Takes out the fetcher and its token. The pod keeps its service account, whose pull
 * secrets the node uses, and the shared folders, which an overlay may mount.
 */
export function withoutFetcher({ metadata, spec }: PodTemplate): PodTemplate {
  const containers = spec.containers.filter(({ name }) => name !== FETCHER_CONTAINER);
  const volumes = spec.volumes?.filter(({ name }) => name !== TOKEN_VOLUME);
  return { metadata, spec: { ...spec, containers, volumes } };
}
