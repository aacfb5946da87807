import { cpSync, lstatSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Container, Pod } from "@fnexec/core";
import type { StoreView } from "../api/api-store.js";
import { podField, readData } from "../node/container-env.js";
import type { ImageVolumes } from "../node/image-volumes.js";

interface DataSource {
  name?: string;
  secretName?: string;
  optional?: boolean;
  items?: { key: string; path: string }[];
}

interface VolumeSource {
  secret?: DataSource;
  configMap?: DataSource;
  downwardAPI?: { items?: { path: string; fieldRef?: { fieldPath: string } }[] };
  projected?: { sources?: VolumeSource[] };
  serviceAccountToken?: object;
  image?: { reference: string };
}

/** Joins as a container would see it: `..` stops at `root`. */
export function under(root: string, path: string): string {
  return join(root, join("/", path).replace(/\/$/, ""));
}

/** The folder that stands for the container's `/`. */
export function containerRoot(podFolder: string, container: Container): string {
  return join(podFolder, "containers", container.name);
}

/**
 * Makes the container's root, with a link at each mount path to the pod's
 * volume, and returns it. Throws when a Secret or ConfigMap is missing.
 */
export function mountVolumes(
  { store, imageVolumes }: { store: StoreView; imageVolumes: ImageVolumes },
  pod: Pod,
  container: Container,
  podFolder: string,
): string {
  const root = containerRoot(podFolder, container);
  mkdirSync(root, { recursive: true });
  const mounts = (container.volumeMounts ?? []).toSorted(
    (a, b) => a.mountPath.length - b.mountPath.length,
  );
  for (const { name, mountPath, subPath = "" } of mounts) {
    const folder = under(join(podFolder, "volumes"), name);
    const volume = pod.spec.volumes!.find((it) => it.name === name) as VolumeSource;
    for (const [path, content] of filesOf(store, pod, volume)) {
      mkdirSync(dirname(under(folder, path)), { recursive: true });
      writeFileSync(under(folder, path), content);
    }
    const [target, link] = [under(folder, subPath), under(root, mountPath)];
    // An image is copied, because nothing here can keep a pod from writing to it.
    const image = volume.image && imageVolumes.folderOf(volume.image.reference, subPath);
    if (image && !exists(target)) cpSync(image, target, { recursive: true });
    if (!exists(target)) mkdirSync(target, { recursive: true });
    addLink(link, target);
  }
  return root;
}

/** Makes a link, and the folders above it, unless something is at its path already. */
export function addLink(path: string, target: string): void {
  mkdirSync(dirname(path), { recursive: true });
  if (!exists(path)) symlinkSync(target, path);
}

function exists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function filesOf(store: StoreView, pod: Pod, volume: VolumeSource): [string, string | Buffer][] {
  const { secret, configMap, downwardAPI, projected } = volume;
  const source = secret ?? configMap;
  if (source) {
    const { name = source.secretName ?? "", optional, items } = source;
    const kind = secret ? "secret" : "configmap";
    const data = readData(store, kind, pod.metadata.namespace, { name, optional });
    if (!items) return [...data];
    const missing = items.find(({ key }) => !data.has(key));
    if (missing && !optional) throw new Error(`${kind} "${name}" has no key ${missing.key}`);
    return items.filter(({ key }) => data.has(key)).map(({ key, path }) => [path, data.get(key)!]);
  }
  if (downwardAPI) {
    const items = downwardAPI.items ?? [];
    return items.map(({ path, fieldRef }) => [path, podField(pod, fieldRef?.fieldPath ?? "")]);
  }
  const sources = projected?.sources ?? [];
  // Pods cannot reach the in-memory API, so a volume with credentials for it stays empty.
  if (sources.some((it) => it.serviceAccountToken)) return [];
  return sources.flatMap((it) => filesOf(store, pod, it));
}
