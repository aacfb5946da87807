import { kinds } from "@fnexec/core";
import type { Logger, NamespacedName, Pod } from "@fnexec/core";
import { isKind, isWriteOf } from "../api/api-store.js";
import type { StoreWrite } from "../api/api-store.js";
import { DirtySet } from "../controllers/dirty-set.js";
import type { ContainerWorker } from "./container-worker.js";
import { PodWorker } from "./pod-worker.js";
import type { NodeContext } from "./pod-worker.js";
import { endpointsOf, serviceAt } from "./service-endpoints.js";

/** Looks at pods and makes them misbehave, for tests. A pod that is gone is ignored. */
export interface PodControls {
  /** The pod that holds this IP now. */
  at(ip: string): Pod | undefined;
  /** The pods that a Service routes to now. `host` is its `name.namespace` or its cluster IP. */
  behind(host: string): Pod[];
  /** The pod vanishes with no drain, as when its node is lost. */
  kill(pod: NamespacedName): void;
  /** The pod stops and loses its IP, but stays in the API as `Failed`. */
  evict(pod: NamespacedName): void;
  /** Restarts one container, by default the first, and counts that in its `restartCount`. */
  restartContainer(pod: NamespacedName, container?: string): void;
  /** `false` holds the pod unready, until `true` lets its containers decide again. */
  setReady(pod: NamespacedName, ready: boolean): void;
  /** Adds a line to the log of a running container, by default the first. */
  print(pod: NamespacedName, line: string, container?: string): void;
  /** While on, containers that run or mount this image, and have yet to start, wait in `ErrImagePull`. */
  failImage(image: string, on?: boolean): void;
  /** While on, containers of this image exit as they start, and go into `CrashLoopBackOff`. */
  crashLoop(image: string, on?: boolean): void;
}

/** The one node: runs every scheduled pod on a container runtime. */
export class Kubelet implements PodControls {
  readonly #node: NodeContext;
  readonly #workers = new Map<string, PodWorker>();
  readonly #blocked = new Set<PodWorker>();
  readonly #dirty: DirtySet<string>;

  constructor(parts: Omit<NodeContext, "faults" | "changed">, logger: Logger) {
    this.#dirty = new DirtySet((uid) => this.#sync(uid), logger);
    const faults = { unpullable: new Set<string>(), crashing: new Set<string>() };
    this.#node = { ...parts, faults, changed: (uid) => this.#dirty.add(uid) };
    parts.api.store.onWrite((write) => this.#observe(write));
  }

  at(ip: string): Pod | undefined {
    const worker = this.#node.ips.holderOf(ip);
    return worker && this.#podOf(worker.uid);
  }

  behind(host: string): Pod[] {
    const { store } = this.#node.api;
    const service = serviceAt(store, host);
    return service ? endpointsOf(store, service) : [];
  }

  kill(pod: NamespacedName): void {
    const { api } = this.#node;
    this.#workerOf(pod)?.close();
    if (api.store.get(kinds.Pod, pod)) api.delete(kinds.Pod, pod, { gracePeriodSeconds: 0 });
  }

  evict(pod: NamespacedName): void {
    this.#workerOf(pod)?.evict();
  }

  restartContainer(pod: NamespacedName, container?: string): void {
    this.#containerOf(pod, container)?.restart();
  }

  print(pod: NamespacedName, line: string, container?: string): void {
    const log = this.#containerOf(pod, container)?.log;
    for (const text of line.split(/\r?\n/)) log?.append(text);
  }

  /** The containers of the pod with this UID. There are none until the pod is on the node. */
  containersOf(uid: string): readonly ContainerWorker[] {
    return this.#workers.get(uid)?.containers ?? [];
  }

  setReady(pod: NamespacedName, ready: boolean): void {
    this.#workerOf(pod)?.holdUnready(!ready);
  }

  failImage(image: string, on = true): void {
    this.#toggle(this.#node.faults.unpullable, image, on);
  }

  crashLoop(image: string, on = true): void {
    this.#toggle(this.#node.faults.crashing, image, on);
  }

  /** Kills every pod at once. */
  stop(): void {
    this.#dirty.stop();
    for (const worker of this.#workers.values()) worker.close();
    this.#workers.clear();
    this.#blocked.clear();
  }

  #observe(write: StoreWrite): void {
    if (isWriteOf(write, kinds.Pod)) {
      const { type, object, before } = write;
      const grace = object.metadata.deletionGracePeriodSeconds;
      if (type !== "MODIFIED" || grace !== before?.metadata.deletionGracePeriodSeconds) {
        this.#dirty.add(object.metadata.uid);
      }
    } else if (isKind(write.kind, kinds.Secret) || isKind(write.kind, kinds.ConfigMap)) {
      for (const worker of this.#blocked) for (const it of worker.containers) it.recheck();
    }
  }

  #sync(uid: string): void {
    const pod = this.#podOf(uid);
    let worker = this.#workers.get(uid);
    if (pod?.spec.nodeName) {
      this.#workers.set(uid, (worker ??= new PodWorker(pod, this.#node)));
      worker.sync(pod);
      if (worker.blocked) this.#blocked.add(worker);
      else this.#blocked.delete(worker);
      if (this.#podOf(uid)?.status?.phase === "Failed") this.#offerFreedIp();
    } else if (worker) {
      worker.close();
      this.#workers.delete(uid);
      this.#blocked.delete(worker);
      this.#offerFreedIp();
    }
  }

  #offerFreedIp(): void {
    for (const { uid } of this.#blocked) this.#dirty.add(uid);
  }

  #toggle(images: Set<string>, image: string, on: boolean): void {
    if (on) images.add(image);
    else images.delete(image);
    for (const worker of this.#workers.values()) for (const it of worker.containers) it.recheck();
  }

  #podOf(uid: string): Pod | undefined {
    return this.#node.api.store.byUid(uid)?.object as Pod | undefined;
  }

  #containerOf(pod: NamespacedName, name: string | undefined): ContainerWorker | undefined {
    return this.#workerOf(pod)?.containers.find((it) => name === undefined || it.name === name);
  }

  #workerOf(name: NamespacedName): PodWorker | undefined {
    const pod = this.#node.api.store.get(kinds.Pod, name);
    return pod && this.#workers.get(pod.metadata.uid);
  }
}
