import { ignoring, kinds, sleep } from "@fnexec/core";
import type { EnvironmentResource, Pod, PodTemplate, StrategyHost } from "@fnexec/core";
import { podFailure } from "../diagnosis.js";
import { VOLUME_DROPPED, mountFault } from "./mount-fault.js";
import type { MountFault } from "./mount-fault.js";
import type { PackageImage } from "./package-image.js";
import { imageVolumeOf, withImageVolume, withoutFetcher } from "./with-image-volume.js";

const MISSING_FOLDER = "fnexec-no-such-folder";
const POLL_MS = 250;
const PATIENCE_MS = 20_000;

type Host = Pick<
  StrategyHost,
  "kube" | "clock" | "signal" | "ownerReferences" | "workloadNamespace"
>;

/**
 * Finds out whether nodes honour an image volume's `subPath`. containerd 2.1 mounts the image's root
 * instead and reports nothing, so a function could be served with the wrong code. The probe is a
 * pod that asks for a folder which the image lacks: only a node that honours `subPath` refuses to
 * start it. Resolves to nothing if the node does. `template` is the Environment's, without the image.
 */
export async function probeSubPath(
  host: Host,
  image: PackageImage,
  environment: EnvironmentResource,
  template: PodTemplate,
): Promise<MountFault | undefined> {
  const { kube, clock, signal } = host;
  const missing = { ...image, subPath: MISSING_FOLDER };
  const { spec } = withImageVolume(withoutFetcher(template), missing, "/fnexec-probe", "");
  // The pod has no labels, so that no pool or Service takes it for one of its own. If this executor
  // crashes, the pod's deadline frees its resources.
  const metadata = {
    generateName: "fnexec-image-probe-",
    namespace: host.workloadNamespace(environment.metadata.namespace),
    annotations: { "sidecar.istio.io/inject": "false" },
    ownerReferences: host.ownerReferences(environment),
  };
  const draft = { metadata, spec: { ...spec, restartPolicy: "Never", activeDeadlineSeconds: 60 } };
  let pod = await kube.create(kinds.Pod, draft, { signal });
  try {
    if (!imageVolumeOf(pod.spec)) return VOLUME_DROPPED;
    const giveUpAt = clock.now() + PATIENCE_MS;
    while (!hasStarted(pod) && !podFailure(pod) && clock.now() < giveUpAt) {
      await sleep(clock, POLL_MS, signal);
      pod = await kube.get(kinds.Pod, pod.metadata, { signal });
    }
    return faultShownBy(pod, image);
  } finally {
    // This has no signal, because the pod must go even if the term has just ended.
    await ignoring(kube.delete(kinds.Pod, pod.metadata, { gracePeriodSeconds: 1 }), "not_found");
  }
}

function faultShownBy(probe: Pod, image: PackageImage): MountFault | undefined {
  if (hasStarted(probe)) {
    return { scope: "subPath", reason: "a node's container runtime ignores their subPath" };
  }
  const failure = podFailure(probe);
  if (failure?.includes(MISSING_FOLDER)) return undefined;
  const reason = failure ?? `a pod that mounts it did not start within ${PATIENCE_MS / 1000} s`;
  return mountFault(probe, image) ?? { scope: "image", reason };
}

function hasStarted({ spec, status }: Pod): boolean {
  const runtime = status?.containerStatuses?.find(({ name }) => name === spec.containers[0]?.name);
  return Boolean(runtime?.state?.running ?? runtime?.state?.terminated);
}
