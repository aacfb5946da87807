import type { FunctionResource, Volume, VolumeMount } from "@fnexec/core";
import { directoryOf } from "@fnexec/core/internal";
import { configFilesOf } from "../config-files.js";

const MAX_VOLUME_NAME = 63;
/** Fission's fetcher gives the files that it writes the same mode. */
const defaultMode = 0o750;

/**
 * For a pod without a fetcher: a volume and its mount for each Secret and ConfigMap that has a
 * `mountPath`. The volumes get the names that Fission gives them.
 */
export function configVolumesOf(fn: FunctionResource): { volume: Volume; mount: VolumeMount }[] {
  const mounted = configFilesOf(fn).filter(({ mountPath }) => mountPath);
  return mounted.map((files, index) => {
    const [kind, root, source] =
      files.list === "secrets"
        ? ["secret", "/secrets", { secret: { secretName: files.name, defaultMode } }]
        : ["configmap", "/configs", { configMap: { name: files.name, defaultMode } }];
    // An object's name may have dots, which a volume's may not.
    const stem = `fission-${kind}-${files.name.replaceAll(".", "-")}`;
    const suffix = `-${index}`;
    const name = stem.slice(0, MAX_VOLUME_NAME - suffix.length).replace(/-$/, "") + suffix;
    const mount = { name, mountPath: `${root}/${directoryOf(files)}`, readOnly: true };
    return { volume: { name, ...source }, mount };
  });
}
