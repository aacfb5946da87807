import type { Container, PodSpec } from "@fnexec/core";
import { FETCHER_CONTAINER } from "../fetcher/fetcher-names.js";
import { mergePodSpec } from "./merge-overlay.js";
import { SpecPath } from "./spec-path.js";

/** What the operator decides for every pod of a strategy. */
export interface PodOptions {
  /**
   * Merged into each pod, under the user's pod spec, and not checked: it may ask for what users
   * may not. A container with no name stands for the function's.
   */
  podPatch?: Partial<PodSpec>;
  /** Of the function's container. Default: `IfNotPresent`. */
  imagePullPolicy?: string;
  /** Opts pods out of sidecar injection if they need the network outside the mesh. */
  istio?: boolean;
}

export const NO_ISTIO_SIDECAR = { "sidecar.istio.io/inject": "false" };

/** The function's container, before any overlay. */
export function baseContainer(name: string, options: PodOptions): Container {
  return {
    name,
    imagePullPolicy: options.imagePullPolicy ?? "IfNotPresent",
    terminationMessagePath: "/dev/termination-log",
  };
}

/** Applies the operator's patch, and then `prepare`, which may add a fetcher for the patch to fit. */
export function withPodPatch(
  pod: PodSpec,
  { podPatch }: PodOptions,
  prepare: (pod: PodSpec) => PodSpec = (it) => it,
): PodSpec {
  if (!podPatch) return prepare(pod);
  const path = new SpecPath("the executor's options", "podPatch");
  const isFetcher = ({ name }: Container): boolean => name === FETCHER_CONTAINER;
  const containers = podPatch.containers?.filter((it) => !isFetcher(it));
  const prepared = prepare(mergePodSpec(pod, { ...podPatch, containers }, path));
  if (!prepared.containers.some(isFetcher)) return prepared;
  return mergePodSpec(prepared, { containers: podPatch.containers?.filter(isFetcher) }, path);
}
