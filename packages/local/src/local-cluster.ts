import { randomInt } from "node:crypto";
import { directNetwork, silentLogger, systemClock } from "@fnexec/core";
import type { KubeClient, PodAccess, PodNetwork } from "@fnexec/core";
import { ApiServer } from "./api/api-server.js";
import { MemoryClient } from "./api/memory-client.js";
import type { StoreView } from "./api/api-store.js";
import { WatchHub } from "./api/watch-hub.js";
import { DeploymentController } from "./controllers/deployment-controller.js";
import { GarbageCollector } from "./controllers/garbage-collector.js";
import { JobController } from "./controllers/job-controller.js";
import { ImageVolumes } from "./node/image-volumes.js";
import { IpPool } from "./node/ip-pool.js";
import { Kubelet } from "./node/kubelet.js";
import type { PodControls } from "./node/kubelet.js";
import { LocalPodAccess } from "./node/local-pod-access.js";
import type { PodWorker } from "./node/pod-worker.js";
import { simulatedRuntime } from "./node/simulated-runtime.js";
import { checkOptions } from "./options.js";
import type { LocalClusterOptions } from "./options.js";
import { LoopbackNetwork } from "./processes/loopback-network.js";
import { reservePort } from "./processes/port-reservation.js";
import { ProcessRuntime } from "./processes/process-runtime.js";
import { LiveSpecs } from "./specs/live-specs.js";
import type { SpecProblem } from "./specs/spec-problem.js";

/** Disturbs the API's watch streams, for tests. */
export interface WatchControls {
  readonly openWatches: number;
  /** Ends every open stream, as a server does from time to time. */
  close(): void;
  /** Fails every open stream with `expired`, and any that resumes from before now. */
  expire(): void;
}

export interface LocalCluster {
  readonly kube: KubeClient;
  /** Maps pods and Services to 127.0.0.1. With simulated pods it changes nothing. */
  readonly network: PodNetwork;
  /** Containers' logs, and commands that run beside them. */
  readonly podAccess: PodAccess;
  readonly store: StoreView;
  readonly pods: PodControls;
  readonly watches: WatchControls;
  /** What is wrong with a watched spec folder now. */
  readonly specErrors: readonly SpecProblem[];
  /** Changes the option `podQuota`. Existing pods stay. */
  setPodQuota(pods: number): void;
  /** Kills every pod with no drain, and removes its files. Later calls to `kube` are `unreachable`. */
  stop(): Promise<void>;
}

/**
 * Starts a cluster inside this process. Rejects with `invalid_options` or a `SpecError`, and then
 * leaves nothing running.
 */
export async function startLocalCluster(options: LocalClusterOptions = {}): Promise<LocalCluster> {
  checkOptions(options);
  const { clock = systemClock, logger = silentLogger, images = {}, specs: dir, onSpecs } = options;
  const simulated = typeof options.pods === "object" ? options.pods : undefined;
  const seed = options.seed ?? (simulated ? 1 : randomInt(2 ** 32));
  const api = new ApiServer(clock, { ...options, seed });
  const { store } = api;
  const ips = new IpPool<PodWorker>(simulated?.ipPoolSize, simulated?.ipv6, simulated?.reuseIps);
  const podPorts = (ip: string, port: number) => ips.holderOf(ip)?.sandbox.hostPort(port);
  const loopback = simulated
    ? undefined
    : new LoopbackNetwork(store, podPorts, await reservePort(), logger);
  const watches = new WatchHub(store, clock, options.watchHistory ?? 1000);
  const kube = new MemoryClient(api, watches, () => loopback?.updating);
  const imageVolumes = new ImageVolumes(options);
  const processes = simulated
    ? undefined
    : new ProcessRuntime({ store, kube, images, imageVolumes, logger });
  const runtime = processes ?? simulatedRuntime(clock, simulated ?? {});
  const deployments = new DeploymentController(api, clock, logger);
  const jobs = new JobController(api, clock, logger);
  const collector = new GarbageCollector(api, logger);
  const kubelet = new Kubelet({ api, clock, runtime, ips, imageVolumes }, logger);
  const watch = options.watch ?? false;
  const specs = dir ? new LiveSpecs({ dir, watch, kube, store, logger, onSpecs }) : undefined;

  let stopping: Promise<void> | undefined;
  const stop = async (): Promise<void> => {
    if (specs) await specs.stop();
    kube.close();
    for (const controller of [deployments, jobs, collector, kubelet]) controller.stop();
    await Promise.all([loopback?.stop(), processes?.stop()]);
  };
  await specs?.start().catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return {
    kube,
    network: loopback ?? directNetwork,
    podAccess: new LocalPodAccess(kube, kubelet),
    store,
    pods: kubelet,
    watches,
    get specErrors() {
      return specs?.errors ?? [];
    },
    setPodQuota(pods) {
      api.podQuota = pods;
      deployments.retryRefused();
    },
    stop: () => (stopping ??= stop()),
  };
}
