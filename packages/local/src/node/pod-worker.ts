import { kinds, messageOf } from "@fnexec/core";
import type { Clock, Condition, Pod, Timer } from "@fnexec/core";
import type { ApiServer } from "../api/api-server.js";
import { timestamp } from "../api/json.js";
import { containerEnv } from "./container-env.js";
import type { ContainerRuntime, Sandbox } from "./container-runtime.js";
import { ContainerWorker } from "./container-worker.js";
import type { ImageFaults } from "./container-worker.js";
import type { ImageVolumes } from "./image-volumes.js";
import type { IpPool } from "./ip-pool.js";

export interface NodeContext {
  api: ApiServer;
  clock: Clock;
  runtime: ContainerRuntime;
  ips: IpPool<PodWorker>;
  faults: ImageFaults;
  imageVolumes: ImageVolumes;
  /** Asks for a `sync` of the pod. */
  changed(uid: string): void;
}

/** Takes one pod from creation to removal. */
export class PodWorker {
  readonly uid: string;
  readonly sandbox: Sandbox;
  readonly containers: readonly ContainerWorker[];
  readonly #node: NodeContext;
  #pod: Pod;
  #ip: string | undefined;
  #opened = false;
  #closed = false;
  #heldUnready = false;
  #failure: { reason: string; message: string } | undefined;
  #deletion: { graceSeconds: number; deadline: Timer } | undefined;

  constructor(pod: Pod, node: NodeContext) {
    this.uid = pod.metadata.uid;
    this.#pod = pod;
    this.#node = node;
    const context = {
      clock: node.clock,
      faults: node.faults,
      restartPolicy: pod.spec.restartPolicy,
      sandbox: () => this.sandbox,
      changed: () => node.changed(this.uid),
    };
    this.containers = pod.spec.containers.map((spec) => {
      const env = () =>
        containerEnv(node.api.store, { ...this.#pod, status: { podIP: this.#ip } }, spec);
      const mountObstacle = () =>
        node.imageVolumes.obstacleTo(pod.spec, spec, node.faults.unpullable);
      return new ContainerWorker(spec, { ...context, env, mountObstacle });
    });
    this.sandbox = node.runtime.open(pod, (error) => {
      if (error) this.#failure = { reason: "FailedCreatePodSandBox", message: messageOf(error) };
      else this.#opened = true;
      node.changed(this.uid);
    });
  }

  /** Whether it lacks an IP, an image, a Secret or a ConfigMap. */
  get blocked(): boolean {
    if (this.#closed || this.#deletion) return false;
    return (this.#opened && !this.#ip) || this.containers.some((it) => it.blocked);
  }

  /** Acts on the pod as it now is, and writes its status. */
  sync(pod: Pod): void {
    const { api, ips } = this.#node;
    this.#pod = pod;
    const graceSeconds = pod.metadata.deletionGracePeriodSeconds;
    if (graceSeconds !== undefined) this.#drain(graceSeconds);
    else if (this.#opened && !this.#ip && !this.#closed) {
      this.#ip = ips.take(this);
      if (this.#ip) for (const container of this.containers) container.start();
    }
    const drained = this.#deletion && !this.containers.some((it) => it.running);
    const status = this.#status(pod, drained ?? false);
    if (status.phase === "Failed" || status.phase === "Succeeded") this.close();
    api.setStatus(kinds.Pod, pod, status);
    if (drained) api.delete(kinds.Pod, pod.metadata, { gracePeriodSeconds: 0 });
  }

  holdUnready(held: boolean): void {
    this.#heldUnready = held;
    this.#node.changed(this.uid);
  }

  evict(): void {
    this.#failure = { reason: "Evicted", message: "The node was low on resource: memory." };
    this.close();
    this.#node.changed(this.uid);
  }

  /** Kills what still runs and frees the IP. Idempotent. */
  close(): void {
    this.#deletion?.deadline.cancel();
    if (this.#closed) return;
    this.#closed = true;
    for (const container of this.containers) container.kill();
    this.sandbox.close();
    if (this.#ip) this.#node.ips.release(this.#ip);
  }

  #drain(graceSeconds: number): void {
    const earlier = this.#deletion;
    if (earlier?.graceSeconds === graceSeconds) return;
    earlier?.deadline.cancel();
    if (!earlier) for (const container of this.containers) container.drain();
    const deadline = this.#node.clock.setTimer(() => this.close(), graceSeconds * 1000);
    this.#deletion = { graceSeconds, deadline };
  }

  #status({ status: old }: Pod, drained: boolean): NonNullable<Pod["status"]> {
    const containerStatuses = this.containers.map(({ status }) =>
      this.#heldUnready ? { ...status, ready: false } : status,
    );
    const ready = containerStatuses.every((it) => it.ready);
    const condition = (type: string, holds: boolean): Condition => {
      const status = holds ? "True" : "False";
      const kept = old?.conditions?.find((it) => it.type === type && it.status === status);
      return kept ?? { type, status, lastTransitionTime: timestamp(this.#node.clock.now()) };
    };
    const exits = containerStatuses.map((it) => it.state?.terminated?.exitCode);
    const begun = containerStatuses.every((it) => !it.state?.waiting || it.lastState?.terminated);
    const ended = drained || !exits.includes(undefined);
    const failed = this.#failure || (ended && exits.some((code) => code !== 0));
    return {
      phase: failed ? "Failed" : ended ? "Succeeded" : begun ? "Running" : "Pending",
      ...this.#failure,
      ...(this.#ip && { podIP: this.#ip, podIPs: [{ ip: this.#ip }] }),
      conditions: [
        condition("PodScheduled", true),
        condition("Initialized", true),
        condition("ContainersReady", ready),
        condition("Ready", ready),
      ],
      containerStatuses,
    };
  }
}
