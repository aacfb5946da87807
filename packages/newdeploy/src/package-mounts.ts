import { describeObject, kinds, ownerOf } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  Pod,
  PodTemplate,
  StrategyHost,
} from "@fnexec/core";
import type { Workload } from "@fnexec/workloads";
import {
  ImageVolumes,
  VOLUME_DROPPED,
  imageVolumeOf,
  mountFault,
  withImageVolume,
} from "@fnexec/workloads/internal";
import type { MountFault } from "@fnexec/workloads/internal";
import { startupLoadOf } from "./startup-load.js";

/** On a pod: the image that it was meant to mount. The cache of pods keeps no volumes. */
const IMAGE_ANNOTATION = "fnexec/package-image";

/**
 * Mounts a function's OCI package into its pods, and goes back to the fetcher's pull when that
 * fails. Both ways run the same code, so the choice is no part of a Deployment's inputs: a
 * Deployment that works keeps its way until its next rollout.
 */
export class PackageMounts {
  readonly #host: StrategyHost;
  readonly #volumes: ImageVolumes;

  constructor(host: StrategyHost) {
    this.#host = host;
    this.#volumes = new ImageVolumes(host);
  }

  /** `plain` is the template without a mount. `prepare` makes what a pod of it needs. */
  async choose(
    fn: FunctionResource,
    environment: EnvironmentResource,
    { plain, prepare }: { plain: PodTemplate; prepare: () => Promise<void> },
    signal: AbortSignal,
  ): Promise<Pick<Workload, "template" | "mustReplace">> {
    const { uid } = fn.metadata;
    // A runtime of version 1 loads a single file, and a volume is a directory.
    const image =
      environment.spec.version === 1 ? undefined : await this.#volumes.imageOf(fn, signal);
    const pods = this.#host.owned(kinds.Pod).byIndex("function", uid);
    const fault = pods.map((pod) => this.faultOf(pod)).find(Boolean);
    if (image && fault) this.#volumes.ruleOut(image, fault);
    if (!image || fault) {
      return { template: plain, mustReplace: (it) => Boolean(fault && imageVolumeOf(it.spec)) };
    }

    const mountPath = startupLoadOf(plain).LoadReq!.filepath!;
    const source = describeObject("Environment", environment.metadata);
    const annotations = { ...plain.metadata?.annotations, [IMAGE_ANNOTATION]: image.reference };
    const marked = { ...plain, metadata: { ...plain.metadata, annotations } };
    const mounting = withImageVolume(marked, image, mountPath, source);
    const wanted = imageVolumeOf(mounting.spec)!;
    const mustReplace = ({ spec }: PodTemplate): boolean => {
      const { reference, subPath } = imageVolumeOf(spec) ?? wanted;
      return reference !== wanted.reference || subPath !== wanted.subPath;
    };
    const live = this.#templateOf(uid);
    const isMounting = live && imageVolumeOf(live.spec);
    if (isMounting && !mustReplace(live)) return { template: mounting, mustReplace };
    if (!isMounting && live?.metadata?.annotations?.[IMAGE_ANNOTATION]) {
      this.#volumes.ruleOut(image, VOLUME_DROPPED);
    }
    if (!live) await prepare();
    const mayMount = await this.#volumes.mayMount(image, environment, plain, signal);
    return { template: mayMount ? mounting : plain, mustReplace };
  }

  /** Why the pod cannot start, if its image volume is the cause. */
  faultOf(pod: Pod): MountFault | undefined {
    if (pod.metadata.deletionTimestamp) return undefined;
    const live = this.#templateOf(ownerOf(this.#host.naming, "function", pod)?.uid ?? "");
    // Fission's own pods lack the annotation.
    const reference =
      pod.metadata.annotations?.[IMAGE_ANNOTATION] ?? (live && imageVolumeOf(live.spec)?.reference);
    return reference ? mountFault(pod, { reference, subPath: "", pullSecrets: [] }) : undefined;
  }

  #templateOf(uid: string): PodTemplate | undefined {
    return this.#host.owned(kinds.Deployment).byIndex("function", uid)[0]?.spec.template;
  }
}
